/* The calls of libmlx5, which are looked up at run time, and its scatter-to-CQE switch. */
#ifndef VERBS_LIBMLX5_H
#define VERBS_LIBMLX5_H

#include "util/base.h"
#include "util/error.h"

#include <infiniband/mlx5dv.h>

/* True if libmlx5 is the provider of this device. */
bool libmlx5_drives(struct ibv_device *device);

/* mlx5dv_init_obj. The objects must be of a device that libmlx5 drives. */
bool libmlx5_init_obj(struct mlx5dv_obj *objects, uint64_t types, struct error *error);

/* Both ends use this one. The server's limits guard its DCTs, as they guard its other QPs. */
#define DC_KEY UINT64_C(0x72646d61)

/* A DCI or a DCT, like ibv_create_qp_ex. */
struct ibv_qp *libmlx5_create_dc(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
                                 enum mlx5dv_dc_type type);
struct mlx5dv_qp_ex *libmlx5_qp_ex(struct ibv_qp_ex *qp);

/* Like ibv_reg_dmabuf_mr. It fails with ENOSYS where another provider, or a libmlx5 before 54, drives the
 * device. */
struct ibv_mr *libmlx5_register_data_direct(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                            int fd, int access);

/* Turns mlx5's scatter-to-CQE off while a QP for GPU memory is created. */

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
