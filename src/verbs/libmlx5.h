/* The calls of libmlx5 that --verbs direct needs. They are looked up at run time, so the library is optional.
 */
#ifndef VERBS_LIBMLX5_H
#define VERBS_LIBMLX5_H

#include "util/error.h"

#include <infiniband/mlx5dv.h>

/* True if libmlx5 is the provider of this device. */
bool libmlx5_drives(struct ibv_device *device);

/* mlx5dv_init_obj. The objects must be of a device that libmlx5 drives. */
bool libmlx5_init_obj(struct mlx5dv_obj *objects, uint64_t types, struct error *error);

#endif
