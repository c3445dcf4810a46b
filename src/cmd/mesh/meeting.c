#include "cmd/mesh/meeting.h"

#include "util/clock.h"
#include "util/wait.h"

static bool collect_from(struct mesh *mesh, uint32_t rank, int64_t deadline, struct buffer *parcel,
                         struct error *error)
{
    if (courier_receive(&mesh->courier, rank, deadline, parcel, error))
        return ledger_take(mesh->ledger, rank, buffer_bytes(parcel), error);
    error->symptom = error->status == STATUS_INTERRUPTED;
    if (!error->symptom)
        error_prefix(error, "%s ", roster_name(&mesh->roster, rank).text);
    return false;
}

static bool collect(struct mesh *mesh, const struct buffer *own, int64_t deadline, struct error *error)
{
    struct buffer parcel = {0};
    struct error latest;
    size_t missing = 0;

    *error = (struct error){0};
    if (!own->failed || out_of_memory(error))
        ledger_take(mesh->ledger, 0, buffer_bytes(own), error);
    for (uint32_t rank = 1; rank < mesh->job.ranks; rank++)
        if (!collect_from(mesh, rank, deadline, &parcel, &latest)) {
            error_merge(error, &latest);
            missing += !latest.symptom;
        }
    buffer_free(&parcel);
    if (missing > 1)
        text_append(error->text, sizeof error->text, " (and %zu more)", missing - 1);
    return error->status == STATUS_OK &&
           (mesh->ledger->files.error.status == STATUS_OK || fail(error, "no more can be written"));
}

bool mesh_meet(struct mesh *mesh, const struct buffer *parcel, int64_t due, struct error *error)
{
    const int64_t deadline = max64(now_ns(), due) + job_patience(&mesh->job);

    return (mesh->job.rank ? courier_send(&mesh->courier, parcel, deadline, error)
                           : collect(mesh, parcel, deadline, error)) &&
           (!stop_requested() || interrupted(error)) &&
           job_barrier(&mesh->job, false, mesh->job.rank ? due : 0, error);
}
