/* The calls of libc in which a thread sleeps, and those that wake it, in simulated time. */
#undef _FORTIFY_SOURCE /* it would define some of them inline */
#include "clock.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

struct started {
    struct started *next;
    pthread_t id;
    uint32_t number;
    void *(*run)(void *), *argument;
};

static pthread_mutex_t started_lock = PTHREAD_MUTEX_INITIALIZER;
static struct started *unfinished;
static _Atomic uint64_t condition_signals;

/* What the thread does next is unknown, so it counts as a change. */
static void wake_up(void)
{
    note_change();
    note_sleep();
}

int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *ss)
{
    const uint64_t deadline =
        timeout ? simulated_now() + (uint64_t)timeout->tv_sec * SECOND + (uint64_t)timeout->tv_nsec : NEVER;
    for (;;) {
        const uint64_t changes = changes_so_far();
        const long ready = syscall(SYS_ppoll, fds, nfds, &(struct timespec){0}, ss, sizeof(uint64_t));
        if (ready || simulated_now() >= deadline) {
            wake_up();
            return (int)ready;
        }
        wait_until(deadline, changes, SLEEPING);
    }
}

int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    const struct timespec limit = {timeout / 1000, timeout % 1000 * 1000000L};
    return ppoll(fds, nfds, timeout < 0 ? NULL : &limit, NULL);
}

int usleep(useconds_t useconds)
{
    return ppoll(NULL, 0, &(struct timespec){useconds / 1000000, useconds % 1000000 * 1000L}, NULL);
}

int eventfd_write(int fd, eventfd_t value)
{
    note_change();
    return write(fd, &value, sizeof value) == sizeof value ? 0 : -1;
}

/* Any signal wakes every waiter in the process, which POSIX allows. */
int pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    const uint64_t signals = condition_signals;
    (void)cond;
    pthread_mutex_unlock(mutex);
    for (uint64_t changes = changes_so_far(); condition_signals == signals; changes = changes_so_far())
        wait_until(NEVER, changes, SLEEPING);
    wake_up();
    return pthread_mutex_lock(mutex);
}

int pthread_cond_broadcast(pthread_cond_t *cond)
{
    (void)cond;
    condition_signals++;
    note_change();
    return 0;
}

int pthread_cond_signal(pthread_cond_t *cond)
{
    return pthread_cond_broadcast(cond);
}

static void *run_thread(void *argument)
{
    struct started *own = argument;
    become_thread(own->number);
    allow_counter_trap();
    void *result = own->run(own->argument);
    pthread_mutex_lock(&started_lock);
    struct started **place = &unfinished;
    while (*place != own)
        place = &(*place)->next;
    *place = own->next;
    pthread_mutex_unlock(&started_lock);
    remove_thread(own->number);
    free(own);
    return result;
}

int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
                   void *arg)
{
    FIND_REAL(pthread_create);
    struct started *started = malloc(sizeof *started);
    insist(started, "malloc");
    pthread_mutex_lock(&started_lock);
    *started = (struct started){unfinished, .number = add_thread(), .run = start_routine, .argument = arg};
    insist(!real(newthread, attr, run_thread, started), "pthread_create");
    started->id = *newthread;
    unfinished = started;
    pthread_mutex_unlock(&started_lock);
    return 0;
}

static bool is_unfinished(pthread_t id)
{
    pthread_mutex_lock(&started_lock);
    const struct started *started = unfinished;
    while (started && !pthread_equal(started->id, id))
        started = started->next;
    pthread_mutex_unlock(&started_lock);
    return started != NULL;
}

int pthread_join(pthread_t th, void **thread_return)
{
    FIND_REAL(pthread_join);
    for (uint64_t changes = changes_so_far(); is_unfinished(th); changes = changes_so_far())
        wait_until(NEVER, changes, SLEEPING);
    wake_up();
    return real(th, thread_return);
}
