#include "session/point_run.h"

#include "mem/gpu.h"
#include "session/connect_qps.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <stdlib.h>

#define PORT_STATE_LAG (200 * MILLISECOND)

static void avoid_seats(const struct trial *t, size_t count)
{
    thread_avoid(pthread_self(), t->seats, count);
    thread_avoid(link_thread(t->session->link), t->seats, count);
}

static bool take_seats(struct trial *t)
{
    const struct session *s = t->session;
    const struct point *p = &t->job.point;
    const struct seating seating = {s->cpus, s->port.near_cpus,
                                    s->side == SIDE_CLIENT ? "--cpus" : "--server-cpus",
                                    t->job.layout.posts || t->job.layout.receives};

    if (!s->gpu && t->job.layout.footprint > physical_memory())
        return fail(&t->error, "this point needs %s, and the %s has %s of memory",
                    show_bytes(t->job.layout.footprint).text, side_names[s->side],
                    show_bytes(physical_memory()).text);
    if (s->side == SIDE_CLIENT && p->numa != UNSET && !node_exists(p->numa))
        return unsupported(&t->error,
                           "--numa %d is not a node that this process may use; numactl -H lists them",
                           (int)p->numa);
    if (!(t->seats = calloc((size_t)p->threads, sizeof *t->seats)))
        return out_of_memory(&t->error);
    if (!seats_take(t->seats, (size_t)p->threads, &seating, &t->error))
        return false;
    avoid_seats(t, (size_t)p->threads);
    return true;
}

static int64_t buffer_node(const struct trial *t)
{
    const struct memory *memory = &t->crew.workers->memory;

    return region_node(memory->local.base ? &memory->local : &memory->target);
}

static bool build(struct trial *t)
{
    struct ibv_pd *pd = t->job.queues.pd = ibv_alloc_pd(t->session->port.device->context);
    const int64_t node = t->session->side == SIDE_CLIENT && !t->session->gpu ? t->job.point.numa : UNSET;

    if (!pd)
        return resource_failed("a protection domain", errno, 0, &t->error);
    if (!crew_start(&t->crew, &t->job, t->seats, &t->error) || !trial_await_crew(t, ORDER_BUILD))
        return false;
    return node == UNSET || buffer_node(t) == node ||
           fail(&t->error,
                "the buffers could not be put on node %d, which is full or forbidden; see numactl -H",
                (int)node);
}

static bool carry_out(struct trial *t, enum order order)
{
    crew_order(&t->crew, order);
    return trial_await_crew(t, order);
}

static bool meet(struct trial *t, enum stage stage, int64_t patience)
{
    struct step peer;

    return trial_exchange(t, &(struct step){.stage = stage, .port = UNSET, .cookie = UNSET}, &peer, patience);
}

/* Each end says how much it sent, so that the other knows when all has arrived. */
static bool meet_with_counts(struct trial *t, enum stage stage, int64_t patience)
{
    struct buffer list = {0};
    struct step peer;

    crew_list_sent(&t->crew, &list);
    const bool met =
        trial_exchange(t, &(struct step){stage, buffer_bytes(&list), UNSET, UNSET, ""}, &peer, patience);
    buffer_free(&list);
    return met && (crew_take_sent(&t->crew, peer.list) ||
                   protocol_error(&t->error, "%s listed the wrong number of threads", t->session->peer_name));
}

static bool get_ready(struct trial *t, int64_t patience)
{
    const struct point *p = &t->job.point;

    trial_counters(t, &t->at_cut);
    t->at_start = t->at_cut;
    if (t->hooks->ready)
        t->hooks->ready(t->hooks->context);
    if (!meet(t, STAGE_READY, patience))
        return false;
    t->measuring = true;
    if (t->hooks->interval) {
        t->last_cut_by = p->duration > 0 ? now_ns() + p->duration - t->hooks->interval / 2 : NEVER;
        t->next_cut = now_ns() + t->hooks->interval <= t->last_cut_by ? now_ns() + t->hooks->interval : NEVER;
    }
    return true;
}

