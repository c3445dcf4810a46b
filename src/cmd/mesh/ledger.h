#ifndef CMD_MESH_LEDGER_H
#define CMD_MESH_LEDGER_H

#include "cmd/mesh/mesh.h"
#include "cmd/mesh/outliers.h"
#include "cmd/mesh/roster.h"
#include "cmd/mesh/schedule.h"
#include "sweep/exit_status.h"

/* A path's part in an incast. */
struct share {
    uint32_t rank;
    double msg_per_s, gbit_per_s, p99;
    struct counters counters;
};

/* Rank 0's books. Rows go straight to the files, and only a figure of each path is kept. */
struct ledger {
    const struct mesh_request *request;
    const struct roster *roster;
    struct files files;
    struct exit_status exit_status;
    struct message_counts notes;
    FILE *out;

    /* Of the point in hand. */
    struct schedule schedule;
    struct point point;
    int64_t point_number;
    struct link_layer_map map;
    size_t statuses[STATUS_FAILED + 1];
    struct row sample; /* the first with figures */
    double total_msg_per_s, total_gbit_per_s, shortest, longest;
    struct share *shares;
    size_t share_count;
    struct counters at_receiver;
    struct histogram all, one;
};

/* What is refused here is wrong usage. NULL on failure. */
struct ledger *ledger_open(const struct mesh_request *request, const struct roster *roster,
                           struct error *error);

/* Tells the notes and failures, and gives the job's exit status. */
enum exit_code ledger_close(struct ledger *ledger);

bool ledger_begin_point(struct ledger *ledger, const struct schedule *schedule, const struct point *point,
                        struct error *error);
bool ledger_take(struct ledger *ledger, uint32_t rank, struct bytes entries, struct error *error);

/* Also for a point that was cut short. */
bool ledger_end_point(struct ledger *ledger, struct error *error);

static inline bool ledger_counts_bits(const struct ledger *ledger)
{
    return ledger->sample.point.size >= KIB;
}

#endif
