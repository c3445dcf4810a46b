/* The sizes of mlx5's send WQEs. The defaults for inline data follow from them on every device. */
#ifndef DATAPATH_MLX5_WQE_SIZE_H
#define DATAPATH_MLX5_WQE_SIZE_H

#include "config/point.h"

enum {
    WQE_SEGMENT = 16, /* a WQE's size is counted in these */
    WQE_BLOCK = 64,   /* and it takes whole ones of these in the send queue */
    WQE_ADDRESS_VECTOR = 48,
    INLINE_HEADER_BYTES = 4, /* before an inline payload */
    LARGEST_BLUEFLAME = 256, /* the largest WQE that goes to the card with its doorbell */
};

static inline int64_t wqe_blocks(int64_t bytes)
{
    return (bytes + WQE_BLOCK - 1) / WQE_BLOCK;
}

/* The control segment, and the segment that names the peer where the QP does not. */
static inline int64_t wqe_transport_bytes(const struct point *p)
{
    if (transport_of(p)->needs_ah)
        return WQE_SEGMENT + WQE_ADDRESS_VECTOR;
    return p->transport == TRANSPORT_XRC ? 2 * WQE_SEGMENT : WQE_SEGMENT;
}

/* All that comes before the data. */
static inline int64_t wqe_header_bytes(const struct point *p)
{
    int64_t bytes = wqe_transport_bytes(p);

    if (!op_is_send(p->op))
        bytes += WQE_SEGMENT;
    if (op_is_atomic(p->op))
        bytes += WQE_SEGMENT;
    return bytes;
}

static inline int64_t wqe_bytes(const struct point *p, bool inlined)
{
    if (!p->size)
        return wqe_header_bytes(p);
    if (inlined)
        return wqe_header_bytes(p) + round_up(INLINE_HEADER_BYTES + p->size, WQE_SEGMENT);
    return wqe_header_bytes(p) + WQE_SEGMENT * max64(p->sges, 1);
}

/*
 * max_qp_wr counts a device's smallest WQEs, and a send queue reserves space for the largest that it may get.
 * A connected QP of classic verbs must have space to bind a memory window, and one of extended verbs for a
 * remote address.
 */
static inline int64_t wqe_reserved_blocks(const struct point *p, int64_t data_bytes)
{
    enum { DATAGRAM_HEADER = 64, BIND_HEADER = 192, RDMA_HEADER = 32 };

    if (point_is_datagram(p))
        return wqe_blocks(DATAGRAM_HEADER + data_bytes);
    return wqe_blocks((p->verbs == VERBS_CLASSIC ? BIND_HEADER : RDMA_HEADER) + data_bytes);
}

#endif
