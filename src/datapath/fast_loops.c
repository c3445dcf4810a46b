/* The loops of plain points, and the choice among all loops. */
#include "datapath/fast_loops.h"

#include "datapath/loop_steps.h"
#include "datapath/workload_loops.h"

#define DEFINE_PINGPONG_LOOPS(name, mode) \
    DEFINE_LOOP(name##_ping, LOOP_PING, mode) DEFINE_LOOP(name##_pong, LOOP_PONG, mode)
#define DEFINE_POLL_MEM_LOOPS(name, mode)                       \
    DEFINE_LOOP(name##_poll_mem_ping, LOOP_POLL_MEM_PING, mode) \
    DEFINE_LOOP(name##_poll_mem_pong, LOOP_POLL_MEM_PONG, mode)

#define PINGPONG_LOOPS(name) [LOOP_PING] = name##_ping, [LOOP_PONG] = name##_pong
#define POLL_MEM_LOOPS(name) \
    [LOOP_POLL_MEM_PING] = name##_poll_mem_ping, [LOOP_POLL_MEM_PONG] = name##_poll_mem_pong

/* clang-format off */
/* Every way of posting through ibv_wr_*: a name, the operation, inline, datagram, and its kind of round trip. */
#define FOR_EACH_WR_VARIANT(VARIANT) \
    VARIANT(send, OP_SEND, SEND, false, false, PINGPONG_LOOPS) \
    VARIANT(send_inline, OP_SEND, SEND, true, false, PINGPONG_LOOPS) \
    VARIANT(send_ud, OP_SEND, SEND, false, true, UD_LOOPS) \
    VARIANT(send_ud_inline, OP_SEND, SEND, true, true, UD_LOOPS) \
    VARIANT(send_imm, OP_SEND_IMM, SEND_WITH_IMM, false, false, PINGPONG_LOOPS) \
    VARIANT(send_imm_inline, OP_SEND_IMM, SEND_WITH_IMM, true, false, PINGPONG_LOOPS) \
    VARIANT(send_imm_ud, OP_SEND_IMM, SEND_WITH_IMM, false, true, UD_LOOPS) \
    VARIANT(send_imm_ud_inline, OP_SEND_IMM, SEND_WITH_IMM, true, true, UD_LOOPS) \
    VARIANT(write, OP_WRITE, RDMA_WRITE, false, false, POLL_MEM_LOOPS) \
    VARIANT(write_inline, OP_WRITE, RDMA_WRITE, true, false, POLL_MEM_LOOPS) \
    VARIANT(write_imm, OP_WRITE_IMM, RDMA_WRITE_WITH_IMM, false, false, PINGPONG_LOOPS) \
    VARIANT(write_imm_inline, OP_WRITE_IMM, RDMA_WRITE_WITH_IMM, true, false, PINGPONG_LOOPS) \
    VARIANT(read, OP_READ, RDMA_READ, false, false, RD_ATOMIC_LOOPS) \
    VARIANT(fetch_add, OP_FETCH_ADD, ATOMIC_FETCH_AND_ADD, false, false, RD_ATOMIC_LOOPS) \
    VARIANT(cmp_swap, OP_CMP_SWAP, ATOMIC_CMP_AND_SWP, false, false, RD_ATOMIC_LOOPS)

/* A round trip that can be lost takes the slow path. */
#define DEFINE_UD_LOOPS(name, mode)
#define UD_LOOPS(name) [LOOP_PING] = NULL

#define DEFINE_VARIANT(name, op, opcode, inlined, datagram, ROUND_TRIPS) \
    DEFINE_BW_LOOPS(name, EXTENDED(opcode, inlined, datagram)) \
    DEFINE_##ROUND_TRIPS(name, EXTENDED(opcode, inlined, datagram))
#define LIST_VARIANT(name, op, opcode, inlined, datagram, ROUND_TRIPS) \
    [op][inlined][datagram] = {BW_LOOPS(name), ROUND_TRIPS(name), [LOOP_RECV] = extended_recv},

DEFINE_LOOP(extended_recv, LOOP_RECV, EXTENDED(SEND, false, false))
FOR_EACH_WR_VARIANT(DEFINE_VARIANT)
static loop_function *const extended_loops[OP_CMP_SWAP + 1][2][2][LOOP_COUNT] = {FOR_EACH_WR_VARIANT(LIST_VARIANT)};

/* Classic verbs and the direct path learn the operation from the WR, so one set of loops serves for all. */
#define DEFINE_ALL_LOOPS(name, mode) \
    DEFINE_LOOP(name##_recv, LOOP_RECV, mode) \
    DEFINE_BW_LOOPS(name, mode) \
    DEFINE_RD_ATOMIC_LOOPS(name, mode) \
    DEFINE_PINGPONG_LOOPS(name, mode) \
    DEFINE_POLL_MEM_LOOPS(name, mode) \
    static loop_function *const name##_loops[LOOP_COUNT] = { \
        BW_LOOPS(name), RD_ATOMIC_LOOPS(name), PINGPONG_LOOPS(name), POLL_MEM_LOOPS(name), [LOOP_RECV] = name##_recv};

DEFINE_ALL_LOOPS(classic, CLASSIC)
DEFINE_ALL_LOOPS(direct, DIRECT(false))
DEFINE_ALL_LOOPS(direct_one_block, DIRECT(true))

DEFINE_LOOP(slow_path_recv, LOOP_RECV, slow_path_mode(group))
DEFINE_PINGPONG_LOOPS(slow_path, slow_path_mode(group))
DEFINE_POLL_MEM_LOOPS(slow_path, slow_path_mode(group))
static loop_function *const slow_path_loops[LOOP_COUNT] = {
    slow_path_stream_loop, slow_path_stream_loop, slow_path_stream_loop, slow_path_stream_loop,
    PINGPONG_LOOPS(slow_path), POLL_MEM_LOOPS(slow_path), [LOOP_RECV] = slow_path_recv};
/* clang-format on */

bool slow_path_stream_loop(struct cq_group *group)
{
    return loop(group, LOOP_BW, slow_path_mode(group));
}

static bool needs_slow_path(const struct point *p, const struct layout *layout, enum loop_kind kind)
{
    if (!clock_counts_cycles() || is_on(p->verify) || layout->credited)
        return true;
    if (kind == LOOP_RECV)
        return p->recv_delay > 0 || p->op == OP_MIX;
    if (layout->addr_per_post && !layout->has_address_table)
        return true;
    if (point_is_routed(p) && (point_is_pingpong(p) || p->op == OP_MIX))
        return true;
    if (p->sges > 1 && (point_is_pingpong(p) || point_is_datagram(p)))
        return true;
    if (layout->initiates && (point_is_paced(p) || p->gap > 0 || is_on(p->keep_samples)))
        return true;
    if (!point_is_pingpong(p))
        return false;
    return !point_is_reliable(p) || is_on(p->srq) || p->recv_delay > 0 || reposts_first(p);
}

static loop_function *loop_for(const struct cq_group *group, enum loop_kind kind)
{
    const struct point *p = group->point;

    if (needs_slow_path(p, group->layout, kind))
        return slow_path_loops[kind];
    if (kind != LOOP_RECV && has_workload_loop(group))
        return workload_loop(group, kind);
    if (p->verbs == VERBS_CLASSIC)
        return classic_loops[kind];
    if (p->verbs == VERBS_DIRECT && group->qp_ctxs->direct_sq.blueflame_blocks == 1)
        return direct_one_block_loops[kind];
    if (p->verbs == VERBS_DIRECT)
        return direct_loops[kind];
    return extended_loops[p->op][group->layout->inlined][point_is_datagram(p)][kind];
}

static enum loop_kind bw_loop_kind(const struct cq_group *group)
{
    if (op_is_rd_atomic(group->point->op) && group->qp_count == 1 && group->layout->ring == 1)
        return LOOP_DEPTH1;
    if (group->point->batch == group->point->signal_every)
        return LOOP_BW_ALL_SIGNALLED;
    return group->point->batch == 1 ? LOOP_BW_UNBATCHED : LOOP_BW;
}

void loops_choose(struct cq_group *group)
{
    const struct point *p = group->point;
    const struct layout *layout = group->layout;

    group->wrs_are_fixed = !needs_slow_path(p, layout, LOOP_BW);
    if (point_is_pingpong(p)) {
        if (layout->initiates)
            group->send_loop = loop_for(group, layout->polls_memory ? LOOP_POLL_MEM_PING : LOOP_PING);
        else
            group->receive_loop = loop_for(group, layout->polls_memory ? LOOP_POLL_MEM_PONG : LOOP_PONG);
        return;
    }
    if (layout->initiates || layout->credited)
        group->send_loop = loop_for(group, bw_loop_kind(group));
    if (layout->receives)
        group->receive_loop = loop_for(group, LOOP_RECV);
}
