#include "cmd/mesh/step.h"

#include "cmd/mesh/barrier.h"
#include "results/io/row_wire.h"
#include "util/clock.h"
#include "util/wait.h"

#include <stdlib.h>

/* The path from this rank to one server. */
struct peer_path {
    uint32_t server;
    struct rank_addr addr;
    struct path path;
};

static bool peer_open(struct peer_path *peer, const struct mesh *mesh, struct error *error)
{
    const struct rank_port *own = &mesh->port;
    struct client *client = &peer->path.client;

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
    }
    free(step->peers);
    free(step->paths);
}

static void add_row(void *context, struct path *path, struct result *result)
{
    struct mesh_step *step = context;
    const struct file_names *files = &step->mesh->request->files;
    const struct peer_path *peer = step->peers;
    const bool wants_histogram =
        (files->histogram || files->prom) && result->row.kind != KIND_QP && result->row.kind != KIND_INTERVAL;

    while (&peer->path != path)
        peer++;

    struct path_row entry = {
        .server = peer->server, .row = result->row, .histogram = wants_histogram ? &result->histogram : NULL};

    entry.row.repeat = step->repeat;
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        entry.counters[side] = result->measured->sides[side].counters;
    row_wire_add(step->batch, &entry);
}

bool step_run(struct mesh_step *step, int64_t repeat, struct buffer *batch, struct error *error)
{
    const int64_t warmup_ends = now_ns() + max64(step->point->warmup, 0);
    struct path_group group = {.paths = step->paths,
                               .count = step->count,
                               .point = step->point,
                               .options.interval = max64(step->mesh->request->test->interval, 0),
                               .on_row = add_row,
                               .context = step};
    int64_t stop_at = NEVER;

    step->repeat = repeat;
    step->batch = batch;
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
        add_row(step, path, &path->result);
    }
    return all_ready;
}
