/* The loops that post and poll: what each is compiled for, and the choice among them. */
#ifndef DATAPATH_LOOPS_H
#define DATAPATH_LOOPS_H

#include "datapath/qp_ctx.h"

/*
 * Posting and polling are written once. Each row of loops.def passes a constant mode, so every test of it is
 * compiled away. A member that is 0 assumes nothing, except for the last four.
 */
struct loop_mode {
    enum verbs verbs;
    bool general; /* does all that the fast loops leave out, on any interface; see general.h */

    /* ibv_wr_* takes the operation and the kind of data as calls. */
    bool any_wr; /* each WR says what it is, and its QP where it goes */
    enum ibv_wr_opcode opcode;
    bool inlined;

    bool unbatched;     /* every batch is one WR */
    bool all_signalled; /* every batch has one CQE */
    uint32_t blocks;    /* direct: every batch is one WQE of this many blocks, and BlueFlame takes it */
    bool depth1;        /* one read or atomic is in flight, on one QP */
    bool polls_memory;  /* write round trips: the last byte of the payload changes with each message */
    bool mixed;         /* each WR has the opcode of its class, and its completion counts for that class */
    bool paced;         /* each WR is posted when it is due */
    bool commands;      /* the round trips are storage commands */
    bool cycles;        /* each WR takes the next addresses of its QP's table */
};

static inline struct loop_mode general_mode(const struct cq_group *group)
{
    return (struct loop_mode){.verbs = (enum verbs)group->point->verbs, .general = true, .any_wr = true};
}

/* Sets fill, send_loop and receive_loop. */
void loops_choose(struct cq_group *group);

/* Takes the completions of fences and closing writes, which a fast loop cannot. */
loop_function control_wr_loop;

#endif
