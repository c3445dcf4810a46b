/*
 * What came to libibverbs after rdma-core 28, the oldest release that is supported. Include this header
 * wherever one of these is used, and add to it whatever else is newer than 28.
 *
 * The functions are weak: each is NULL where the library lacks it, so test it before a call. A binary that is
 * built against 28 therefore still uses them on a host with a newer library.
 */
#ifndef VERBS_COMPAT_H
#define VERBS_COMPAT_H

#include "config.h"

#include <infiniband/verbs.h>
#include <sys/types.h>

#ifdef LACKS_IBV_GID_ENTRY
enum { IBV_GID_TYPE_IB, IBV_GID_TYPE_ROCE_V1, IBV_GID_TYPE_ROCE_V2 };

struct ibv_gid_entry {
    union ibv_gid gid;
    uint32_t gid_index, port_num, gid_type, ndev_ifindex;
};
#endif

/* NOLINTBEGIN(readability-redundant-declaration,bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* rdma-core 32. ibv_query_gid_table is an inline function around it. */
__attribute__((weak)) ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
                                                   size_t max_entries, uint32_t flags, size_t entry_size);

/* rdma-core 34 */
__attribute__((weak)) struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
                                                       uint64_t iova, int fd, int access);

/* rdma-core 36 */
__attribute__((weak)) int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op,
                                                     uint32_t flags);

/* NOLINTEND(readability-redundant-declaration,bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* True if the device promises that the last byte of an RDMA write lands last. */
static inline bool qp_writes_in_order(struct ibv_qp *qp)
{
    return ibv_query_qp_data_in_order && ibv_query_qp_data_in_order(qp, IBV_WR_RDMA_WRITE, 0);
}

#endif
