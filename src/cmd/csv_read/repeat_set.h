#ifndef CMD_CSV_READ_REPEAT_SET_H
#define CMD_CSV_READ_REPEAT_SET_H

#include "cmd/csv_read/results.h"

/* The repeats of one point in one run, which lie side by side once the samples are sorted. */
struct outcome {
    const struct sample *samples;
    uint32_t count;
};

typedef LIST(struct outcome) outcome_list;

/* A figure over the repeats that have it. All but the count are NAN if none has. */
struct estimate {
    double median, low, high;
    uint32_t count;
};

/* Puts the figure of each measured repeat in results->scratch, and returns how many there are. */
uint32_t outcome_values(const struct results *results, const struct outcome *outcome, enum figure figure);
struct estimate outcome_estimate(const struct results *results, const struct outcome *outcome,
                                 enum figure figure);

bool outcome_is_measured(const struct outcome *outcome);
bool outcome_is_knee(const struct outcome *outcome);

/* The repeat that went worst, or NULL if all were measured. */
const struct sample *outcome_trouble(const struct outcome *outcome);

/* 0 for samples of the same point, whatever the run. */
int sample_point_order(const struct sample *a, const struct sample *b);

/* Appends the rail, the path or "total". */
void name_add_rail(struct name *name, const struct results *results, const struct sample *sample);

/* Such as "failed: connection refused". */
struct name trouble_text(const struct results *results, const struct sample *sample);

static inline const struct point *outcome_point(const struct results *results, const struct outcome *outcome)
{
    return point_of(results, outcome->samples->key);
}

#endif
