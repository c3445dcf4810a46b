#ifndef CMD_REPORT_SECTION_H
#define CMD_REPORT_SECTION_H

#include "cmd/csv_read/repeat_set.h"

/* The outcomes that make one curve, bar or map. */
struct series {
    const struct outcome *outcomes;
    size_t count;
};

/* One test of one plan section, from all files. */
struct section {
    const struct results *results;
    const struct sample *first;
    int64_t test;
    bool mesh, many_sources;
    outcome_list every_run; /* by point, then from the earliest run on */
    outcome_list latest;    /* each point's latest run, by series and then along x */
    outcome_list intervals; /* the live samples of each point's latest run */
    LIST(struct series) series;
    struct axes varying;
    struct axes swept;          /* those that vary of their own accord */
    const struct column *x, *y; /* the swept axes that charts run along; either may be NULL */
    struct axes split;          /* the other swept axes, which tell series apart */
};

/* Sorts the samples so that each section's lie together. */
void sort_into_sections(struct results *results);

/* Builds the section that starts at *next, and moves that on. False without memory; free it either way. */
bool section_build(struct section *section, const struct results *results, size_t *next);
void section_free(struct section *section);

bool same_point_and_source(const struct outcome *a, const struct outcome *b);

/* Those settings, then the rail and the source where they tell something. */
struct name section_name(const struct section *section, const struct axes *axes,
                         const struct outcome *outcome);

/* The figure that the test is about. */
enum figure section_figure(const struct section *section);

#endif
