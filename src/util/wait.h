/* Threads, latches, sleeping with a deadline, and the signals that stop the process. */
#ifndef UTIL_WAIT_H
#define UTIL_WAIT_H

#include "util/base.h"
#include "util/error.h"

#include <poll.h>
#include <pthread.h>

#define NEVER INT64_MAX

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *error);

/* A waker is a descriptor that one thread makes readable to end another's sleep. */
bool waker_open(int *waker, struct error *error);
void waker_signal(int waker);
void waker_clear(int waker);
void close_if_open(int fd);
void set_nonblocking(int fd);

/* Sleeps until a descriptor is ready, a signal comes or now_ns() reaches the deadline. */
void sleep_on(struct pollfd *fds, size_t count, int64_t deadline);

/* The same for one descriptor and a request to stop. True if the descriptor is ready. */
bool sleep_on_one(int fd, short events, int64_t deadline);

/* SIGINT, SIGTERM and SIGHUP ask the process to stop; a second one ends it at once. */
void stop_signals_init(void);
bool stop_requested(void);
int stop_fd(void); /* readable from then on */

/* A countdown latch for threads. */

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
