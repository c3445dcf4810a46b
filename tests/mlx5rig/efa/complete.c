/* Writing EFA's completions. */
#include "efa.h"

#include <stddef.h>

/* The card cannot see how far a CQ has been read, so it overwrites a full one. The phase lands last. */
void efa_complete(const struct qp *qp, struct efa_cqe cqe)
{
    enum { FLAGS = offsetof(struct efa_cqe, status) + 1 };
    struct cq *cq = &host->objects[cqe.is_send ? qp->send_cq : qp->recv_cq].cq;
    const uint32_t ring = qp->number % EFA_SUB_CQS, count = cq->efa_produced[ring]++;
    const uint64_t at =
        (uintptr_t)cq->efa.base + ((uint64_t)ring * cq->entries + count % cq->entries) * cq->entry_bytes;
    const uint8_t *bytes = (const uint8_t *)&cqe;

    cqe.qpn = (uint16_t)qp->number;
    cqe.phase = count / cq->entries % 2 == 0;
    poke(node_of(cq), at + FLAGS + 1, bytes + FLAGS + 1, cq->entry_bytes - FLAGS - 1);
    poke(node_of(cq), at, bytes, FLAGS + 1);
    node_of(cq)->tally.cqes++;
    node_of(cq)->tally.errors += cqe.status != EFA_OK;
}
