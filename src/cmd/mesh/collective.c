/* Gates each transfer of a rank's paths on what its server has received, and times whole collectives. */
#include "cmd/mesh/collective.h"

#include "cmd/mesh/schedule.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"
#include "worker/workers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The ranks start a little apart, so the first collective only brings them into step, and is not counted. */
enum { LEAD_IN = 1, DEFAULT_COLLECTIVES = 20 };

const char *const collective_names[] = {"allreduce", "allgather", "alltoall", NULL};

/* The path on which a rank receives every so many steps. The server's threads write it. */
struct incoming {
    struct transfer_gate gate;
    atomic_int_least64_t serial, messages_each; /* set as its run connects */
    atomic_int_least64_t messages;
    atomic_uint_least64_t latest_at; /* in ticks */
    atomic_bool has_ended;
};

struct outgoing {
    struct transfer_gate gate;
    struct collective *collective;
    const struct path *path;
    struct phrase name; /* by which the server knows it: the run's serial and the path's place */
};

struct collective {
    struct observer server_observer, client_observer;
    struct incoming incoming[MAX_ALL_TO_ALL];
    struct outgoing outgoing[MAX_ALL_TO_ALL];

    /* Of the run at hand. Step s goes out on path s % paths, and comes in on the path of the same number. */
    struct collective_run run;
    int64_t paths, steps_each, asked_transfer;
    int64_t timeout;
    atomic_int_least64_t opened, sent; /* steps */
    atomic_bool is_broken;

    /* In ticks. The steps follow one another, so only one thread at a time writes these. */
    uint64_t sent_at, began_at, waited;
    struct histogram times;
};

static bool is_given(const struct test_sweep *test, const struct setting *setting)
{
    const struct axis *axis = sweep_axis(&test->sweep, setting);

    return axis->count && !axis->preset;
}

bool collective_check(const struct test_sweep *test, struct error *error)
{
    const struct setting *const barred[] = {
        SETTING_OF(duration), SETTING_OF(rate),          SETTING_OF(gap),        SETTING_OF(mix),
        SETTING_OF(reverse),  SETTING_OF(bidirectional), SETTING_OF(background), SETTING_OF(per_qp)};
    const struct axis *ops = sweep_axis(&test->sweep, SETTING_OF(op));

    if (test->kind != TEST_BW)
        return fail(error, "--collective gives both time and bandwidth; leave out 'lat'");
    if (!is_given(test, SETTING_OF(transfer)))
        return fail(error, "--collective needs --transfer, the size as nccl-tests gives it, such as 1M..1G");
    for (size_t i = 0; i < COUNT_OF(barred); i++)
        if (is_given(test, barred[i]))
            return fail(error,
                        "--%s does not apply to --collective, which runs --iters collectives back to back",
                        barred[i]->name);
    if (test->interval != UNSET)
        return fail(error, "--interval does not apply to --collective");
    for (size_t i = 0; i < ops->count && !ops->preset; i++)
        if (ops->values[i] != OP_WRITE_IMM && ops->values[i] != OP_SEND && ops->values[i] != OP_SEND_IMM)
            return fail(
                error,
                "in a collective a rank must see its data arrive; use --op write-imm, send or send-imm");
    return true;
}

void collective_fill_defaults(struct point *point)
{
    if (point->op == UNSET || point->op == OP_WRITE)
        point->op = OP_WRITE_IMM;
    point->iters = or_default(point->iters, DEFAULT_COLLECTIVES);
    point->duration = UNSET;
}

static void count_arrivals(void *context, int64_t messages)
{
    struct incoming *incoming = context;

    atomic_store(&incoming->latest_at, clock_ticks());
    atomic_fetch_add(&incoming->messages, messages);
}

static struct incoming *incoming_of(struct collective *collective, const struct session *session,
                                    int64_t *serial)
{
    char *rest;

    *serial = strtoll(session->peer_caps.test_args, &rest, 10);

    const int64_t place = strtoll(rest, NULL, 10);
    return *serial > 0 && place >= 0 && place < MAX_ALL_TO_ALL ? &collective->incoming[place] : NULL;
}

/* This may come before the rank has had its own order for the run. */
static void on_server_connected(void *context, const struct connected_info *connected)
{
    int64_t serial;
    struct incoming *incoming = incoming_of(context, connected->session, &serial);

    if (!incoming)
        return;
    atomic_store(&incoming->messages, 0);
    atomic_store(&incoming->has_ended, false);
    atomic_store(&incoming->messages_each, point_transfer_messages(connected->point));
    atomic_store(&incoming->serial, serial);
    workers_set_gate(connected->workers, &incoming->gate);
}

