#ifndef UTIL_LATCH_H
#define UTIL_LATCH_H

#include "util/base.h"

#include <pthread.h>

/* Opens when so many have arrived. Unlike a barrier, it lets one arrive without waiting. */
struct latch {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    size_t missing;
};

#define LATCH_FOR(count)                                             \
    {                                                                \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, (count) \
    }

static inline void latch_arrive(struct latch *gate)
{
    pthread_mutex_lock(&gate->lock);
    if (!--gate->missing)
        pthread_cond_broadcast(&gate->opened);
    pthread_mutex_unlock(&gate->lock);
}

/* It needs no deadline, since each that it waits for has one. */
static inline void latch_wait(struct latch *gate)
{
    pthread_mutex_lock(&gate->lock);
    while (gate->missing)
        pthread_cond_wait(&gate->opened, &gate->lock);
    pthread_mutex_unlock(&gate->lock);
}

#endif
