#include "util/wait.h"

#include "util/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static atomic_int_least64_t stop_time;
static int stop_waker = -1;

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *error)
{
    const int cause = pthread_create(thread, NULL, run, argument);

    if (cause)
        return fail(error, "cannot start a thread: %s; raise ulimit -u", strerror(cause));
    return true;
}

bool waker_open(int *waker, struct error *error)
{
    *waker = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (*waker < 0)
        return fail(error, "cannot open a descriptor: %s; raise ulimit -n", strerror(errno));
    return true;
}

void waker_signal(int waker)
{
    eventfd_write(waker, 1);
}

void waker_clear(int waker)
{
    eventfd_t count;

    eventfd_read(waker, &count);
}

void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

void set_nonblocking(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

void sleep_on(struct pollfd *fds, size_t count, int64_t deadline)
{
    const int64_t left = max64(deadline - now_ns(), 0);
    const struct timespec limit = {left / SECOND, left % SECOND};

    for (size_t i = 0; i < count; i++)
        fds[i].revents = 0;
    ppoll(fds, count, deadline == NEVER ? NULL : &limit, NULL);
}

bool sleep_on_one(int fd, short events, int64_t deadline)
{
    struct pollfd fds[] = {{fd, events, 0}, {stop_waker, POLLIN, 0}};

    sleep_on(fds, COUNT_OF(fds), deadline);
    return fds[0].revents != 0;
}

static void on_stop_signal(int number)
{
    const int saved = errno;
    const int64_t now = now_ns();
    int64_t first = 0;

    /* timeout(1) and launchers signal both the process and its group: that is one request, not two. */
    const bool is_first = atomic_compare_exchange_strong(&stop_time, &first, now);
    if (!is_first && now - first > SECOND) {
        signal(number, SIG_DFL);
        raise(number);
    }
    waker_signal(stop_waker);
    errno = saved;
}

void stop_signals_init(void)
{
    const struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};

    stop_waker = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* Under nohup it stays ignored. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

bool stop_requested(void)
{
    return atomic_load(&stop_time) != 0;
}

int stop_fd(void)
{
    return stop_waker;
}
