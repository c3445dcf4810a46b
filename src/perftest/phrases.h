/* Failures in perftest's words: the phrases that scripts match on, and its names for the options. */
#ifndef PERFTEST_PHRASES_H
#define PERFTEST_PHRASES_H

#include "perftest/args.h"

/* NULL if it has none for this failure. */
const char *perftest_phrase(const struct error *failure);

/* From now on, errors cite perftest's options, as this command line has them. NULL ends that. */
void cite_options_of(const struct invocation *invocation);

#endif
