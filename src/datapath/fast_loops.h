#ifndef DATAPATH_FAST_LOOPS_H
#define DATAPATH_FAST_LOOPS_H

#include "datapath/qp_ctx.h"

/* Picks the bank's loops: ones stamped out for its operation where it can, else the general ones. */
void loops_choose(struct cq_group *group);

/* Also takes the completions of fences and closing writes. */
loop_function slow_path_stream_loop;

#endif
