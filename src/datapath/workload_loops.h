/* The fast loops for mixes, for several SGEs, for XRC and DC, and for working sets that are longer than a
 * ring of WRs. */
#ifndef DATAPATH_WORKLOAD_LOOPS_H
#define DATAPATH_WORKLOAD_LOOPS_H

#include "datapath/loop_steps.h"

bool has_workload_loop(const struct cq_group *group);

/* The kind is one of those that post a stream. */
loop_function *workload_loop(const struct cq_group *group, enum loop_kind kind);

#endif
