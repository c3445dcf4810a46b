#include "datapath/workload_loops.h"

/* clang-format off */
#define MODE(interface, ...) ((struct post_mode){.verbs = (interface), __VA_ARGS__})
#define CYCLING(op, is_inline) MODE(VERBS_EXTENDED, .cycles = true, .opcode = IBV_WR_##op, .inlined = (is_inline))
#define MIXING(interface, is_one_block, is_cycling) \
    MODE(interface, .mixed = true, .varied = true, .one_block = (is_one_block), .cycles = (is_cycling))

#define DEFINE_STREAM_LOOPS(name, mode) \
    DEFINE_BW_LOOPS(name, mode) \
    DEFINE_RD_ATOMIC_LOOPS(name, mode) \
    static loop_function *const name[LOOP_COUNT] = {BW_LOOPS(name), RD_ATOMIC_LOOPS(name)};
#define DEFINE_CYCLING_LOOPS(name, op) \
    DEFINE_BW_LOOPS(name, CYCLING(op, false)) \
    DEFINE_BW_LOOPS(name##_inline, CYCLING(op, true)) \
    static loop_function *const name[2][LOOP_COUNT] = {{BW_LOOPS(name)}, {BW_LOOPS(name##_inline)}};
#define DEFINE_MIX_LOOPS(name, interface, is_one_block) \
    DEFINE_LOOP(name##_fixed, LOOP_BW_ALL_SIGNALLED, MIXING(interface, is_one_block, false)) \
    DEFINE_LOOP(name##_cycling, LOOP_BW_ALL_SIGNALLED, MIXING(interface, is_one_block, true))

DEFINE_STREAM_LOOPS(gathering, MODE(VERBS_EXTENDED, .varied = true))
DEFINE_STREAM_LOOPS(routed, MODE(VERBS_EXTENDED, .varied = true, .routed = true))
DEFINE_STREAM_LOOPS(routed_inline, MODE(VERBS_EXTENDED, .varied = true, .routed = true, .inlined = true))
DEFINE_STREAM_LOOPS(cycling_classic, MODE(VERBS_CLASSIC, .cycles = true))
DEFINE_STREAM_LOOPS(cycling_direct, MODE(VERBS_DIRECT, .cycles = true))
DEFINE_STREAM_LOOPS(cycling_direct_one_block, MODE(VERBS_DIRECT, .cycles = true, .one_block = true))
DEFINE_STREAM_LOOPS(cycling_direct_inline, MODE(VERBS_DIRECT, .cycles = true, .inlined = true))
DEFINE_STREAM_LOOPS(cycling_read, CYCLING(RDMA_READ, false))
DEFINE_CYCLING_LOOPS(cycling_send, SEND)
DEFINE_CYCLING_LOOPS(cycling_send_imm, SEND_WITH_IMM)
DEFINE_CYCLING_LOOPS(cycling_write, RDMA_WRITE)
DEFINE_CYCLING_LOOPS(cycling_write_imm, RDMA_WRITE_WITH_IMM)
DEFINE_MIX_LOOPS(mix_classic, VERBS_CLASSIC, false)
DEFINE_MIX_LOOPS(mix_extended, VERBS_EXTENDED, false)
DEFINE_MIX_LOOPS(mix_direct, VERBS_DIRECT, false)
DEFINE_MIX_LOOPS(mix_direct_one_block, VERBS_DIRECT, true)
/* clang-format on */

/* Classic verbs and the direct path take the SGEs and an XRC SRQ from the WR or the WQE, so their plain loops
 * serve for those. */
bool has_workload_loop(const struct cq_group *group)
{
    const struct point *p = group->point;

    return p->op == OP_MIX || group->layout->has_address_table ||
           ((p->sges > 1 || point_is_routed(p)) && p->verbs == VERBS_EXTENDED);
}

static bool posts_one_block(const struct cq_group *group)
{
    return group->point->verbs == VERBS_DIRECT && group->qp_ctxs->direct_sq.blueflame_blocks == 1;
}

static loop_function *mix_loop(const struct cq_group *group)
{
    static loop_function *const by_verbs[][2] = {
        [VERBS_CLASSIC] = {mix_classic_fixed, mix_classic_cycling},
        [VERBS_EXTENDED] = {mix_extended_fixed, mix_extended_cycling},
        [VERBS_DIRECT] = {mix_direct_fixed, mix_direct_cycling},
    };
    const bool cycles = group->layout->has_address_table;

    if (posts_one_block(group))
        return cycles ? mix_direct_one_block_cycling : mix_direct_one_block_fixed;
    return by_verbs[group->point->verbs][cycles];
}

static loop_function *const *cycling_loops(const struct cq_group *group)
{
    static loop_function *const(*const by_op[])[LOOP_COUNT] = {
        [OP_SEND] = cycling_send,           [OP_SEND_IMM] = cycling_send_imm, [OP_WRITE] = cycling_write,
        [OP_WRITE_IMM] = cycling_write_imm, [OP_READ] = &cycling_read,
    };
    const struct point *p = group->point;

    if (p->verbs == VERBS_CLASSIC)
        return cycling_classic;
    if (p->verbs == VERBS_EXTENDED)
        return by_op[p->op][group->layout->inlined];
    if (group->layout->inlined)
        return cycling_direct_inline;
    return posts_one_block(group) ? cycling_direct_one_block : cycling_direct;
}

loop_function *workload_loop(const struct cq_group *group, enum loop_kind kind)
{
    if (group->point->op == OP_MIX)
        return mix_loop(group);
    if (point_is_routed(group->point))
        return group->layout->inlined ? routed_inline[kind] : routed[kind];
    if (!group->layout->has_address_table)
        return gathering[kind];
    /* With an address table, the loop that signals everything is compiled for single WRs. */
    if (kind == LOOP_BW_ALL_SIGNALLED && group->point->batch > 1)
        kind = LOOP_BW;
    return cycling_loops(group)[kind];
}
