#include "cmd/mesh/turn.h"

#include "cmd/mesh/meeting.h"
#include "cmd/mesh/parcel.h"
#include "sweep/background.h"
#include "sweep/repeats.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"

#include <stdlib.h>

struct call {
    struct mesh_turn *turn;
    uint32_t server;
    struct door door;
    struct client client;
    struct error fault; /* why it cannot be made */

    pthread_t thread;
    bool has_thread, is_ready, was_cut_short;
    struct point_result measured;
    struct result result;
    struct summary summary;
    struct counters counters[2];
};

static int64_t repeats_of(const struct call *call)
{
    return call->turn->mesh->request->test->repeat;
}

static bool call_open(struct call *call, struct error *error)
{
    const struct mesh_turn *turn = call->turn;
    const struct station *own = &turn->mesh->station;

    if (!summary_open(&call->summary, (size_t)repeats_of(call), error) ||
        !door_of(&turn->mesh->job, call->server, &call->door, error))
        return false;
    if (own->fault.status != STATUS_OK)
        fail(&call->fault, "rank %u: %s", turn->mesh->job.rank, own->fault.text);
    else if (*call->door.fault)
        fail(&call->fault, "rank %u: %s", call->server, call->door.fault);
    call->client = (struct client){
        .to = {.host = call->door.address,
               .port = (uint16_t)call->door.port,
               .source = own->address,
               .device = own->device,
               .timeout = own->timeout},
        .places = {station_place(own), {"", "", "", UNSET, false}},
    };
    call->counters[SIDE_CLIENT] = call->counters[SIDE_SERVER] = counters_unknown();
    return true;
}

bool turn_open(struct mesh_turn *turn, const uint32_t *servers, uint32_t count, struct error *error)
{
    if (count && !(turn->calls = calloc(count, sizeof *turn->calls)))
        return out_of_memory(error);
    while (turn->count < count) {
        struct call *call = &turn->calls[turn->count];

        call->turn = turn;
        call->server = servers[turn->count++];
        if (!call_open(call, error))
            return false;
    }
    return true;
}

void turn_close(struct mesh_turn *turn)
{
    for (uint32_t i = 0; i < turn->count; i++) {
        client_close(&turn->calls[i].client);
        summary_close(&turn->calls[i].summary);
    }
    free(turn->calls);
}

static void get_ready(struct call *call)
{
    if (!call->is_ready)
        latch_arrive(&call->turn->ready);
    call->is_ready = true;
}

static void await_start(void *context)
{
    struct call *call = context;

    get_ready(call);
    latch_wait(&call->turn->start);
}

static bool may_go_on(void *context)
{
    struct call *call = context;

    call->was_cut_short = call->is_ready && now_ns() > call->turn->ends_by;
    return !call->was_cut_short && !atomic_load(&call->turn->is_called_off);
}

static void give_up(struct call *call)
{
    point_result_clear(&call->measured, call->turn->point);
    call->measured.error = call->fault;
    result_make(&call->result, NULL, &call->measured, KIND_POINT);
    get_ready(call);
}

static void *measure(void *context)
{
    struct call *call = context;

    measure_point(&call->client, call->turn->point,
                  &(struct point_hooks){.context = call, .ready = await_start, .tick = may_go_on},
                  &call->measured, &call->result);
    if (call->was_cut_short && row_has_traffic(&call->result.row))
        row_add_note(&call->result.row, "ended before --iters was reached, at half of --barrier-timeout");
    if (call->client.gone)
        call->fault = call->measured.error;
    get_ready(call);
    return NULL;
}

static void pack_summary(struct call *call, struct entry *entry, struct buffer *parcel)
{
    const struct file_names *files = &call->turn->mesh->request->files;
    struct buffer buckets = {0};

    if (repeats_of(call) > 1) {
        parcel_add(parcel, entry);
        summary_finish(&call->summary);
        entry->row = call->summary.row;
        entry->is_run = false;
    }
    if (files->histogram || files->prom)
        buckets_encode(&buckets, &call->summary.histogram);
    entry->is_summary = true;
    entry->buckets = buffer_bytes(&buckets);
    parcel_add(parcel, entry);
    parcel->failed |= buckets.failed;
    buffer_free(&buckets);
}

static void pack(struct call *call, int64_t repeat, struct buffer *parcel)
{
    struct entry entry = {.server = call->server, .is_run = true, .row = call->result.row};

    entry.row.repeat = repeat;
    summary_add(&call->summary, &entry.row, &call->result.histogram, (struct row_position){UNSET, UNSET});
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        counters_add(&call->counters[side], &call->measured.sides[side].counters);
        entry.counters[side] = call->counters[side];
    }
    if (repeat < repeats_of(call))
        parcel_add(parcel, &entry);
    else
        pack_summary(call, &entry, parcel);
}

bool turn_run(struct mesh_turn *turn, int64_t repeat, struct buffer *parcel, struct error *error)
{
    const int64_t warm_by = now_ns() + max64(turn->point->warmup, 0);

    turn->ready = (struct latch)LATCH_FOR(turn->count);
    turn->start = (struct latch)LATCH_FOR(1);
    for (uint32_t i = 0; i < turn->count; i++) {
        struct call *call = &turn->calls[i];

        call->is_ready = call->was_cut_short = false;
        call->has_thread =
            call->fault.status == STATUS_OK && thread_start(&call->thread, measure, call, &call->fault);
        if (!call->has_thread)
            give_up(call);
    }
    latch_wait(&turn->ready);
    const bool together = mesh_meet(turn->mesh, &(struct buffer){0}, warm_by, error);
    turn->due = now_ns() + point_planned_time(turn->point);
    /* A count may take any time on a slow path, and the others would give that rank up. */
    turn->ends_by = turn->point->iters == UNSET ? NEVER : now_ns() + turn->mesh->job.timeout_ns / 2;
    atomic_store(&turn->is_called_off, !together);
    latch_arrive(&turn->start);
    for (uint32_t i = 0; i < turn->count; i++) {
        if (turn->calls[i].has_thread)
            pthread_join(turn->calls[i].thread, NULL);
        pack(&turn->calls[i], repeat, parcel);
    }
    return together;
}
