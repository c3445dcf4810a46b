#include "cmd/mesh/barrier.h"

#include "util/clock.h"
#include "util/wait.h"

static bool collect_from(struct mesh *mesh, uint32_t rank, int64_t deadline, struct buffer *batch,
                         struct error *error)
{
    if (gather_receive(&mesh->gather, rank, deadline, batch, error))
        return collector_add_batch(mesh->collector, rank, buffer_bytes(batch), error);
    error->symptom = error->status == STATUS_INTERRUPTED;
    if (!error->symptom)
        error_prefix(error, "%s ", rank_name(&mesh->ranks, rank).text);
    return false;
}

static bool collect(struct mesh *mesh, const struct buffer *own, int64_t deadline, struct error *error)
{
    struct buffer batch = {0};
    struct error latest;
    size_t missing = 0;

    *error = (struct error){0};
    if (own->failed)
        out_of_memory(error);
    else
        collector_add_batch(mesh->collector, 0, buffer_bytes(own), error);
    for (uint32_t rank = 1; rank < mesh->job.ranks; rank++) {
        if (collect_from(mesh, rank, deadline, &batch, &latest))
            continue;
        error_merge(error, &latest);
        missing += !latest.symptom;
    }
    buffer_free(&batch);
    if (missing > 1)
        text_append(error->text, sizeof error->text, " (and %zu more)", missing - 1);
    if (error->status != STATUS_OK)
        return false;
    if (!recorder_can_write(&mesh->collector->recorder))
        return fail(error, "no more rows can be written");
    return true;
}

bool mesh_barrier(struct mesh *mesh, const struct buffer *batch, int64_t due, struct error *error)
{
    const int64_t deadline = max64(now_ns(), due) + job_wait_ns(&mesh->job);
    bool ok;

    if (mesh->job.rank == 0) {
        ok = collect(mesh, batch, deadline, error);
        due = 0; /* every rank has finished its run */
    } else {
        ok = gather_send(&mesh->gather, batch, deadline, error);
    }
    if (!ok)
        return false;
    if (stop_requested())
        return interrupted(error);
    return job_barrier(&mesh->job, false, due, error);
}
