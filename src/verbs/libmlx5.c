/* Looks up the calls of libmlx5 in the provider that libibverbs has loaded. */
#include "verbs/libmlx5.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static __typeof__(mlx5dv_is_supported) *is_supported;
static __typeof__(mlx5dv_init_obj) *init_obj;
static __typeof__(mlx5dv_create_qp) *create_qp;
static __typeof__(mlx5dv_qp_ex_from_ibv_qp_ex) *qp_ex_from;
static struct ibv_mr *(*reg_dmabuf_mr)(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                       int fd, int access, int mlx5_access);

/* libibverbs has loaded the provider of every device that it lists, so nothing is loaded here. */
static void look_up(void)
{
    void *library = dlopen("libmlx5.so.1", RTLD_NOW | RTLD_NOLOAD);

    if (!library)
        return;
    is_supported = dlsym(library, "mlx5dv_is_supported");
    init_obj = dlsym(library, "mlx5dv_init_obj");
    create_qp = dlsym(library, "mlx5dv_create_qp");
    qp_ex_from = dlsym(library, "mlx5dv_qp_ex_from_ibv_qp_ex");
    reg_dmabuf_mr = dlsym(library, "mlx5dv_reg_dmabuf_mr");
}

bool libmlx5_drives(struct ibv_device *device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, look_up);
    return is_supported && init_obj && create_qp && qp_ex_from && is_supported(device);
}

bool libmlx5_init_obj(struct mlx5dv_obj *objects, uint64_t types, struct error *error)
{
    const int cause = abs(init_obj(objects, types));

    if (cause)
        return unsupported(error, "libmlx5 does not give access to its queues: %s; use --verbs extended",
                           strerror(cause));
    return true;
}

struct ibv_qp *libmlx5_create_dc(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
                                 enum mlx5dv_dc_type type)
{
    struct mlx5dv_qp_init_attr dc = {.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC, .dc_init_attr.dc_type = type};

    if (type == MLX5DV_DCTYPE_DCT)
        dc.dc_init_attr.dct_access_key = DC_KEY;
    return create_qp(context, attr, &dc);
}

struct mlx5dv_qp_ex *libmlx5_qp_ex(struct ibv_qp_ex *qp)
{
    return qp_ex_from(qp);
}

struct ibv_mr *libmlx5_register_data_direct(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                            int fd, int access)
{
    enum { ACCESS_DATA_DIRECT = 1 };

    if (libmlx5_drives(pd->context->device) && reg_dmabuf_mr)
        return reg_dmabuf_mr(pd, offset, length, iova, fd, access, ACCESS_DATA_DIRECT);
    errno = ENOSYS;
    return NULL;
}

/* Changed in place, since setenv is not safe beside other threads. */
static char variable[] = "MLX5_SCATTER_TO_CQE=1";
static char *const value = &variable[sizeof variable - 2];
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

void scatter_to_cqe_init(void)
{
    const char *given = getenv("MLX5_SCATTER_TO_CQE");

    if (!given || strcmp(given, "0") != 0)
        putenv(variable);
}

void scatter_to_cqe_lock(bool allowed)
{
    if (allowed) {
        pthread_rwlock_rdlock(&lock);
        return;
    }
    pthread_rwlock_wrlock(&lock);
    *value = '0';
}

void scatter_to_cqe_unlock(void)
{
    if (*value == '0')
        *value = '1';
    pthread_rwlock_unlock(&lock);
}
