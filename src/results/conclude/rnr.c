/* Which RNR timers give the best rate, and at which receive depth RNR stops. */
#include "results/conclude/curve.h"

#include "cli/chart.h"
#include "results/conclude/limit.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Ratios of rates. Two timers never count as different below the first two. */
#define LEAST_NOISE 1.05
#define LEAST_NOISE_OF_ONE_REPEAT 1.2
#define SLOWED_BY_RNR 1.5
#define MOST_NOISE_TO_BE_ALIKE 2.0

enum rnr_state { RNR_NOT_RUN, RNR_UNKNOWN, RNR_ABSENT, RNR_SEEN };

/* The points at one receive depth, in ascending order of their timers. */
struct rx_depth {
    struct curve timers;
    enum rnr_state state;
};

struct timer {
    int64_t ns;
    bool is_unconfirmed, is_listed;
    double score; /* the geometric mean of its rates under RNR; 0 if its retries ran out, NAN if it is not
                     judged */
};

struct grid {
    struct rx_depth *depths;
    struct timer *timers;
    size_t depth_count, timer_count;
    bool has_counter;

    struct curve curve;
    const struct curve_point **pair_points; /* room for the points and depths of two timers */
    struct rx_depth *pair_depths;
};

static double rate_of(const struct curve_point *point)
{
    return point->status == STATUS_RNR_EXCEEDED ? 0 : median_at(point, FIGURE_RATE);
}

static double naks_of(const struct curve_point *point)
{
    return fmax(point->figures[FIGURE_RNR_NAKS].high, point->figures[FIGURE_OUT_OF_BUFFER].high);
}

/* The receives of a QP, or of the whole SRQ if that was given. */
static int64_t receives_of(const struct point *point)
{
    return or_default(point->srq_size, point->rx_depth);
}

/* An RNR NAK delays its message by the whole timer. */
static bool may_have_stalled(const struct curve_point *point)
{
    return point->figures[FIGURE_MAX].high >= (double)point->point.rnr_timer;
}

static bool is_much_slower(const struct curve_point *slow, const struct curve_point *fast)
{
    return SLOWED_BY_RNR * slow->figures[FIGURE_RATE].high <
           fast->figures[FIGURE_RATE].low * (1 - curve_point_off_cpu(slow));
}

/* For a device without a counter: only RNR makes a longer timer, or fewer receives, much slower. */
static bool is_slowed_by_rnr(struct curve curve, const struct curve_point *point)
{
    for (size_t i = 0; may_have_stalled(point) && i < curve.count; i++) {
        const struct point *own = &point->point, *other = &curve.points[i]->point;
        const bool has_shorter_timer =
            receives_of(other) == receives_of(own) && other->rnr_timer < own->rnr_timer;
        const bool has_more_receives =
            receives_of(other) > receives_of(own) && other->rnr_timer == own->rnr_timer;

        if ((has_shorter_timer || has_more_receives) && is_much_slower(point, curve.points[i]))
            return true;
    }
    return false;
}

static enum rnr_state state_of(struct curve curve, const struct curve_point *point)
{
    if (point->status == STATUS_RNR_EXCEEDED)
        return RNR_SEEN;
    if (!point->repeats)
        return RNR_NOT_RUN;
    if (!isnan(naks_of(point)))
        return naks_of(point) > 0 ? RNR_SEEN : RNR_ABSENT;
    if (is_slowed_by_rnr(curve, point))
        return RNR_SEEN;
    return may_have_stalled(point) ? RNR_UNKNOWN : RNR_ABSENT;
}

static const struct curve_point *point_with(const struct rx_depth *depth, const struct timer *timer)
{
    for (size_t i = 0; i < depth->timers.count; i++)
        if (depth->timers.points[i]->point.rnr_timer == timer->ns)
            return depth->timers.points[i];
    return NULL;
}

static int by_length(const void *first, const void *second)
{
    const struct timer *a = first, *b = second;

    return (a->ns > b->ns) - (a->ns < b->ns);
}

static void add_timer(struct grid *grid, const struct curve_point *point)
{
    struct timer *timer = grid->timers;

    while (timer < grid->timers + grid->timer_count && timer->ns != point->point.rnr_timer)
        timer++;
    grid->timer_count += timer == grid->timers + grid->timer_count;
    timer->ns = point->point.rnr_timer;
    timer->is_unconfirmed |= point->timer_unconfirmed;
}