/* How long a peer that shows signs of life may take over a step: registering goes at 20 MB/s at the very
 * least. */
static int64_t step_patience(const struct trial *t)
{
    const struct point *p = &t->job.point;
    const struct layout peer =
        layout_of(p, &t->session->ends[other_side(t->session->side)], other_side(t->session->side));
    const double ns =
        50 * peer.footprint + (double)peer.patience * (double)p->depth + 3.0 * (double)max64(p->warmup, 0);

    return 120 * SECOND + t->session->timeout + (int64_t)(ns < 1e15 ? ns : 1e15);
}

static bool connect_qps(struct trial *t, int64_t patience)
{
    if (!trial_connect(t, patience) || !carry_out(t, ORDER_SERVE) || !meet(t, STAGE_CONNECTED, patience))
        return false;
    if (t->hooks->on_connected)
        t->hooks->on_connected(t->hooks->context, &(struct wiring){t->session, &t->result->point, &t->crew});
    return true;
}

static bool walk_steps(struct trial *t)
{
    const int64_t patience = step_patience(t), duration = t->job.point.duration;

    return build(t) && connect_qps(t, patience) && carry_out(t, ORDER_WARM_UP) &&
           meet_with_counts(t, STAGE_WARMED, patience) && carry_out(t, ORDER_SETTLE_WARM_UP) &&
           get_ready(t, patience) && carry_out(t, ORDER_MEASURE) &&
           meet_with_counts(t, STAGE_MEASURED, duration > 0 ? duration + patience : NEVER) &&
           carry_out(t, ORDER_SETTLE) && (!t->hooks->interval || trial_last_interval(t));
}

static void describe_placement(const struct trial *t, struct outcome *own)
{
    const struct worker *first = t->crew.workers;

    for (size_t i = 0; i < t->crew.count; i++) {
        t->seats[i].cpu = t->crew.workers[i].seat.cpu;
        own->shares_cores |= t->crew.workers[i].shares_core;
        own->far_from_device |= !t->seats[i].near && t->seats[i].claim >= 0;
    }
    seats_describe(t->seats, t->crew.count, own->cpus, sizeof own->cpus);
    own->numa_node = buffer_node(t);
    own->order_unknown =
        t->job.layout.watches && !ibv_query_qp_data_in_order(first->lanes->qp, IBV_WR_RDMA_WRITE, 0);
    if (t->session->gpu)
        gpu_describe(t->session->gpu,
                     (first->memory.local.base ? &first->memory.local : &first->memory.target)->registration,
                     own->gpu, sizeof own->gpu);
}

static void send_outcome(struct trial *t)
{
    struct outcome *own = &t->result->outcomes[t->session->side];
    struct buffer body = {0};
    struct error found = {0};

    crew_stop(&t->crew);
    if (t->error.symptom && !crew_is_sound(&t->crew, &found))
        error_merge(&t->error, &found);
    own->error = t->error;
    if (t->crew.count && crew_has_done(&t->crew, ORDER_BUILD))
        describe_placement(t, own);
    if (t->measuring) {
        crew_total(&t->crew, &own->tally);
        own->counters = trial_counters(t, &t->at_start);
    }
    outcome_encode(&body, own);
    link_send(t->session->link, MESSAGE_END, &body);
}

/* One fault shows in many ways. The deepest cause is told: a dead port, then a lost peer, then either end's
 * own. */
static struct error verdict(const struct trial *t, bool finished)
{
    const struct session *s = t->session;
    struct error error = t->error, peer = t->result->outcomes[other_side(s->side)].error, other;

