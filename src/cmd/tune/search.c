#include "cmd/tune/search.h"

#include <math.h>
#include <string.h>

/* A smaller gain may be noise, and is not worth a dearer setting. */
#define LEAST_GAIN 1.015
#define NEAR_BEST 0.95

/* Left for the search for the cheapest. */
enum { RESERVED_TRIALS = 6 };

const struct setting *const knob_settings[KNOB_COUNT] = {
    [KNOB_THREADS] = SETTING_OF(threads),     [KNOB_QPS] = SETTING_OF(qps),
    [KNOB_DEPTH] = SETTING_OF(depth),         [KNOB_VERBS] = SETTING_OF(verbs),
    [KNOB_BATCH] = SETTING_OF(batch),         [KNOB_SIGNAL_EVERY] = SETTING_OF(signal_every),
    [KNOB_INLINE] = SETTING_OF(inline_bytes),
};

/* Steps along the knobs' values. The gain is put down to the first knob. */
struct move {
    enum knob knob;
    int steps[KNOB_COUNT];
};

/*
 * More QPs or threads are also tried with as many WRs in flight as before, which a bound on the latency may
 * allow. WRs that are posted or signalled together leave the queue partly empty, so that is also tried with a
 * deeper one. Where a QP and a core are both at their limit, only a step in both gains.
 */
/* clang-format off */
static const struct move moves[] = {
    {KNOB_DEPTH, {[KNOB_DEPTH] = 1}},
    {KNOB_QPS, {[KNOB_QPS] = 1}},
    {KNOB_QPS, {[KNOB_QPS] = 1, [KNOB_DEPTH] = -1}},
    {KNOB_BATCH, {[KNOB_BATCH] = 1, [KNOB_SIGNAL_EVERY] = 1}},
    {KNOB_BATCH, {[KNOB_BATCH] = 1, [KNOB_SIGNAL_EVERY] = 1, [KNOB_DEPTH] = 1}},
    {KNOB_SIGNAL_EVERY, {[KNOB_SIGNAL_EVERY] = 1}},
    {KNOB_BATCH, {[KNOB_BATCH] = 1}},
    {KNOB_INLINE, {[KNOB_INLINE] = 1}},
    {KNOB_VERBS, {[KNOB_VERBS] = 1}},
    {KNOB_QPS, {[KNOB_QPS] = 1, [KNOB_BATCH] = 1, [KNOB_SIGNAL_EVERY] = 1}},
    {KNOB_THREADS, {[KNOB_THREADS] = 1}},
    {KNOB_THREADS, {[KNOB_THREADS] = 1, [KNOB_DEPTH] = -1}},
};
/* clang-format on */

/* False if that leaves a knob's values. */
static bool apply(const struct tuner *tuner, const struct move *move, int times, struct choice *choice)
{
    for (enum knob knob = 0; knob < KNOB_COUNT; knob++) {
        const int64_t at = (int64_t)choice->at[knob] + (int64_t)times * move->steps[knob];

        if (at < 0 || at >= (int64_t)tuner->knobs[knob].count)
            return false;
        choice->at[knob] = (size_t)at;
    }
    return true;
}

/* Each choice is measured once. NULL if it cannot be, within that many points. */
static const struct trial *try_choice(struct tuner *tuner, const struct choice *choice, size_t budget)
{
    struct trial *trial = &tuner->trials[tuner->trial_count];

    for (const struct trial *earlier = tuner->trials; earlier < trial; earlier++)
        if (!memcmp(&earlier->choice, choice, sizeof *choice))
            return earlier;
    if (tuner->has_ended || tuner->spent >= budget || !tuner->is_possible(tuner->context, choice))
        return NULL;
    *trial = (struct trial){.choice = *choice, .rate = NAN};
    tuner->has_ended = !tuner->measure(tuner->context, trial);
    tuner->trial_count++;
    tuner->spent++;
    return trial;
}

