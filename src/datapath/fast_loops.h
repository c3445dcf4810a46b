/* Chooses the loops that a CQ group runs. */
#ifndef DATAPATH_FAST_LOOPS_H
#define DATAPATH_FAST_LOOPS_H

#include "datapath/qp_ctx.h"

/* Sets send_loop and receive_loop: loops compiled for the operation where possible, else the slow path. */
void loops_choose(struct cq_group *group);

/* Also takes the completions of fences and closing writes. */
loop_function slow_path_stream_loop;

#endif
