#include "verbs/libmlx5.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static __typeof__(mlx5dv_is_supported) *is_supported;
static __typeof__(mlx5dv_init_obj) *init_obj;

/* libibverbs has loaded the provider of every device that it lists, so nothing is loaded here. */
static void look_up(void)
{
    void *library = dlopen("libmlx5.so.1", RTLD_NOW | RTLD_NOLOAD);

    if (!library)
        return;
    is_supported = dlsym(library, "mlx5dv_is_supported");
    init_obj = dlsym(library, "mlx5dv_init_obj");
}

bool libmlx5_drives(struct ibv_device *device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, look_up);
    return is_supported && init_obj && is_supported(device);
}

bool libmlx5_init_obj(struct mlx5dv_obj *objects, uint64_t types, struct error *error)
{
    const int cause = abs(init_obj(objects, types));

    if (cause)
        return unsupported(error, "libmlx5 does not give access to its queues: %s; use --verbs extended",
                           strerror(cause));
    return true;
}