static void fill_grid(struct grid *grid, struct curve curve)
{
    for (size_t i = 0; i < curve.count; i++) {
        const struct curve_point *point = curve.points[i];
        const enum rnr_state state = state_of(curve, point);

        if (!i || receives_of(&point->point) != receives_of(&curve.points[i - 1]->point))
            grid->depths[grid->depth_count++].timers.points = &curve.points[i];

        struct rx_depth *depth = &grid->depths[grid->depth_count - 1];

        depth->timers.count++;
        if (state > depth->state)
            depth->state = state;
        if (state != RNR_NOT_RUN)
            add_timer(grid, point);
        grid->has_counter |= !isnan(naks_of(point));
    }
    qsort(grid->timers, grid->timer_count, sizeof *grid->timers, by_length);
}

static bool was_run(const struct rx_depth *depth, const struct timer *timer)
{
    const struct curve_point *point = point_with(depth, timer);

    return point && !isnan(rate_of(point));
}

/* Timers are compared only at receive depths where RNR was seen and all of them ran. */
static bool is_comparable(const struct grid *grid, const struct rx_depth *depth)
{
    for (size_t i = 0; i < grid->timer_count; i++)
        if (!was_run(depth, &grid->timers[i]))
            return false;
    return depth->state == RNR_SEEN;
}

/* Each NAK stops its QP for the whole timer. With twice as many NAKs as fit, the device used a shorter one.
 */
static bool was_ignored(const struct curve_point *point)
{
    const double fit_on_a_qp =
        point->figures[FIGURE_SECONDS].high * SECOND / (double)point->point.rnr_timer + 1;

    return point->figures[FIGURE_RNR_NAKS].low > 2 * fit_on_a_qp * sending_qps(&point->point);
}

static void score_timer(const struct grid *grid, struct timer *timer)
{
    double logs = 0, count = 0;

    for (const struct rx_depth *depth = grid->depths; depth < grid->depths + grid->depth_count; depth++) {
        if (!is_comparable(grid, depth))
            continue;
        const struct curve_point *point = point_with(depth, timer);

        timer->is_unconfirmed |= was_ignored(point);
        logs += log(rate_of(point));
        count++;
    }
    timer->score = count > 0 && !timer->is_unconfirmed ? exp(logs / count) : NAN;
}

/* The ratio by which rates differ without cause: between repeats, and between timers where there is no RNR.
 */
static double noise_of(const struct grid *grid)
{
    double noise = LEAST_NOISE, logs = 0, count = 0;

    for (const struct rx_depth *depth = grid->depths; depth < grid->depths + grid->depth_count; depth++) {
        double slowest = NAN, fastest = NAN;

        for (size_t i = 0; i < depth->timers.count; i++) {
            const struct curve_point *point = depth->timers.points[i];
            const struct range rate = point->figures[FIGURE_RATE];

            slowest = fmin(slowest, rate.median);
            fastest = fmax(fastest, rate.median);
            if (depth->state != RNR_SEEN || !(rate.low > 0))
                continue;
            if (point->repeats == 1)
                noise = fmax(noise, LEAST_NOISE_OF_ONE_REPEAT);
            logs += log(rate.high / rate.low / fmax(1 - curve_point_off_cpu(point), 0.01));
            count++;
        }
        if (depth->state == RNR_ABSENT && slowest > 0)
            noise = fmax(noise, fastest / slowest);
    }
    return count > 0 ? fmax(noise, exp(logs / count)) : noise;
}

/* Writes "10us, 640us and 1.28ms" for the timers that are to be listed, and returns how many. */
static size_t list_timers(const struct grid *grid, char *list, size_t size)
{
    size_t total = 0, listed = 0;

    for (size_t i = 0; i < grid->timer_count; i++)
        total += grid->timers[i].is_listed;
    for (size_t i = 0; i < grid->timer_count; i++) {
        if (!grid->timers[i].is_listed)
            continue;
        if (listed++)
            text_append(list, size, listed == total ? " and " : ", ");
        text_append(list, size, "%s", show_duration(grid->timers[i].ns).text);
    }
    return total;
}

/* The rate of one timer over that of another under RNR, and the ratio that noise could give. */
struct lead {
    double ratio, noise;
};

/* From the points of these two alone, so that no other timer changes what is said of them. */
static struct lead lead_of(const struct grid *grid, const struct timer *timer, const struct timer *other)
{
    struct timer timers[2] = {0};
    struct grid pair = {.depths = grid->pair_depths, .timers = timers};
    struct curve curve = {.points = grid->pair_points};

    for (size_t i = 0; i < grid->curve.count; i++)
        if (grid->curve.points[i]->point.rnr_timer == timer->ns ||
            grid->curve.points[i]->point.rnr_timer == other->ns)
            grid->pair_points[curve.count++] = grid->curve.points[i];
    memset(pair.depths, 0, curve.count * sizeof *pair.depths);
    fill_grid(&pair, curve);
    for (size_t i = 0; i < pair.timer_count; i++)
        score_timer(&pair, &timers[i]);

    const double ratio = timers[timer->ns > other->ns].score / timers[timer->ns < other->ns].score;

