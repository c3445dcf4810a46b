/* The entry point of rdmabench under the name of one of perftest's programs. */
#ifndef PERFTEST_PERFTEST_H
#define PERFTEST_PERFTEST_H

#include "util/base.h"

/* Whether a name, with or without a path, contains that of one of perftest's programs. */
bool perftest_has(const char *name);
void perftest_help(const char *name);

/* The first word is such a name. */
enum exit_code perftest_run(int count, char *const *words);

#endif
