/* Groups rows into the sections of a report, and into series. */
#ifndef CMD_REPORT_SECTION_H
#define CMD_REPORT_SECTION_H

#include "cmd/csv_read/repeat_set.h"

/* The sets that make one curve, bar or map. */
struct chart_series {
    const struct repeat_set *sets;
    size_t count;
};

/* One test of one plan section, from all files. */
struct report_section {
    const struct results *results;
    const struct csv_row *first;
    int64_t test;
    bool mesh, many_sources;
    repeat_set_list every_run; /* by point, then from the earliest run on */
    repeat_set_list latest;    /* each point's latest run, by series and then along x */
    repeat_set_list intervals; /* the live rows of each point's latest run */
    LIST(struct chart_series) series;
    struct axes varying;
    struct axes swept;          /* those that vary of their own accord */
    const struct column *x, *y; /* the swept axes that charts run along; either may be NULL */
    struct axes split;          /* the other swept axes, which tell series apart */
};

/* Sorts the rows so that each section's lie together. */
void sort_into_sections(struct results *results);

/* Builds the section that starts at *next, and moves that on. False without memory; free it either way. */
bool section_build(struct report_section *section, const struct results *results, size_t *next);
void section_free(struct report_section *section);

bool same_point_and_source(const struct repeat_set *a, const struct repeat_set *b);

/* Those settings, then the rail and the source where they tell something. */
struct name section_name(const struct report_section *section, const struct axes *axes,
                         const struct repeat_set *set);

/* The figure that the test is about. */
enum figure section_figure(const struct report_section *section);

#endif
