/* Writes the file of --out_json. */
#ifndef PERFTEST_JSON_H
#define PERFTEST_JSON_H

#include "perftest/banner.h"
#include "perftest/figures.h"

/* NULL if none is wanted. */
const char *out_json_path(const struct invocation *invocation);

bool out_json_may_be_saved(const struct invocation *invocation, struct error *error);

/* For a run without a row: an earlier run's file would pass for this one's, so it becomes FILE.previous. */
void out_json_set_aside(const struct invocation *invocation);

/* The last row is "results", as in perftest's file. Where there are several, "sweep" lists them all. */
bool out_json_save(const struct invocation *invocation, const struct banner *banner,
                   const struct table_row *rows, size_t count, struct error *error);

#endif
