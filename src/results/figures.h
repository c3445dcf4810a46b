/* The table of measured figures, from which the columns, the terminal, Prometheus and the report take theirs.
 */
#ifndef RESULTS_FIGURES_H
#define RESULTS_FIGURES_H

#include "results/row.h"
#include "util/text.h"

/* In the order of the Prometheus metrics. */
enum figure {
    FIGURE_GBIT,
    FIGURE_LINE_RATE,
    FIGURE_RATE,
    FIGURE_SECONDS,
    FIGURE_MESSAGES,
    FIGURE_SAMPLES,
    FIGURE_MIN,
    FIGURE_MEAN,
    FIGURE_STDEV,
    FIGURE_P50,
    FIGURE_P90,
    FIGURE_P99,
    FIGURE_P999,
    FIGURE_P9999,
    FIGURE_MAX,
    FIGURE_LOST,
    FIGURE_REJECTS,
#define COUNTER(id, ...) FIGURE_##id,
#include "stats/counters.def"
    FIGURE_CLIENT_CPU,
    FIGURE_SERVER_CPU,
    FIGURE_FORWARD_GBIT,
    FIGURE_REVERSE_GBIT,
    FIGURE_RETRANSMIT_RATE,
    FIGURE_QP_MIN_GBIT,
    FIGURE_QP_FAIRNESS,
    FIGURE_CLIENT_DESCHEDULED,
    FIGURE_SERVER_DESCHEDULED,
    FIGURE_CLIENT_THROTTLED,
    FIGURE_SERVER_THROTTLED,
    FIGURE_CLIENT_EMPTY_POLLS,
    FIGURE_SERVER_EMPTY_POLLS,
    FIGURE_BUS_GBIT,
    FIGURE_COUNT
};

enum unit {
    UNIT_COUNT, /* an int64_t in the row; every other figure is a double */
    UNIT_SIZE,
    UNIT_TIME, /* nanoseconds */
    UNIT_SECONDS,
    UNIT_GBIT,
    UNIT_RATE, /* messages a second; a point may count something else, in one of the next three */
    UNIT_IOPS,
    UNIT_CONNECTIONS,
    UNIT_REGISTRATIONS,
    UNIT_PERCENT,
    UNIT_RATIO,
    UNIT_NINES, /* a percentile: 1 is p90, 2 is p99 */
    UNIT_DATE,
};

/* How the repeats of a point are taken together. */
enum combine { COMBINE_SUM, COMBINE_MEDIAN, COMBINE_MIN, COMBINE_MAX, COMBINE_LATEST };

struct figure_info {
    const char *column;
    size_t offset; /* in struct row */
    enum unit unit;
    int decimals;
    enum combine combine;
    bool more_is_better;
    const char *title;   /* of a chart */
    const char *name;    /* within a line of text */
    const char *heading; /* in the terminal's table, which gives it this width; NULL if never shown there */
    int width;
    const char *metric, *metric_help; /* NULL if it has no metric */
};

extern const struct figure_info figures[FIGURE_COUNT];

/* NAN stands for a figure that was not measured. */
double figure_get(enum figure figure, const struct row *row);
void figure_put(enum figure figure, struct row *row, double value);

/* To three digits, with its unit. NAN is a dash. */
struct phrase show_value(enum unit unit, double value);

/* As short as can be, for the ticks of an axis whose title has the unit. */
struct phrase show_tick(enum unit unit, double value);

/* Bandwidth where the test is about it and there is a payload, else messages. */
enum figure rate_figure(const struct point *point);

/* Such as "+2.5%". A dash for NAN, and for a change from 0. */
struct phrase show_change(double percent);

/* Lost messages and the port counters. */
bool is_error_counter(enum figure figure);

/* The unit and the title of a figure for this point. A rate depends on what the point counts. */
enum unit figure_unit(enum figure figure, const struct point *point);
const char *figure_title(enum figure figure, const struct point *point);

/* Such as "msg/s" or "IOPS"; NULL for a unit that is no rate. */
const char *rate_unit_name(enum unit unit);

static inline const char *point_rate_unit(const struct point *point)
{
    return rate_unit_name(figure_unit(FIGURE_RATE, point));
}

/* As show_value, but a rate is in the point's own unit. */
struct phrase show_figure_of(enum figure figure, const struct point *point, double value);

#endif
