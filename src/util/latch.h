#ifndef UTIL_LATCH_H
#define UTIL_LATCH_H

#include "util/base.h"

#include <pthread.h>

/* Opens when so many have arrived. Unlike a barrier, it lets one arrive without waiting. */
struct gate {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    size_t missing;
};

#define GATE_FOR(count)                                              \
    {                                                                \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, (count) \
    }

static inline void gate_arrive(struct gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    if (!--gate->missing)
        pthread_cond_broadcast(&gate->opened);
    pthread_mutex_unlock(&gate->lock);
}

/* It needs no deadline, since each that it waits for has one. */
static inline void gate_wait(struct gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    while (gate->missing)
        pthread_cond_wait(&gate->opened, &gate->lock);
    pthread_mutex_unlock(&gate->lock);
}

#endif
