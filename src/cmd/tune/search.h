/* The search of `tune`: climbs from the cheapest settings to the highest rate that meets the thresholds. */
#ifndef CMD_TUNE_SEARCH_H
#define CMD_TUNE_SEARCH_H

#include "config/settings.h"

enum { MAX_TRIALS = 59 };

/* From the dearest to the cheapest: a thread takes a core, and a QP or a deeper queue takes memory. */
enum knob {
    KNOB_THREADS,
    KNOB_QPS,
    KNOB_DEPTH,
    KNOB_VERBS,
    KNOB_BATCH,
    KNOB_SIGNAL_EVERY,
    KNOB_INLINE,
    KNOB_COUNT
};

extern const struct setting *const knob_settings[KNOB_COUNT];

/* The values that a setting may take, the cheapest first. */
struct knob_values {
    const int64_t *values;
    size_t count;
};

/* For each knob, an index into its values. */
struct choice {
    size_t at[KNOB_COUNT];
};

struct trial {
    struct choice choice;
    double rate; /* NAN if it was not measured */
    double miss; /* 0 if it meets the thresholds; otherwise above 1, and the higher the further off */
};

/* The caller fills in the first four members, and leaves the others zero. */
struct tuner {
    struct knob_values knobs[KNOB_COUNT];
    bool (*is_possible)(void *context, const struct choice *choice);
    bool (*measure)(void *context, struct trial *trial); /* false once the run must end */
    void *context;

    struct trial trials[MAX_TRIALS];
    size_t trial_count, spent; /* the second also counts the caller's own points */
    bool has_ended;
    const struct trial *best; /* NULL if nothing was measured */
    double gains[KNOB_COUNT]; /* the factor by which each raised the rate; 0 if it never moved */
};

/* It may be called again after a knob has got another value. */
void tuner_climb(struct tuner *tuner);

/* Searches below the best, and returns the cheapest trial within 5% of it. */
const struct trial *tuner_cheapest(struct tuner *tuner);

#endif
