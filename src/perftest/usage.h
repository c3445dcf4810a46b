/* --help and --list-options under perftest's names. */
#ifndef PERFTEST_USAGE_H
#define PERFTEST_USAGE_H

#include "perftest/flags.h"

#include <stdio.h>

/* Only the options that work in the test: scripts search it to learn what they may pass. */
void usage_print(const struct tool *tool, FILE *out);

/* A line for every option: applied, accepted or refused; its name; its letter if it has one. */
void usage_list(FILE *out);

#endif