static void on_point_served(void *context, const struct session *session, const struct point_result *point)
{
    int64_t serial;
    struct incoming *incoming = incoming_of(context, session, &serial);

    (void)point;
    if (incoming && atomic_load(&incoming->serial) == serial)
        atomic_store(&incoming->has_ended, true);
}

static enum gate_state state_of_data(const struct collective *collective, int64_t step)
{
    const struct incoming *incoming = &collective->incoming[step % collective->paths];
    const bool has_ended =
        atomic_load(&incoming->has_ended); /* first, since it may end after its last message */

    if (atomic_load(&incoming->serial) != collective->run.serial)
        return GATE_BROKEN;
    if (atomic_load(&incoming->messages) >=
        (step / collective->paths + 1) * atomic_load(&incoming->messages_each))
        return GATE_OPEN;
    return has_ended ? GATE_BROKEN : GATE_CLOSED;
}

/* The step before is over on this rank. If that ends a collective, it is one sample. */
static void open_step(struct collective *collective, int64_t step, uint64_t now)
{
    if (step > LEAD_IN * collective->steps_each) {
        collective->waited += now - min_ticks(now, collective->sent_at);
        if (step % collective->steps_each == 0)
            histogram_record(&collective->times, now - collective->began_at);
    }
    if (step % collective->steps_each == 0)
        collective->began_at = now;
}

static enum gate_state may_start(void *context, int64_t transfer)
{
    const struct outgoing *outgoing = context;
    struct collective *collective = outgoing->collective;
    const int64_t step = transfer * collective->paths + (outgoing - collective->outgoing);
    int64_t not_opened = step;

    if (atomic_load(&collective->is_broken))
        return GATE_BROKEN;
    if (atomic_load(&collective->sent) < step)
        return GATE_CLOSED;

    const enum gate_state state = step ? state_of_data(collective, step - 1) : GATE_OPEN;
    if (state == GATE_OPEN && atomic_compare_exchange_strong(&collective->opened, &not_opened, step + 1))
        open_step(collective, step, clock_ticks());
    return state;
}

static void note_sent(void *context, bool is_whole)
{
    struct collective *collective = ((const struct outgoing *)context)->collective;

    if (!is_whole) {
        atomic_store(&collective->is_broken, true);
        return;
    }
    collective->sent_at = clock_ticks();
    atomic_fetch_add(&collective->sent, 1);
}

static void on_client_connected(void *context, const struct connected_info *connected)
{
    const struct collective *collective = context;

    for (const struct outgoing *own = collective->outgoing; own < collective->outgoing + collective->paths;
         own++)
        if (&own->path->client.session == connected->session)
            workers_set_gate(connected->workers, &own->gate);
}

struct collective *collective_open(struct error *error)
{
    struct collective *collective = calloc(1, sizeof *collective);

    if (!collective) {
        out_of_memory(error);
        return NULL;
    }
    collective->server_observer = (struct observer){
        .context = collective, .on_connected = on_server_connected, .on_point_served = on_point_served};
    collective->client_observer =
        (struct observer){.context = collective, .on_connected = on_client_connected};
    for (size_t i = 0; i < MAX_ALL_TO_ALL; i++) {
        collective->incoming[i].gate =
            (struct transfer_gate){.context = &collective->incoming[i], .on_arrivals = count_arrivals};
        collective->outgoing[i].gate = (struct transfer_gate){
            .context = &collective->outgoing[i], .may_start = may_start, .on_sent = note_sent};
        collective->outgoing[i].collective = collective;
    }
    return collective;
}

void collective_close(struct collective *collective)
{
    free(collective);
}

const struct observer *collective_server_observer(struct collective *collective)
{
    return &collective->server_observer;
}

bool collective_prepare(struct collective *collective, struct collective_run run, struct path_group *group,
                        struct point *point, struct error *error)
{
    collective->run = run;
    collective->paths = run.kind == COLLECTIVE_ALLTOALL ? run.ranks - 1 : 1;
    collective->steps_each = (run.kind == COLLECTIVE_ALLREDUCE ? 2 : 1) * (run.ranks - 1);
    if (run.ranks < 2 || group->count > MAX_ALL_TO_ALL || (int64_t)group->count > collective->paths ||
        point->transfer < 1 || point->iters < 1)
        return protocol_error(error, "an order holds an impossible collective");
    /* A peer had a fault, and no path was ordered for it. */
    atomic_store(&collective->is_broken, (int64_t)group->count < collective->paths);
    collective->paths = (int64_t)group->count;
    collective->asked_transfer = point->transfer;
    collective->timeout = group->paths[0]->client.to.timeout;
    collective->waited = 0;
    atomic_store(&collective->opened, 0);
    atomic_store(&collective->sent, 0);
    histogram_clear(&collective->times, clock_ns_per_tick());
    for (size_t i = 0; i < group->count; i++) {
        collective->outgoing[i].path = group->paths[i];
        collective->outgoing[i].name = phrase("%" PRId64 " %zu", run.serial, i);
        group->paths[i]->client.test_args = collective->outgoing[i].name.text;
    }
    group->options.observer = &collective->client_observer;
    point->transfer = round_up(point->transfer, run.ranks) / run.ranks;
    point->iters = (LEAD_IN + min64(point->iters, INT32_MAX)) * collective->steps_each / collective->paths;
    return true;
}

