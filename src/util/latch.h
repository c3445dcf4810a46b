/* A countdown latch for threads. */
#ifndef UTIL_LATCH_H
#define UTIL_LATCH_H

#include "util/base.h"

#include <pthread.h>

/* Opens when `missing` reaches 0. Unlike a barrier, it lets a thread arrive without waiting. */
struct latch {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    size_t missing;
};

#define LATCH_FOR(count)                                             \
    {                                                                \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, (count) \
    }

static inline void latch_arrive(struct latch *latch)
{
    pthread_mutex_lock(&latch->lock);
    latch->missing--;
    if (!latch->missing)
        pthread_cond_broadcast(&latch->opened);
    pthread_mutex_unlock(&latch->lock);
}

/* It needs no deadline, because each thread that it waits for has one. */
static inline void latch_wait(struct latch *latch)
{
    pthread_mutex_lock(&latch->lock);
    while (latch->missing)
        pthread_cond_wait(&latch->opened, &latch->lock);
    pthread_mutex_unlock(&latch->lock);
}

#endif
