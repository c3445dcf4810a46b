/* Turns mlx5's scatter-to-CQE off while a QP for GPU memory is created. */
#ifndef VERBS_SCATTER_TO_CQE_H
#define VERBS_SCATTER_TO_CQE_H

#include "util/base.h"

/*
 * mlx5 delivers a small payload inside its CQE, and the CPU copies it to the buffer. That copy crashes if the
 * buffer is GPU memory. The provider reads MLX5_SCATTER_TO_CQE each time that it creates a QP.
 */

/* Call it before any thread starts. */
void scatter_to_cqe_init(void);

/* Call them around ibv_create_qp. Neither changes errno. */
void scatter_to_cqe_lock(bool allowed);
void scatter_to_cqe_unlock(void);

#endif