    return (struct lead){.ratio = isnan(ratio) ? 1 : ratio, .noise = noise_of(&pair)};
}

/* NULL if fewer than two can be judged. */
static const struct timer *best_timer(const struct grid *grid)
{
    const struct timer *best = NULL;
    size_t judged = 0;

    for (const struct timer *timer = grid->timers; timer < grid->timers + grid->timer_count; timer++) {
        judged += isnan(timer->score) ? 0 : 1;
        if (!isnan(timer->score) && (!best || lead_of(grid, timer, best).ratio > 1))
            best = timer;
    }
    return judged > 1 ? best : NULL;
}

/* Returns the best timer, or NULL. */
static const struct timer *tell_timers(const struct answer_writer *out, const struct grid *grid)
{
    const struct timer *best = best_timer(grid), *worst = NULL;
    struct lead widest = {0};
    double noise = 0;
    char list[ERROR_SIZE] = "";

    for (struct timer *timer = grid->timers; best && timer < grid->timers + grid->timer_count; timer++) {
        timer->is_listed = timer == best;
        if (timer == best || isnan(timer->score))
            continue;

        const struct lead lead = lead_of(grid, best, timer);

        timer->is_listed = lead.ratio <= lead.noise;
        if (timer->is_listed) {
            noise = fmax(noise, lead.noise);
        } else if (lead.ratio >= widest.ratio) {
            widest = lead;
            worst = timer;
        }
    }
    if (!best)
        return NULL;

    const size_t alike = list_timers(grid, list, sizeof list);

    if (!(best->score > 0)) {
        fputs("The retries ran out with every timer: raise --rnr-retry, or try longer timers.\n", out->text);
    } else if (noise > MOST_NOISE_TO_BE_ALIKE) {
        fprintf(out->text,
                "Cannot tell which timer is best among %s: the noise is %.0f%%. Give both ends idle cores, "
                "or raise --duration.\n",
                list, 100 * (noise - 1));
        out->answer->is_decided = false;
    } else if (!worst) {
        fprintf(out->text, "No timer is best: %s are alike, within the noise of %.0f%%.\n", list,
                100 * (noise - 1));
    } else {
        if (alike == 1)
            fprintf(out->text, "The best timer is %s, by more than the noise of %.0f%%: ", list,
                    100 * (widest.noise - 1));
        else
            fprintf(out->text, "The best timers are %s, which are alike within the noise of %.0f%%: ", list,
                    100 * (noise - 1));
        if (isfinite(widest.ratio))
            fprintf(out->text, "under RNR, the rate is %s times that with %s.\n",
                    show_figure(widest.ratio).text, show_duration(worst->ns).text);
        else
            fprintf(out->text, "with %s the retries ran out.\n", show_duration(worst->ns).text);
    }
    return best;
}

static int64_t rx_depth_of(const struct rx_depth *depth)
{
    return receives_of(&depth->timers.points[0]->point);
}

/* An SRQ holds the receives of all a thread's QPs, and it is their sum that counts. */
static struct phrase show_receives(const struct rx_depth *depth)
{
    const struct point *point = &depth->timers.points[0]->point;

    if (!is_on(point->srq))
        return phrase("--rx-depth %" PRId64, point->rx_depth);
    return phrase("--srq-size %" PRId64, or_default(point->srq_size, point->rx_depth * point->qps));
}

/* The first receive depth from this one on that has the state, or NULL. */
static const struct rx_depth *first_with(const struct grid *grid, const struct rx_depth *from,
                                         enum rnr_state state)
{
    for (const struct rx_depth *depth = from; depth < grid->depths + grid->depth_count; depth++)
        if (depth->state == state)
            return depth;
    return NULL;
}

/* Little's law, as a check: each message holds a receive for the receiver's delay. */
static void tell_held(FILE *text, const struct curve_point *point)
{
    const struct point *p = &point->point;
    const double queues = sending_qps(p) / (is_on(p->srq) ? (double)p->qps : 1);

    fprintf(text, "Rate x --recv-delay: %.1f receives are held at once%s.\n",
            rate_of(point) * (double)p->recv_delay / SECOND / queues,
            queues == 1     ? ""
            : is_on(p->srq) ? " in each SRQ"
                            : " on each QP");
}

