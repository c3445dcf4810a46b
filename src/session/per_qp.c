/* Exchanges each QP's counts, and names a QP that is slow, or usually the last of a transfer. */
#include "session/per_qp.h"

#include "datapath/qp_names.h"
#include "datapath/round.h"
#include "session/point_wait.h"
#include "session/result.h"
#include "stats/spread.h"
#include "util/units.h"
#include "worker/progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum field { SENT, RECEIVED, WINDOW, TIMES_LAST, FIELDS };

enum { FIELD_BYTES = 8 };

/* QPs take turns on the link a whole queue at a time, so fewer turns than this show no speed. */
enum { FEWEST_TURNS = 8 };

/* By chance, one of two equal QPs is last in over three quarters of this many in one run of 1,500. */
enum { FEWEST_TRANSFERS = 40 };

/* Of the usual rate. Threads and arbitration alone make QPs differ by less. */
#define SLOW_SHARE 0.5

struct qp_summary qp_summary_empty(void)
{
    return (struct qp_summary){.qpn = UNSET, .udp_sport = UNSET, .min_msg_per_s = NAN, .fairness = NAN};
}

static void encode_qp(struct buffer *out, const struct worker *w, const struct cq_group *group,
                      const struct qp_ctx *ctx)
{
    const struct point *p = group->point;
    const int64_t closing_writes =
        point_streams_unacknowledged_writes(p) && w->error.status == STATUS_OK ? 1 : 0;
    const uint64_t ended = ctx->finished_at ? ctx->finished_at : w->ended;
    int64_t fields[FIELDS] = {0};

    if (group->layout->initiates && w->started) {
        fields[SENT] = round_qp_completed(group, ctx) + closing_writes;
        fields[TIMES_LAST] = ctx->times_last;
        fields[WINDOW] =
            ended > w->started ? llround((double)(ended - w->started) * w->config->ns_per_tick) : 0;
    }
    if (point_counts_arrivals(p))
        fields[RECEIVED] = qp_received(group, ctx) - ctx->received_before;
    for (enum field field = 0; field < FIELDS; field++)
        buffer_add_number(out, (uint64_t)fields[field], FIELD_BYTES);
}

void qp_counts_encode(struct buffer *out, const struct workers *workers)
{
    for (const struct worker *w = workers->threads; w < workers->threads + workers->count; w++)
        FOR_EACH_CQ_GROUP (group, w)
            FOR_EACH_QP (ctx, group)
                encode_qp(out, w, group, ctx);
}

/* The peer's numbers are cut to a size that can be added up. */
static int64_t field_of(const struct point_result *result, enum side side, size_t index, enum field field)
{
    struct bytes counts = result->sides[side].qp_counts;

    bytes_take(&counts, (index * FIELDS + field) * FIELD_BYTES);
    return (int64_t)(bytes_take_number(&counts, FIELD_BYTES) & ((UINT64_C(1) << 60) - 1));
}

static bool has_counts(const struct point_result *result, size_t count)
{
    const struct point *p = &result->point;

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        const enum side counter = point_counts_arrivals(p) ? other_side(side) : side;

        if (point_initiates(p, side) && result->sides[counter].qp_counts.size != count * FIELDS * FIELD_BYTES)
            return false;
    }
    return point_counts_each_qp(p);
}

/* With --iters every QP sends the same number, and only the time that it needs tells a slow one. */
static struct qp_figures figures_of(const struct point_run *run, size_t index)
{
    const struct point_result *result = run->result;
    const struct point *p = &result->point;
    const struct qp_ctx *ctx = workers_qp_ctx(&run->workers, index);
    struct qp_figures qp = {.index = (int64_t)index, .qpn = ctx->own.qpn, .udp_sport = ctx->udp_sport};

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        const int64_t own_window = field_of(result, side, index, WINDOW);
        const bool uses_own_window = p->iters != UNSET && own_window && point_is_reliable(p) &&
                                     !point_is_paced(p) && !point_has_transfers(p) &&
                                     !run->config.layout.fenced;

        if (!point_initiates(p, side))
            continue;
        if (point_counts_arrivals(p))
            qp.messages[side] = field_of(result, other_side(side), index, RECEIVED);
        else
            qp.messages[side] = field_of(result, side, index, SENT);
        qp.windows[side] = uses_own_window ? own_window : flow_from(result, side).window;
    }
    return qp;
}

