/* What else differs between two runs: software, hardware, automatic settings and error counters. */
#ifndef CMD_COMPARE_DIFFERENCES_H
#define CMD_COMPARE_DIFFERENCES_H

#include "cmd/compare/comparison.h"

enum { MAX_DIFFERENCES = 48 };

struct differences {
    struct name lines[MAX_DIFFERENCES];
    size_t count;
};

void list_differences(const struct comparison *comparison, struct differences *differences);

/* Such as "batch 32 -> 1", or empty. */
struct name changed_settings(const struct results *results, const struct point_pair *pair);

#endif
