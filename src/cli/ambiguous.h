/* Warns of a value that has a meaning, but probably not the one that its writer had in mind. */
#ifndef CLI_AMBIGUOUS_H
#define CLI_AMBIGUOUS_H

#include "cli/args.h"

/* The plan is the name of the file that the arguments came from, or NULL for the command line. */
void warn_of_ambiguous_values(const struct arguments *arguments, const char *plan);

#endif