static double rate_of(const struct qp_figures *qp)
{
    const int64_t window = max64(qp->windows[SIDE_CLIENT], qp->windows[SIDE_SERVER]);

    return window > 0
               ? (double)(qp->messages[SIDE_CLIENT] + qp->messages[SIDE_SERVER]) * SECOND / (double)window
               : 0;
}

static void note_slow_qps(const struct point_run *run, double usual, struct qp_summary *summary)
{
    const size_t count = workers_qp_count(&run->workers);
    const struct point *p = &run->result->point;
    struct qp_names slow = {0};
    int64_t most = 0;

    for (size_t i = 0; i < count; i++) {
        const struct qp_figures qp = figures_of(run, i);

        most = max64(most, max64(qp.messages[SIDE_CLIENT], qp.messages[SIDE_SERVER]));
        if (rate_of(&qp) < SLOW_SHARE * usual)
            qp_names_add(&slow, workers_qp_ctx(&run->workers, i));
    }
    if (!slow.count || most < FEWEST_TURNS * p->depth)
        return;
    text_append(summary->note, sizeof summary->note,
                "%" PRId64 " of %zu QPs ran at under half of the usual %s msg/s, the slowest at %s: %s%s",
                slow.count, count, show_amount(usual).text, show_amount(summary->min_msg_per_s).text,
                slow.text, summary->udp_sport == UNSET ? "" : "; 'rdmabench paths' tests each path");
}

static void compare_qps(const struct point_run *run, struct qp_summary *summary)
{
    const size_t count = workers_qp_count(&run->workers);
    double *rates = calloc(count, sizeof *rates);
    double sum = 0, squares = 0;

    if (!rates) {
        error_set(&run->result->error, STATUS_FAILED, "out of memory");
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const struct qp_figures qp = figures_of(run, i);

        rates[i] = rate_of(&qp);
        sum += rates[i];
        squares += rates[i] * rates[i];
    }
    sort_ascending(rates, count);
    summary->min_msg_per_s = rates[0];
    summary->fairness = squares > 0 ? sum * sum / ((double)count * squares) : NAN;
    /* The upper quartile is still a healthy QP's rate when half of them are slow. */
    note_slow_qps(run, rates[count * 3 / 4], summary);
    free(rates);
}

/* Equals are each last in one transfer of `among`. Usually means more than halfway from that to always. */
static bool is_usually_last(int64_t times, int64_t transfers, size_t among)
{
    return among > 1 && transfers >= FEWEST_TRANSFERS && times <= transfers &&
           (double)times > (double)transfers * (1 + 1 / (double)among) / 2;
}

/* Names a QP if one stands out among those of its rail, and otherwise the rail. */
static void note_usually_last(const struct point_run *run, enum side side, struct qp_summary *summary)
{
    const size_t count = workers_qp_count(&run->workers);
    const size_t rails = run->workers.control.transfers->rails;
    const int64_t transfers = (int64_t)histogram_count(&run->result->sides[side].stats.histogram);
    int64_t on_rail = 0, most = 0;
    size_t last = 0;
    struct phrase name;

    for (size_t i = 0; i < count; i++) {
        const int64_t times = field_of(run->result, side, i, TIMES_LAST);

        on_rail = add_known(on_rail, times);
        if (times > most) {
            most = times;
            last = i;
        }
    }
    if (is_usually_last(most, on_rail, count) && is_usually_last(most, transfers, count * rails)) {
        name = qp_name(workers_qp_ctx(&run->workers, last));
    } else if (is_usually_last(on_rail, transfers, rails)) {
        name = phrase("the rail to %s", run->session->peer_name);
        most = on_rail;
    } else {
        return;
    }
    text_append(summary->note, sizeof summary->note,
                "%s%s was the last to finish in %" PRId64 " of %" PRId64 " transfers%s",
                *summary->note ? "; " : "", name.text, most, transfers,
                side == SIDE_SERVER ? " from the server" : "");
}

void qps_summarize(struct point_run *run)
{
    const size_t count = workers_qp_count(&run->workers);
    struct point_result *result = run->result;
    const bool has_figures = result->error.status == STATUS_OK || result->error.status == STATUS_INTERRUPTED;

    if (!has_figures || run->session->side != SIDE_CLIENT || !has_counts(result, count))
        return;
    if (count > 1)
        compare_qps(run, &result->qps);
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        if (point_has_transfers(&result->point) && point_initiates(&result->point, side))
            note_usually_last(run, side, &result->qps);
    for (size_t i = 0; i < count && is_on(result->point.per_qp); i++) {
        const struct qp_figures qp = figures_of(run, i);

        NOTIFY(run->options->observer, on_qp, run->session, result, &qp);
    }
}