static bool is_better(const struct trial *trial, const struct trial *best)
{
    if (!trial || isnan(trial->rate))
        return false;
    if (!best)
        return true;
    if (best->miss > 0)
        return trial->miss * LEAST_GAIN < best->miss;
    return trial->miss == 0 && trial->rate > LEAST_GAIN * best->rate;
}

/* A trial that is faster but misses a threshold may meet it with fewer WRs in flight. */
static const struct trial *with_shorter_queue(struct tuner *tuner, const struct trial *trial)
{
    while (trial && trial->miss > 0 && trial->rate > LEAST_GAIN * tuner->best->rate &&
           trial->choice.at[KNOB_DEPTH]) {
        struct choice choice = trial->choice;

        choice.at[KNOB_DEPTH]--;
        trial = try_choice(tuner, &choice, MAX_TRIALS - RESERVED_TRIALS);
    }
    return trial;
}

/* Goes on while it gains. It looks two steps ahead, since one may gain too little to show. */
static bool follow(struct tuner *tuner, const struct move *move, int lookahead)
{
    bool has_moved = false;

    for (int times = 1; times <= lookahead; times++) {
        struct choice choice = tuner->best->choice;
        const struct trial *trial = apply(tuner, move, times, &choice)
                                        ? try_choice(tuner, &choice, MAX_TRIALS - RESERVED_TRIALS)
                                        : NULL;

        trial = with_shorter_queue(tuner, trial);
        if (!is_better(trial, tuner->best))
            continue;
        if (trial->rate > tuner->best->rate)
            tuner->gains[move->knob] = fmax(tuner->gains[move->knob], 1) * trial->rate / tuner->best->rate;
        tuner->best = trial;
        has_moved = true;
        times = 0;
    }
    return has_moved;
}

/* The cheapest choice that the given settings allow: a given batch needs a queue that is as deep. */
static void start(struct tuner *tuner)
{
    struct choice choice = {0};

    for (size_t depth = 0; !tuner->best && !tuner->trial_count && depth < tuner->knobs[KNOB_DEPTH].count;
         depth++) {
        choice.at[KNOB_DEPTH] = depth;

        const struct trial *trial = try_choice(tuner, &choice, MAX_TRIALS);

        tuner->best = is_better(trial, NULL) ? trial : NULL;
    }
}

void tuner_climb(struct tuner *tuner)
{
    bool has_moved = true;

    start(tuner);
    for (int pass = 0; tuner->best && has_moved; pass++) {
        has_moved = false;
        for (const struct move *move = moves; move < moves + COUNT_OF(moves); move++)
            has_moved |= follow(tuner, move, pass ? 1 : 2);
    }
}

static bool is_near_best(const struct tuner *tuner, const struct trial *trial)
{
    return trial && trial->miss == 0 && trial->rate >= NEAR_BEST * tuner->best->rate;
}

static bool is_cheaper(const struct choice *a, const struct choice *b)
{
    for (enum knob knob = 0; knob < KNOB_COUNT; knob++)
        if (a->at[knob] != b->at[knob])
            return a->at[knob] < b->at[knob];
    return false;
}

static const struct trial *cheapest_tried(const struct tuner *tuner)
{
    const struct trial *cheapest = tuner->best;

    for (const struct trial *trial = tuner->trials; trial < tuner->trials + tuner->trial_count; trial++)
        if (is_near_best(tuner, trial) && is_cheaper(&trial->choice, &cheapest->choice))
            cheapest = trial;
    return cheapest;
}

const struct trial *tuner_cheapest(struct tuner *tuner)
{
    for (enum knob knob = 0; tuner->best && tuner->best->miss == 0 && knob <= KNOB_VERBS; knob++) {
        struct choice choice = cheapest_tried(tuner)->choice;

        while (choice.at[knob]--)
            if (!is_near_best(tuner, try_choice(tuner, &choice, MAX_TRIALS)))
                break;
    }
    return tuner->best ? cheapest_tried(tuner) : NULL;
}
