#include "config/in_force.h"

#include "config/layout.h"
#include "config/settings.h"

static int64_t recv_batch_in_force(const struct point *p, const struct capabilities ends[2])
{
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        const struct layout layout = layout_of(p, &ends[side], side);

        if (layout.receives)
            return layout.repost_batch;
    }
    return UNSET;
}

void point_fill_in_force(struct point *p, const struct capabilities ends[2], struct path_values path)
{
    const struct layout layout = layout_of(p, &ends[SIDE_CLIENT], SIDE_CLIENT);

    p->recv_batch = recv_batch_in_force(p, ends);
    p->poll_batch = layout.poll_batch;
    p->relaxed_ordering = layout.relaxed_ordering;
    p->odp = VALUE_OR_DEFAULT(p, odp);
    p->multicast = VALUE_OR_DEFAULT(p, multicast);
    p->keep_samples = VALUE_OR_DEFAULT(p, keep_samples);
    p->per_qp = VALUE_OR_DEFAULT(p, per_qp);
    p->data_direct = VALUE_OR_DEFAULT(p, data_direct);
    p->access = VALUE_OR_DEFAULT(p, access);
    p->shared_buffer = VALUE_OR_DEFAULT(p, shared_buffer);
    p->sges = VALUE_OR_DEFAULT(p, sges);
    p->comp_vector = is_on(p->events) ? VALUE_OR_DEFAULT(p, comp_vector) : UNSET;
    p->retry_count = p->qp_timeout != UNSET ? VALUE_OR_DEFAULT(p, retry_count) : UNSET;
    p->burst = point_is_paced(p) ? VALUE_OR_DEFAULT(p, burst) : UNSET;
    p->pkey_index = path.pkey_index != UNSET ? or_default(p->pkey_index, path.pkey_index) : UNSET;
    p->hop_limit = path.hop_limit != UNSET ? or_default(p->hop_limit, path.hop_limit) : UNSET;
}
