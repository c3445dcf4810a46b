/* Points with their repeats taken together, the curves that they form, and the conclusion from each kind. */
#ifndef RESULTS_CONCLUDE_CURVE_H
#define RESULTS_CONCLUDE_CURVE_H

#include "results/conclude/conclude.h"
#include "results/figures.h"
#include "stats/spread.h"
#include "util/traceroute.h"

#include <stdio.h>

struct curve_point {
    int64_t number;
    struct point point;
    enum status status; /* the worst of the repeats */
    size_t runs;
    size_t repeats; /* those that have figures */
    size_t retransmitting_runs;
    bool is_iwarp, timer_unconfirmed;
    struct route routes[2]; /* of `paths`, by the side that sends */
    struct range figures[FIGURE_COUNT];
    struct range threshold_ratio; /* its count is 0 without thresholds */
};

/* At least one point, in ascending order of the subject. An RNR curve has every timer at each receive depth.
 */
struct curve {
    const struct curve_point *const *points;
    size_t count;
    const struct setting *subject;
    const char *path_arguments, *thresholds;
};

/* Where a conclusion goes. It writes nothing if no point has figures. */
struct answer_writer {
    struct answer *answer;
    FILE *chart, *text;
};

void conclude_knee(const struct answer_writer *out, struct curve curve);
bool conclude_rnr(const struct answer_writer *out, struct curve curve); /* false if memory runs out */
void conclude_load(const struct answer_writer *out, struct curve curve);
void conclude_transfers(const struct answer_writer *out, struct curve curve);
void conclude_cliff(const struct answer_writer *out, struct curve curve); /* silent unless the rate falls */
bool conclude_paths(const struct answer_writer *out, struct curve curve); /* likewise */

static inline double median_at(const struct curve_point *point, enum figure figure)
{
    return point->figures[figure].median;
}

/* The median rate in the unit that suits it, or the status. */
struct phrase curve_point_rate(const struct curve_point *point);

/* The share of the time, 0 to 1, that the worse end's thread was kept off its CPU in the median repeat. */
double curve_point_off_cpu(const struct curve_point *point);

/* Such as "the client's thread was descheduled for 41% of the time". */
struct phrase curve_point_tell_off_cpu(const struct curve_point *point);

#endif
