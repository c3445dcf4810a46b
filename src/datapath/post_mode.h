/* The constants that a loop is compiled for. */
#ifndef DATAPATH_POST_MODE_H
#define DATAPATH_POST_MODE_H

#include "datapath/qp_ctx.h"

/*
 * Posting and polling are written once for all interfaces. A fast loop passes a constant mode, so every test
 * of it is compiled away. On the slow path, each WR says for itself what it is.
 */
struct post_mode {
    enum verbs verbs;
    bool slow_path;
    enum ibv_wr_opcode opcode; /* this and the next two are for ibv_wr_* */
    bool inlined, datagram;
    bool routed;       /* see point_is_routed */
    bool one_block;    /* direct: every batch is one WQE of one block, and BlueFlame takes it */
    bool unbatched;    /* every batch is one WR */
    bool polls_memory; /* write round trips: the last byte of the payload changes with each message */
    bool varied;       /* as on the slow path, each WR says what it is */
    bool mixed;        /* each completion counts for its class */
    bool cycles;       /* each WR takes the next addresses of its QP's table */
};

static inline struct post_mode slow_path_mode(const struct cq_group *group)
{
    return (struct post_mode){
        .verbs = (enum verbs)group->point->verbs,
        .slow_path = true,
        .datagram = point_is_datagram(group->point),
        .routed = point_is_routed(group->point),
    };
}

/* For the credits and fences of iWARP, whose WRs are in no slot and name no destination. */
static inline struct post_mode control_mode(const struct cq_group *group)
{
    return (struct post_mode){.verbs = (enum verbs)group->point->verbs, .slow_path = true};
}

#endif
