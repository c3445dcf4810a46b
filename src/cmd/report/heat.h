/* Draws a heat map. */
#ifndef CMD_REPORT_HEAT_H
#define CMD_REPORT_HEAT_H

#include "cmd/report/plot.h"

enum { MAX_BINS = 64 };

struct heat_cell {
    const struct repeat_set *worst;
    struct dot dot;
    uint32_t count;
};

struct heat_side {
    struct phrase title, labels[MAX_BINS];
    size_t steps, per_bin;
};

/* A heat map. Where a side has more than MAX_BINS steps, a cell shows the worst of those in it. */
struct heat {
    const struct results *results;
    const struct axes *naming;
    enum figure figure;
    struct heat_side across, down;
    struct heat_cell cells[MAX_BINS][MAX_BINS];
};

/* NULL without memory. heat_finish draws it, unless it has nothing to show, and frees it. */
struct heat *heat_new(const struct results *results, const struct axes *naming, enum figure figure);
void heat_finish(struct heat *heat, const char *detail, FILE *out);

void heat_side_begin(struct heat_side *side, const char *title, size_t steps);
void heat_side_label(struct heat_side *side, size_t step, const char *label);
void heat_add(struct heat *heat, size_t across, size_t down, const struct repeat_set *set);

/* A failure is worse than any figure. */
bool dot_is_worse(enum figure figure, const struct dot *dot, const struct dot *other);

#endif
