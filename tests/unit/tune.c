/* The search of tune against an exhaustive one, on modelled paths whose hosts and NICs have costs too. */
#include "check.h"

#include "cmd/tune/search.h"

#include <math.h>

static const int64_t powers[] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024};
static const size_t counts[KNOB_COUNT] = {
    [KNOB_THREADS] = 4, [KNOB_QPS] = 7,          [KNOB_DEPTH] = 11, [KNOB_VERBS] = 2,
    [KNOB_BATCH] = 6,   [KNOB_SIGNAL_EVERY] = 7, [KNOB_INLINE] = 2,
};

/* Times are in nanoseconds for each message. */
struct shape {
    double wire, delay, each_qp, post, doorbell, completion, second_interface, fetch, longest;
    double noise;
    uint64_t seed;
};

static double between(uint64_t *seed, double low, double high)
{
    return low * pow(high / low, (double)draw_below(seed, 1000) / 1000);
}

static struct shape draw_shape(uint64_t seed, double noise)
{
    struct shape s = {.noise = noise, .seed = seed + 1000};

    s.wire = between(&seed, 5, 2000);
    s.delay = between(&seed, 1500, 100000);
    s.each_qp = between(&seed, 20, 400);
    s.post = between(&seed, 10, 60);
    s.doorbell = between(&seed, 30, 300);
    s.completion = between(&seed, 10, 100);
    s.second_interface = between(&seed, 0.7, 1.3);
    s.fetch = between(&seed, 1, 1.5);
    s.longest = draw_below(&seed, 2) ? (s.wire + s.delay) * between(&seed, 1.5, 6) : INFINITY;
    return s;
}

static double value_of(const struct choice *choice, enum knob knob)
{
    return (double)powers[choice->at[knob]];
}

static bool is_possible(void *context, const struct choice *choice)
{
    (void)context;
    return choice->at[KNOB_BATCH] <= choice->at[KNOB_DEPTH] &&
           choice->at[KNOB_SIGNAL_EVERY] <= choice->at[KNOB_DEPTH];
}

/* The least of what the wire, the QPs, the cores and the messages in flight allow. */
static struct trial work_out(const struct shape *s, const struct choice *c)
{
    const double threads = value_of(c, KNOB_THREADS), qps = threads * value_of(c, KNOB_QPS);
    const double together = fmax(value_of(c, KNOB_BATCH), value_of(c, KNOB_SIGNAL_EVERY));
    const double in_flight = qps * (value_of(c, KNOB_DEPTH) - (together - 1) / 2);
    const double cpu = s->post * (c->at[KNOB_VERBS] ? s->second_interface : 1) +
                       s->doorbell / value_of(c, KNOB_BATCH) + s->completion / value_of(c, KNOB_SIGNAL_EVERY);
    const double nic = s->each_qp * (c->at[KNOB_INLINE] ? 1 : s->fetch);
    const double path_rate = fmin(fmin(1 / s->wire, qps / nic), in_flight / (s->wire + s->delay));
    const double latency = path_rate < threads / cpu ? in_flight / path_rate : s->wire + s->delay;

    return (struct trial){*c, fmin(path_rate, threads / cpu),
                          latency > s->longest ? latency / s->longest : 0};
}

static bool measure(void *context, struct trial *trial)
{
    struct shape *shape = context;

    *trial = work_out(shape, &trial->choice);
    trial->rate *= between(&shape->seed, 1 - shape->noise, 1 + shape->noise);
    return true;
}

static double exhaustive_best(const struct shape *shape)
{
    struct choice choice = {0};
    double best = 0;

    for (enum knob knob = 0; knob < KNOB_COUNT;) {
        const struct trial trial = work_out(shape, &choice);

        if (is_possible(NULL, &choice) && trial.miss == 0)
            best = fmax(best, trial.rate);
        for (knob = 0; knob < KNOB_COUNT && ++choice.at[knob] == counts[knob]; knob++)
            choice.at[knob] = 0;
    }
    return best;
}

/* How many come within 3% of the exhaustive search. */
static int count_near_best(uint64_t shapes, double noise)
{
    int near_best = 0;

    for (uint64_t seed = 1; seed <= shapes; seed++) {
        struct shape shape = draw_shape(seed, noise);
        struct tuner tuner = {.is_possible = is_possible, .measure = measure, .context = &shape};

        for (enum knob knob = 0; knob < KNOB_COUNT; knob++)
            tuner.knobs[knob] = (struct knob_values){powers, counts[knob]};
        tuner_climb(&tuner);

        const struct trial *cheapest = tuner_cheapest(&tuner);
        const double share = work_out(&shape, &tuner.best->choice).rate / exhaustive_best(&shape);

        near_best += share >= 0.97;
        assert_true(tuner.spent < 60 && tuner.best->miss == 0 && cheapest->miss == 0);
        assert_true(cheapest->rate >= 0.95 * tuner.best->rate);
    }
    return near_best;
}

TEST(it_comes_within_3_percent_of_an_exhaustive_search)
{
    assert_int_equal(count_near_best(20, 0), 20);
}

TEST(a_little_noise_does_not_mislead_it)
{
    assert_in_range(count_near_best(400, 0.005), 395, 400);
}

RUN_CASES(CASE(it_comes_within_3_percent_of_an_exhaustive_search), CASE(a_little_noise_does_not_mislead_it))
