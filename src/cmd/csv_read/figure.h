#ifndef CMD_CSV_READ_FIGURE_H
#define CMD_CSV_READ_FIGURE_H

#include "cmd/csv_read/results.h"

enum unit {
    UNIT_COUNT,
    UNIT_SIZE,
    UNIT_TIME, /* nanoseconds */
    UNIT_SECONDS,
    UNIT_GBIT,
    UNIT_RATE,
    UNIT_PERCENT,
    UNIT_NINES, /* a percentile: 1 is p90, 2 is p99 */
    UNIT_DATE,
};

struct figure_info {
    const char *title, *brief;
    enum unit unit;
    bool more_is_better;
};

extern const struct figure_info figures[FIGURE_COUNT];

/* To three digits, with its unit. NAN is a dash. */
struct phrase show_value(enum unit unit, double value);

/* As short as can be, for the ticks of an axis whose title has the unit. */
struct phrase show_tick(enum unit unit, double value);

/* Bandwidth where the test is about it and there is a payload, else messages. */
enum figure rate_figure(const struct point *point);

#endif
