/* Threads, sleeping with a deadline, and the signals that stop the process. */
#ifndef UTIL_WAIT_H
#define UTIL_WAIT_H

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

#endif