void collective_start(struct collective *collective)
{
    for (int64_t i = 0; i < collective->paths; i++)
        if (!collective->outgoing[i].path->measured.was_ready)
            atomic_store(&collective->is_broken, true);
}

/* The rank that sends the last step may be behind, but its own run has a deadline. */
static bool await_last_step(struct collective *collective, int64_t steps)
{
    const struct incoming *last = &collective->incoming[(steps - 1) % collective->paths];

    if (atomic_load(&collective->sent) < steps)
        return false;
    while (state_of_data(collective, steps - 1) == GATE_CLOSED && !stop_requested())
        sleep_on_one(-1, 0, now_ns() + MILLISECOND);
    if (state_of_data(collective, steps - 1) != GATE_OPEN)
        return false;
    open_step(collective, steps, max_ticks(collective->sent_at, atomic_load(&last->latest_at)));
    return true;
}

/* nccl-tests' bus bandwidth comes to the bytes that one rank sends in a collective, over its mean time. */
static void rewrite_result(const struct collective *collective, struct result *result, double waiting)
{
    struct row *row = &result->row;
    const struct latency time = histogram_summary(&collective->times);
    const int64_t step_bytes = row->point.transfer;
    const int64_t messages =
        time.samples * collective->steps_each / collective->paths * point_transfer_messages(&row->point);

    result->histogram = collective->times;
    row->latency = time;
    if (row->verified != UNSET)
        row->verified = max64(messages - max64(row->unverified, 0), 0);
    row_set_traffic(row, messages, llround(time.mean * (double)time.samples));
    row->forward_gbit_per_s = isnan(row->forward_gbit_per_s) ? NAN : row->gbit_per_s;
    row->bus_gbit_per_s = 8 * (double)step_bytes * (double)collective->steps_each / time.mean;
    row->point.transfer = step_bytes * collective->run.ranks;
    row->point.iters = time.samples;
    /* The other notes explain a stream's rate, and know nothing of the waits. */
    text_copy(row->notes, sizeof row->notes, row->warnings);
    if (row_is_lossy(row))
        row_add_note(row, "its ports lose packets: %lld retransmissions",
                     (long long)row->counters.retransmits);
    row_add_note(row, "the rank waited for data for %s%% of the time", show_figure(100 * waiting).text);
    if (row->point.transfer != collective->asked_transfer)
        row_add_note(row, "--transfer is rounded up to whole messages for each rank, %s",
                     show_size(row->point.transfer).text);
}

/* A path's own figures would be those of steps, and of a part of the run. */
static void void_result(const struct collective *collective, struct path *path, int64_t collectives)
{
    struct row *row = &path->result.row;

    if (row_has_traffic(row)) {
        struct error *error = &path->measured.error;

        if (stop_requested())
            interrupted(error);
        else if (path->measured.ended_early)
            fail(error, "the collectives outlast half of --barrier-timeout; raise that, or lower --iters");
        else
            fail(error, "the collective has broken off, since another path on this rail failed");
        path->measured.ended_early = false;
        result_start(&path->result, path->result.session, &path->measured, KIND_POINT);
    }
    row->point.transfer = collective->asked_transfer;
    row->point.iters = collectives;
}

double collective_finish(struct collective *collective, const struct path_group *group)
{
    const int64_t steps = group->point->iters * collective->paths;
    const bool is_whole = await_last_step(collective, steps);
    const double waiting = is_whole ? (double)collective->waited / (double)collective->times.sum : NAN;

    for (size_t i = 0; i < group->count; i++)
        if (is_whole && group->paths[i]->result.row.status == STATUS_OK)
            rewrite_result(collective, &group->paths[i]->result, waiting);
        else
            void_result(collective, group->paths[i], steps / collective->steps_each - LEAD_IN);
    return waiting;
}
