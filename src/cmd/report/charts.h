/* The kinds of chart in a report. */
#ifndef CMD_REPORT_CHARTS_H
#define CMD_REPORT_CHARTS_H

#include "cmd/report/section.h"

#include <stdio.h>

/* Each draws its kind of chart if the section has the data for it, and is false only when memory runs out. */
bool draw_curves(const struct report_section *section, FILE *out);
bool draw_collective(const struct report_section *section, FILE *out);
bool draw_bars(const struct report_section *section, FILE *out);
bool draw_maps(const struct report_section *section, FILE *out);
bool draw_latency(const struct report_section *section, FILE *out);
bool draw_intervals(const struct report_section *section, FILE *out);
bool draw_history(const struct report_section *section, FILE *out);

/* draw_latency needs this done once. */
void sort_buckets(struct results *results);

/* Says so when a chart shows only some of what there is. */
static inline struct phrase some_of(size_t shown, size_t count)
{
    return shown < count ? phrase("%zu of %zu points", shown, count) : (struct phrase){""};
}

#endif
