/* One end's measuring threads for one point, as the session thread controls them. */
#ifndef WORKER_WORKERS_H
#define WORKER_WORKERS_H

#include "stats/side_stats.h"
#include "util/buffer.h"
#include "worker/thread.h"

/* Only the session thread uses this. Of the `count` workers, the first `running` have a thread to join. */
struct workers {
    struct worker_control control;
    struct transfer_sync own_transfers; /* unless it joins those of other rails */
    const struct worker_config *config;
    struct worker *threads;
    size_t count, running;
    struct snapshot *previous_intervals; /* for each worker */
    struct histogram *taken;             /* for each class, the samples that intervals have already shown */
};

/* Starts the threads in PHASE_BUILD. Call workers_free() even after a failure. */
bool workers_start(struct workers *workers, const struct worker_config *config,
                   const struct cpu_slot *cpu_slots, struct error *error);

/* Spreads each --transfer over this rail and the others that join. All must do so before any measures. */
void workers_join_transfers(struct workers *workers, struct transfer_sync *sync);

/* Call it before the warm-up. The gate must outlive the threads. */
void workers_set_gate(const struct workers *workers, const struct transfer_gate *gate);

void workers_set_phase(struct workers *workers, enum phase phase);
bool workers_have_done(const struct workers *workers, enum phase phase);
bool workers_check_errors(const struct workers *workers, struct error *error);

/* Waits for the threads to end. Their QPs stay until workers_free(). */
void workers_stop(struct workers *workers);
void workers_free(struct workers *workers);

struct qp_ctx *workers_qp_ctx(const struct workers *workers, size_t index);
size_t workers_qp_count(const struct workers *workers);

/* One for each QP, since libmlx5 draws the UDP source port, and so the path, once for each AH. */
bool workers_create_ahs(struct workers *workers, struct ibv_ah_attr *attr, struct error *error);

/* Each pair encodes a list for the peer, and decodes the peer's list. */
void workers_list_qp_infos(const struct workers *workers, struct buffer *list);
bool workers_take_qp_infos(struct workers *workers, struct bytes list);
void workers_list_sent(const struct workers *workers, struct buffer *list);
bool workers_take_sent(struct workers *workers, struct bytes list);

/* Asks the threads to end an interval. Taking it returns false until all of them have done so. */
void workers_ask_interval(struct workers *workers);
bool workers_take_interval(struct workers *workers, struct side_stats *stats);

/* A number that changes as long as messages arrive. It may be read while the threads run. */
int64_t workers_arrivals(const struct workers *workers);

/* From the first post to the last completion, once the threads have done PHASE_MEASURE. */
int64_t workers_window(const struct workers *workers);

/* After workers_stop. */
void workers_total(const struct workers *workers, struct side_stats *stats);
void workers_add_samples(const struct workers *workers, size_t class_index, struct histogram *into);

#endif
