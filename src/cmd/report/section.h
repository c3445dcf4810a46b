/* Groups rows into the sections of a report and into series, and ranks the places of a fleet. */
#ifndef CMD_REPORT_SECTION_H
#define CMD_REPORT_SECTION_H

#include "results/store.h"

/* The sets that make one curve, bar or map. */
struct chart_series {
    const struct repeat_set *sets;
    size_t count;
};

/* A point in one place, beside the same point in the others. */
struct ranked_set {
    const struct repeat_set *set;
    double usual; /* their median, or NAN if they are too few */
    double merit; /* 1 at the median, 0.5 if twice as bad, 0 for a failure */
};

/* One test of one plan section, from all files. */
struct report_section {
    const struct results *results;
    const struct csv_row *first;
    int64_t test;
    bool mesh, many_sources;
    struct point counted;      /* like its points in what its rate counts */
    repeat_set_list every_run; /* by point, then from the earliest run on */
    repeat_set_list latest;    /* each point's latest run, by series and then along x */
    repeat_set_list intervals; /* the live rows of each point's latest run */
    LIST(struct chart_series) series;
    struct axes varying;
    struct axes swept;          /* those that vary of their own accord */
    const struct column *x, *y; /* the swept axes that charts run along; either may be NULL */
    struct axes split;          /* the other swept axes, which tell series apart */

    unsigned place_parts;           /* the hosts, devices and GPUs that vary */
    bool is_fleet;                  /* some point was measured in several places, which can be ranked */
    LIST(struct ranked_set) ranked; /* `latest`, the worst first if it is a fleet */
    enum figure charted[FIGURE_COUNT + 1]; /* ends with FIGURE_COUNT */
    double line_gbit_per_s; /* if all points have the same and are not on a software device; else NAN */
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

/* Such as "large writes: Bandwidth". */
struct name section_title(const struct report_section *section);

/* Ranks the places in which the same point was measured, such as the hosts of a fleet. */

/* Sets section->ranked and section->is_fleet. False without memory. */
bool rank_sets(struct report_section *section);

/* As figure_unit and figure_title, for what all the section's points count. */
enum unit section_unit(const struct report_section *section, enum figure figure);
const char *section_figure_title(const struct report_section *section, enum figure figure);

#endif
