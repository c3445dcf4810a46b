#include "verbs/scatter_to_cqe.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Changed in place, since setenv is not safe beside other threads. */
static char variable[] = "MLX5_SCATTER_TO_CQE=1";
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

void scatter_to_cqe_init(void)
{
    const char *given = getenv("MLX5_SCATTER_TO_CQE");

    if (!given || strcmp(given, "0") != 0)
        putenv(variable);
}

struct ibv_qp *create_qp_for(bool gpu_memory, struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    char *const value = &variable[sizeof variable - 2];

    if (gpu_memory) {
        pthread_rwlock_wrlock(&lock);
        *value = '0';
    } else {
        pthread_rwlock_rdlock(&lock);
    }
    struct ibv_qp *qp = ibv_create_qp_ex(context, attr);
    if (gpu_memory)
        *value = '1';
    pthread_rwlock_unlock(&lock);
    return qp;
}
