#ifndef DATAPATH_VERIFY_H
#define DATAPATH_VERIFY_H

#include "datapath/qp_ctx.h"

/* Where each message lies and what it holds. A wrong payload fails the bank. */

void request_aim(const struct bank *bank, const struct lane *lane, struct request *request, int64_t slot);
void payload_prepare(struct bank *bank, struct lane *lane, struct request *request, uint64_t sequence);

/* Gives verified reads something to read. */
void payload_prepare_target(struct bank *bank, const struct lane *lane);

/* Checks what reads, atomics and read-backs brought, up to and including this message. */
void payload_check_fetched(struct bank *bank, struct lane *lane, uint64_t sequence);

/* Both check a message that has arrived, and return its sequence number. */
uint64_t payload_accept(struct bank *bank, struct lane *lane, const struct receive *receive,
                        const struct ibv_wc *wc);
uint64_t payload_accept_watched(struct bank *bank, struct lane *lane, const struct request *request);

/* How many requests lie between the oldest and the one that an answer belongs to. */
uint64_t payload_skipped(const struct bank *bank, uint64_t answer, uint64_t oldest);

/* Nothing tells of a plain UC write's arrival, so the last one is marked, in the first slot, and looked for.
 */
void payload_mark_closing(struct bank *bank, const struct lane *lane);
bool payload_has_closing(struct bank *bank, const struct lane *lane);
void payload_check_written(struct bank *bank, const struct lane *lane);

#endif