    if (peer.status == STATUS_INTERRUPTED && s->side == SIDE_CLIENT)
        peer.status = STATUS_FAILED;
    if (peer.status == STATUS_FAILED || (peer.status == STATUS_UNSUPPORTED && error.status == STATUS_OK))
        error_prefix(&peer, "on the %s: ", side_names[other_side(s->side)]);
    error_merge(&error, &peer);
    if (!t->peer_ended && link_state(s->link, &other) != LINK_OPEN)
        error_merge(&error, &other);
    if (error.status == STATUS_OK && !finished)
        protocol_error(&error, "%s ended the point early", s->peer_name);
    /* Traffic fails a moment before a port says that it is down. */
    if (error.status == STATUS_FAILED && link_state(s->link, NULL) == LINK_BROKEN)
        sleep_on(NULL, 0, now_ns() + PORT_STATE_LAG);
    if (error.status == STATUS_FAILED && !port_is_active(&s->port, &other))
        return other;
    return t->ended_early && error.status == STATUS_INTERRUPTED ? (struct error){0} : error;
}

static void hand_over_samples(const struct trial *t)
{
    const struct bank *bank = t->crew.workers->banks;

    for (int64_t i = 0; i < bank->sample_count; i++)
        t->hooks->on_sample(t->hooks->context, (double)bank->samples[i] * t->job.ns_per_tick);
}

static void clean_up(struct trial *t)
{
    data_cm_close(&t->data_cm);
    multicast_leave(&t->multicast);
    crew_free(&t->crew);
    if (t->job.queues.pd)
        ibv_dealloc_pd(t->job.queues.pd);
    if (t->seats) {
        seats_leave(t->seats, (size_t)t->job.point.threads);
        avoid_seats(t, 0);
    }
    for (size_t i = 0; i < COUNT_OF(t->steps); i++)
        buffer_free(&t->steps[i]);
    free(t->seats);
    free(t->interval);
}

static bool prepare(struct trial *t, const struct point *point)
{
    struct session *s = t->session;

    t->job.point = *point;
    t->job.layout = layout_of(point, &s->port.capabilities, s->side);
    t->job.layout.footprint += huge_page_excess(point);
    t->job.queues = (struct queue_spec){&s->port, &s->route, &t->job.point, &t->job.layout, NULL, &t->alarm};
    if (!(t->interval = calloc(1, sizeof *t->interval)))
        return out_of_memory(&t->error);
    outcome_clear(&t->interval->outcomes[s->side]);
    return take_seats(t);
}

/* Whatever happens, each end sends one outcome and waits for the other's, so the link is fit for the next
 * point. */
static void run_and_end(struct trial *t, bool prepared)
{
    bool finished = prepared && walk_steps(t);

    /* The server stays to answer for intervals until the client has ended. */
    if (finished && t->session->side == SIDE_SERVER)
        finished = trial_await_end(t, false);
    send_outcome(t);
    trial_await_end(t, true);
    t->result->error = verdict(t, finished);
    if (finished && t->hooks->on_sample)
        hand_over_samples(t);
}

void trial_result_clear(struct trial_result *result, const struct point *point)
{
    result->point = *point;
    result->error = (struct error){0};
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        outcome_clear(&result->outcomes[side]);
        result->endpoints[side] = (struct endpoint){0};
    }
}

void trial_run(struct session *s, const struct point *point, const struct error *objection,
               const struct trial_hooks *hooks, struct trial_result *result)
{
    const int waker = link_waker(s->link);
    struct trial t = {
        .session = s,
        .hooks = hooks,
        .result = result,
        .error = objection ? *objection : (struct error){0},
        .job = {.side = s->side,
                .gpu = s->gpu,
                .peer = s->peer_name,
                .timeout = s->timeout,
                .ns_per_tick = clock_ns_per_tick(),
                .waker = waker},
        .alarm = {.waker = waker},
        .port_changes = atomic_load(&s->port.device->port_changes),
        .next_cut = NEVER,
    };
    struct buffer plan = {0};

    trial_result_clear(result, point);
    /* The client takes its cores before the server hears of the point, in case they share a host. */
    const bool prepared = !objection && prepare(&t, point);
    if (prepared && s->side == SIDE_CLIENT) {
        plan_encode(&plan, point);
        link_send(s->link, MESSAGE_PLAN, &plan);
    }
    if (prepared || s->side == SIDE_SERVER)
        run_and_end(&t, prepared);
    else
        result->error = t.error;
    clean_up(&t);
}