static void tell_safe_depth(FILE *text, const struct grid *grid, const struct rx_depth *deepest_with_rnr)
{
    const struct rx_depth *clear = first_with(grid, deepest_with_rnr, RNR_ABSENT);

    if (clear)
        fprintf(text, "RNR stops at %s.\n", show_receives(clear).text);
    else if (first_with(grid, deepest_with_rnr, RNR_UNKNOWN))
        fprintf(text,
                "Cannot tell where RNR stops: it was last seen at %s. Add 655.36ms to --rnr-timer, which "
                "shows every stall.\n",
                show_receives(deepest_with_rnr).text);
    else
        fprintf(text, "RNR had not stopped at %s: the receiver needs more, or must be faster.\n",
                show_receives(deepest_with_rnr).text);
    if (clear && clear->timers.points[0]->point.recv_delay > 0)
        tell_held(text, clear->timers.points[0]);
    if (!grid->has_counter)
        fprintf(
            text,
            "The device has no RNR counter, so RNR is inferred from the rates and the longest latencies.\n");
}

static bool tell_no_rnr(FILE *text, const struct grid *grid)
{
    if (!first_with(grid, grid->depths, RNR_UNKNOWN)) {
        fprintf(text,
                "No RNR was seen: %s. The timer makes no difference; a longer --recv-delay or a smaller "
                "--rx-depth would provoke RNR.\n",
                grid->has_counter ? "the device counted no RNR NAK"
                                  : "no latency was as long as the longest timer");
        return true;
    }
    fprintf(text,
            "Cannot tell whether there was RNR: the device has no RNR counter, and no point was clearly "
            "slower than another. Add 655.36ms to --rnr-timer, which shows every stall.\n");
    return false;
}

static bool tell_unconfirmed(FILE *text, const struct grid *grid)
{
    char list[ERROR_SIZE] = "";

    for (const struct timer *timer = grid->timers; timer < grid->timers + grid->timer_count; timer++)
        if (timer->is_unconfirmed)
            text_append(list, sizeof list, "%s%s", *list ? ", " : "", show_duration(timer->ns).text);
    if (*list)
        fprintf(text,
                "Cannot tell for --rnr-timer %s: the device did not confirm the timer, or its NAKs came "
                "faster than the timer allows. A packet capture shows the timer in each RNR NAK.\n",
                list);
    return *list;
}

static void draw(const struct answer_writer *out, const struct grid *grid, const struct timer *timer)
{
    const char *title = out->answer->title;
    double best = 0;

    for (const struct rx_depth *depth = grid->depths; depth < grid->depths + grid->depth_count; depth++)
        if (was_run(depth, timer))
            best = fmax(best, rate_of(point_with(depth, timer)));
    fprintf(out->chart, "  %10s  %s%swith --rnr-timer %s\n", grid->curve.subject->name, title,
            *title ? ", " : "", show_duration(timer->ns).text);
    for (const struct rx_depth *depth = grid->depths; depth < grid->depths + grid->depth_count; depth++) {
        const struct curve_point *point = point_with(depth, timer);

        if (!point)
            continue;
        const double naks = median_at(point, FIGURE_RNR_NAKS);
        struct phrase remark = curve_point_rate(point);

        if (naks > 0)
            text_append(remark.text, sizeof remark.text, ", %.0f NAK%s", ceil(naks), naks > 1 ? "s" : "");
        chart_bar(out->chart, phrase("%" PRId64, rx_depth_of(depth)).text,
                  median_at(point, FIGURE_RATE) / best, remark.text);
    }
}

static void conclude_grid(const struct answer_writer *out, const struct grid *grid)
{
    const struct rx_depth *deepest_with_rnr = NULL;
    const struct timer *best = NULL;

    for (const struct rx_depth *depth = grid->depths; depth < grid->depths + grid->depth_count; depth++)
        if (depth->state == RNR_SEEN)
            deepest_with_rnr = depth;
    if (deepest_with_rnr) {
        for (size_t i = 0; i < grid->timer_count; i++)
            score_timer(grid, &grid->timers[i]);
        out->answer->is_decided = true;
        best = tell_timers(out, grid);

        const bool has_unconfirmed = tell_unconfirmed(out->text, grid);

        if (!best && has_unconfirmed)
            out->answer->is_decided = false;

        tell_safe_depth(out->text, grid, deepest_with_rnr);
    } else {
        out->answer->is_decided = tell_no_rnr(out->text, grid);
    }
    draw(out, grid, best ? best : grid->timers);
}

bool conclude_rnr(const struct answer_writer *out, struct curve curve)
{
    struct grid grid = {
        .depths = calloc(curve.count, sizeof *grid.depths),
        .timers = calloc(curve.count, sizeof *grid.timers),
        .curve = curve,
        .pair_points = calloc(curve.count, sizeof(const struct curve_point *)),
        .pair_depths = calloc(curve.count, sizeof *grid.pair_depths),
    };
    const bool ok = grid.depths && grid.timers && grid.pair_points && grid.pair_depths;

    if (ok)
        fill_grid(&grid, curve);
    if (grid.timer_count)
        conclude_grid(out, &grid);
    free(grid.depths);
    free(grid.timers);
    free((void *)grid.pair_points);
    free(grid.pair_depths);
    return ok;
}
