#include "verbs/scatter_to_cqe.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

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
