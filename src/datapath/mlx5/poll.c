/* --verbs direct: turns CQEs into work completions, and arms the CQ. */
#include "datapath/mlx5/poll.h"

#include "datapath/wc_errors.h"

#include <string.h>

enum { QPN_MASK = 0xffffff };

static enum ibv_wc_status status_of(const struct mlx5_err_cqe *cqe)
{
    static const enum ibv_wc_status statuses[UINT8_MAX + 1] = {
        [MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR] = IBV_WC_LOC_LEN_ERR,
        [MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR] = IBV_WC_LOC_QP_OP_ERR,
        [MLX5_CQE_SYNDROME_LOCAL_PROT_ERR] = IBV_WC_LOC_PROT_ERR,
        [MLX5_CQE_SYNDROME_WR_FLUSH_ERR] = IBV_WC_WR_FLUSH_ERR,
        [MLX5_CQE_SYNDROME_MW_BIND_ERR] = IBV_WC_MW_BIND_ERR,
        [MLX5_CQE_SYNDROME_BAD_RESP_ERR] = IBV_WC_BAD_RESP_ERR,
        [MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR] = IBV_WC_LOC_ACCESS_ERR,
        [MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR] = IBV_WC_REM_INV_REQ_ERR,
        [MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR] = IBV_WC_REM_ACCESS_ERR,
        [MLX5_CQE_SYNDROME_REMOTE_OP_ERR] = IBV_WC_REM_OP_ERR,
        [MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR] = IBV_WC_RETRY_EXC_ERR,
        [MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR] = IBV_WC_RNR_RETRY_EXC_ERR,
        [MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR] = IBV_WC_REM_ABORT_ERR,
    };
    const int opcode = cqe->op_own >> 4;
    const bool has_syndrome = opcode == MLX5_CQE_REQ_ERR || opcode == MLX5_CQE_RESP_ERR;

    if (!has_syndrome || statuses[cqe->syndrome] == IBV_WC_SUCCESS)
        return IBV_WC_GENERAL_ERR;
    return statuses[cqe->syndrome];
}

static void copy_scattered_payload(const struct mlx5_cqe64 *cqe, const struct recv_slot *recv)
{
    const void *payload = direct_scattered_payload(cqe);
    const int64_t bytes = min64(direct_byte_len(cqe), recv->sge.length);

    if (payload && bytes > 0)
        memcpy(pointer_in(recv->sge.addr), payload, (size_t)bytes);
}

static void read_cqe(const struct direct_cq *cq, enum cq_kind kind, const struct mlx5_cqe64 *cqe,
                     struct ibv_wc *wc)
{
    const int opcode = cqe->op_own >> 4;

    wc->qp_num = be32toh(cqe->sop_drop_qpn) & QPN_MASK;
    if (opcode > MLX5_CQE_RESP_SEND_IMM) {
        const struct mlx5_err_cqe *failure = (const struct mlx5_err_cqe *)cqe;

        wc->status = status_of(failure);
        wc->vendor_err = failure->vendor_err_synd;
        return;
    }
    wc->status = IBV_WC_SUCCESS;
    wc->wr_id = direct_wr_id(cq, cqe);
    if (kind == SEND_CQ)
        return;
    wc->byte_len = be32toh(cqe->byte_cnt);
    wc->imm_data = opcode == MLX5_CQE_RESP_SEND ? 0 : cqe->imm_inval_pkey;
    copy_scattered_payload(cqe, pointer_in(wc->wr_id));
}

int direct_poll_cq(struct direct_cq *cq, enum cq_kind kind, int most, struct ibv_wc *wc)
{
    int count = 0;

    while (count < most && is_written(op_own_at(cq->next), cq->owner)) {
        const uint8_t *entry = cq->next;

        direct_consume(cq, entry + cq->entry_bytes);
        read_cqe(cq, kind, cqe_at(entry), &wc[count]);
        count++;
    }
    return count;
}

void direct_poll_failed(struct cq_group *group, enum cq_kind kind)
{
    struct ibv_wc wc = {0};

    direct_poll_cq(&group->direct_cqs[kind], kind, 1, &wc);
    if (kind == SEND_CQ)
        completion_failed(group, &wc);
    else
        receive_failed(group, &wc);
}

/* The request says which event it waits for, and how far the CQ has been read. */
void direct_arm_cq(struct direct_cq *cq)
{
    enum { ARMING_RECORD = 1, EVENT_SHIFT = 28, EVENT_MASK = 3, CONSUMER_MASK = 0xffffff };
    const uint32_t request =
        (cq->events & EVENT_MASK) << EVENT_SHIFT | MLX5_CQ_DB_REQ_NOT | (cq->consumed & CONSUMER_MASK);

    *(volatile __be32 *)&cq->record[ARMING_RECORD] = htobe32(request);
    /* The card reads the record when it sees the doorbell, which is write-combining and could pass it. */
    register_barrier();
    *(volatile __be64 *)(cq->uar + MLX5_CQ_DOORBELL) = htobe64((uint64_t)request << 32 | cq->cqn);
    /* Sends the doorbell out of the write-combining buffer before the thread sleeps. */
    register_barrier();
}
