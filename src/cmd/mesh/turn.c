#include "cmd/mesh/turn.h"

#include "cmd/mesh/meeting.h"
#include "cmd/mesh/parcel.h"

#include "sweep/repeats.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"

#include <stdlib.h>

struct call {
    struct mesh_turn *turn;
    uint32_t server;
    struct door door;
    struct path path;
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
        fail(&call->path.fault, "rank %u: %s", turn->mesh->job.rank, own->fault.text);
    else if (*call->door.fault)
        fail(&call->path.fault, "rank %u: %s", call->server, call->door.fault);
    call->path.client = (struct client){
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
    turn->calls = calloc(count + 1, sizeof *turn->calls);
    turn->paths = calloc(count + 1, sizeof(struct path *));
    if (!turn->calls || !turn->paths)
        return out_of_memory(error);
    while (turn->count < count) {
        struct call *call = &turn->calls[turn->count];

        call->turn = turn;
        turn->paths[turn->count] = &call->path;
        call->server = servers[turn->count++];
        if (!call_open(call, error))
            return false;
    }
    return true;
}

void turn_close(struct mesh_turn *turn)
{
    for (uint32_t i = 0; i < turn->count; i++) {
        client_close(&turn->calls[i].path.client);
        summary_close(&turn->calls[i].summary);
    }
    free(turn->calls);
    free(turn->paths);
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
    struct entry entry = {.server = call->server, .is_run = true, .row = call->path.result.row};

    entry.row.repeat = repeat;
    summary_add(&call->summary, &entry.row, &call->path.result.histogram,
                (struct row_position){UNSET, UNSET});
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        counters_add(&call->counters[side], &call->path.measured.sides[side].counters);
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

    struct path_group group = {.paths = turn->paths, .count = turn->count, .point = turn->point};

    paths_prepare(&group);

    const bool together = mesh_meet(turn->mesh, &(struct buffer){0}, warm_by, error);
    /* A count may take any time on a slow path, and the others would give that rank up. */
    const int64_t stop_at = turn->point->iters == UNSET ? NEVER : now_ns() + turn->mesh->job.timeout_ns / 2;

    turn->due = now_ns() + point_planned_time(turn->point);
    paths_start(&group, together ? stop_at : 0);
    paths_finish(&group);
    for (uint32_t i = 0; i < turn->count; i++) {
        struct path *path = turn->paths[i];

        if (together && path->measured.ended_early && row_has_traffic(&path->result.row))
            row_add_note(&path->result.row, "ended before --iters was reached, at half of --barrier-timeout");
        pack(&turn->calls[i], repeat, parcel);
    }
    return together;
}
