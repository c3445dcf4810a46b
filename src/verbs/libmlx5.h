/* The calls of libmlx5 that --verbs direct, DC and Data Direct need. They are looked up at run time, so the
 * library is optional.
 */
#ifndef VERBS_LIBMLX5_H
#define VERBS_LIBMLX5_H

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

#endif
