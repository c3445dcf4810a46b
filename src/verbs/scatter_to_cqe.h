#ifndef VERBS_SCATTER_TO_CQE_H
#define VERBS_SCATTER_TO_CQE_H

#include "util/base.h"

#include <infiniband/verbs.h>

/*
 * mlx5 delivers a small payload inside its completion, and the CPU copies it out: a crash, for GPU memory.
 * Its provider reads a variable as it creates each QP, so that is switched for just those QPs.
 */

/* Before any thread starts. */
void scatter_to_cqe_init(void);

struct ibv_qp *create_qp_for(bool gpu_memory, struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);

#endif
