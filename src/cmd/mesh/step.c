#include "cmd/mesh/step.h"

#include "cmd/mesh/barrier.h"
#include "cmd/mesh/row_batch.h"
#include "results/repeats.h"
#include "results/thresholds.h"
#include "util/clock.h"
#include "util/wait.h"

#include <stdlib.h>

/* The path from this rank to one server. */
struct peer_path {
    uint32_t server;
    struct rank_addr addr;
    struct path path;
    struct summary summary;
    struct counters counters[2]; /* by side, over all repeats */
};

static bool peer_open(struct peer_path *peer, const struct mesh *mesh, struct error *error)
{
    const struct rank_port *own = &mesh->port;
    struct client *client = &peer->path.client;

    if (!summary_open(&peer->summary, (size_t)mesh->request->test->repeat, error))
        return false;
    if (!rank_addr_get(&mesh->job, peer->server, &peer->addr, error))
        return false;
    if (own->fault.status != STATUS_OK)
        fail(&peer->path.fault, "rank %u: %s", mesh->job.rank, own->fault.text);
    else if (*peer->addr.fault)
        fail(&peer->path.fault, "rank %u: %s", peer->server, peer->addr.fault);
    client->to = (struct destination){.host = peer->addr.address,
                                      .port = (uint16_t)peer->addr.port,
                                      .tcp = own->tcp,
                                      .source = own->address,
                                      .device = own->device,
                                      .timeout = own->timeout};
    client->places[SIDE_CLIENT] = rank_port_placement(own);
    client->places[SIDE_SERVER] = (struct placement){.device = "", .cpus = "", .gpu = "", .gid_index = UNSET};
    peer->counters[SIDE_CLIENT] = counters_unknown();
    peer->counters[SIDE_SERVER] = counters_unknown();
    return true;
}

bool step_open(struct mesh_step *step, const uint32_t *servers, uint32_t count, struct error *error)
{
    step->peers = calloc(count + 1, sizeof *step->peers);
    step->paths = calloc(count + 1, sizeof(struct path *));
    if (!step->peers || !step->paths)
        return out_of_memory(error);
    for (uint32_t i = 0; i < count; i++) {
        struct peer_path *peer = &step->peers[i];

        peer->server = servers[i];
        step->paths[i] = &peer->path;
        step->count++;
        if (!peer_open(peer, step->mesh, error))
            return false;
    }
    return true;
}

void step_close(struct mesh_step *step)
{
    for (uint32_t i = 0; i < step->count; i++) {
        client_close(&step->peers[i].path.client);
        summary_close(&step->peers[i].summary);
    }
    free(step->peers);
    free(step->paths);
}

static void add_last_repeat(const struct mesh_request *request, struct peer_path *peer,
                            struct path_row *entry, struct buffer *batch)
{
    struct buffer buckets = {0};

    if (request->test->repeat > 1) {
        row_batch_add(batch, entry);
        summary_finish(&peer->summary);
        thresholds_judge_summary(request->test, &peer->summary);
        entry->row = peer->summary.row;
        entry->is_run = false;
    }
    if (request->files.histogram || request->files.prom)
        buckets_encode(&buckets, &peer->summary.histogram);
    entry->is_summary = true;
    entry->buckets = buffer_bytes(&buckets);
    row_batch_add(batch, entry);
    batch->failed |= buckets.failed;
    buffer_free(&buckets);
}

static void add_repeat(const struct mesh_request *request, struct peer_path *peer, int64_t repeat,
                       struct buffer *batch)
{
    struct path_row entry = {.server = peer->server, .is_run = true, .row = peer->path.result.row};

    entry.row.repeat = repeat;
    thresholds_judge_row(request->test, &entry.row);
    summary_add(&peer->summary, &entry.row, &peer->path.result.histogram);
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        counters_add(&peer->counters[side], &peer->path.measured.sides[side].counters);
        entry.counters[side] = peer->counters[side];
    }
    if (repeat < request->test->repeat)
        row_batch_add(batch, &entry);
    else
        add_last_repeat(request, peer, &entry, batch);
}

bool step_run(struct mesh_step *step, int64_t repeat, struct buffer *batch, struct error *error)
{
    const int64_t warmup_ends = now_ns() + max64(step->point->warmup, 0);
    struct path_group group = {.paths = step->paths, .count = step->count, .point = step->point};
    int64_t stop_at = NEVER;

    paths_prepare(&group);
    const bool all_ready = mesh_barrier(step->mesh, &(struct buffer){0}, warmup_ends, error);

    /* --iters can take any time on a slow path, and the next barrier would time out. */
    if (step->point->iters != UNSET)
        stop_at = now_ns() + step->mesh->job.timeout_ns / 2;
    step->due = now_ns() + point_planned_time(step->point);
    paths_start(&group, all_ready ? stop_at : 0);
    paths_finish(&group);
    for (uint32_t i = 0; i < step->count; i++) {
        struct path *path = step->paths[i];

        if (all_ready && path->measured.ended_early && row_has_traffic(&path->result.row))
            row_add_note(&path->result.row, "ended before --iters was reached, at half of --barrier-timeout");
        add_repeat(step->mesh->request, &step->peers[i], repeat, batch);
    }
    return all_ready;
}
