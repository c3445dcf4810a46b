#include "datapath/wr.h"

#include "datapath/verify.h"

static void set_operation(const struct bank *bank, const struct lane *lane, struct request *request,
                          struct ibv_ah *ah)
{
    static const enum ibv_wr_opcode opcodes[] = {
        [OP_SEND] = IBV_WR_SEND,
        [OP_SEND_IMM] = IBV_WR_SEND_WITH_IMM,
        [OP_WRITE] = IBV_WR_RDMA_WRITE,
        [OP_WRITE_IMM] = IBV_WR_RDMA_WRITE_WITH_IMM,
        [OP_READ] = IBV_WR_RDMA_READ,
        [OP_FETCH_ADD] = IBV_WR_ATOMIC_FETCH_AND_ADD,
        [OP_CMP_SWAP] = IBV_WR_ATOMIC_CMP_AND_SWP,
    };
    const struct point *p = bank->point;
    struct ibv_send_wr *wr = &request->wr;

    request->sge = (struct ibv_sge){.length = (uint32_t)p->size, .lkey = region_lkey(&bank->memory->local)};
    /* Some devices read a length of 0 as 2 GiB, so an empty message has no entry at all. */
    *wr = (struct ibv_send_wr){
        .wr_id = (uintptr_t)request,
        .sg_list = &request->sge,
        .num_sge = p->size > 0,
        .opcode = opcodes[p->op],
        .send_flags = bank->layout->inlined ? IBV_SEND_INLINE : 0,
    };
    if (p->transport == TRANSPORT_UD) {
        wr->wr.ud.ah = ah;
        wr->wr.ud.remote_qpn = lane->peer.qpn;
        wr->wr.ud.remote_qkey = RDMA_UDP_QKEY;
    } else if (op_is_atomic(p->op)) {
        wr->wr.atomic.rkey = lane->peer.target_key;
        wr->wr.atomic.compare_add = p->op == OP_FETCH_ADD;
    } else {
        wr->wr.rdma.rkey = lane->peer.target_key;
    }
}

/* Returns the read, which now ends the pair. */
static struct ibv_send_wr *follow_with_read(struct request *write, struct request *read)
{
    *read = *write;
    read->wr.sg_list = &read->sge;
    read->wr.opcode = IBV_WR_RDMA_READ;
    read->wr.send_flags = 0;
    return write->wr.next = &read->wr;
}

static void set_grouping(const struct bank *bank, struct lane *lane, int64_t index)
{
    const int64_t batch = bank->point->batch, every = bank->point->signal_every;
    const int64_t first = index - index % batch, end = first + batch;
    struct request *request = &lane->ring[index];
    struct ibv_send_wr *last =
        lane->read_backs ? follow_with_read(request, &lane->read_backs[index]) : &request->wr;

    request->lane = lane;
    request->bell = &lane->ring[first];
    request->next_bell = &lane->ring[end % bank->layout->ring];
    request->stamped = end % every == 0;
    request->frees = (int32_t)(index + 1 < end ? 0 : max64(every / batch, 1));
    last->next = index + 1 < end ? &request[1].wr : NULL;
    if ((index + 1) % every == 0)
        last->send_flags |= IBV_SEND_SIGNALED;
}

void requests_build(const struct bank *bank, struct lane *lane, struct ibv_ah *ah)
{
    const struct layout *layout = bank->layout;

    for (int64_t index = 0; index < layout->ring; index++) {
        struct request *request = &lane->ring[index];
        const int64_t slot = index % layout->slots, last_byte = slot * layout->stride + bank->point->size - 1;

        set_operation(bank, lane, request, ah);
        set_grouping(bank, lane, index);
        request_aim(bank, lane, request, slot);
        if (layout->watches) {
            request->mark = lane->source + last_byte;
            request->watch = lane->target + last_byte;
        }
    }
    lane->next = lane->oldest = lane->ring;
}
