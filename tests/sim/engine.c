/* The device's own thread, and the event queues that it fills. The device lock covers all set-up calls. */
#include "simnic.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

static pthread_mutex_t device_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct pollfd inputs[3];
enum { WAKE, LID, CM };

pthread_mutex_t *lock_device(void)
{
    pthread_mutex_lock(&device_lock);
    return &device_lock;
}

void unlock_device(pthread_mutex_t *const *mutex)
{
    pthread_mutex_unlock(*mutex);
}

static uint64_t work_once(void)
{
    LOCK_DEVICE_UNTIL_RETURN;
    char wakes[4096];
    struct epoll_event ready;
    if (inputs[WAKE].revents)
        require(read(inputs[WAKE].fd, wakes, sizeof wakes) > 0, "read");
    /* A caller wanted only the credentials of this socket. */
    if (inputs[LID].revents)
        close(accept4(inputs[LID].fd, NULL, NULL, SOCK_CLOEXEC));
    if (inputs[CM].revents && epoll_wait(inputs[CM].fd, &ready, 1, 0) == 1)
        serve_cm(ready.data.ptr);
    const uint64_t retry = tend_qps(now_ns());
    const uint64_t event = raise_cq_events(now_ns());
    return retry < event ? retry : event;
}

static void *run_engine(void *unused)
{
    prctl(PR_SET_NAME, "simnic", 0, 0, 0);
    prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
    for (;;) {
        const uint64_t next = work_once(), now = now_ns(), wait = next > now ? next - now : 0;
        const struct timespec timeout = {(time_t)(wait / 1000000000), (long)(wait % 1000000000)};
        ppoll(inputs, 3, next == NEVER ? NULL : &timeout, NULL);
    }
    return unused;
}

void start_engine(int wake_fd, int lid_socket)
{
    inputs[WAKE] = (struct pollfd){.fd = wake_fd, .events = POLLIN};
    inputs[LID] = (struct pollfd){.fd = lid_socket, .events = POLLIN};
    inputs[CM] = (struct pollfd){.fd = epoll_create1(EPOLL_CLOEXEC), .events = POLLIN};
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    require(inputs[CM].fd >= 0 && !pthread_create(&thread, NULL, run_engine, NULL), "starting a thread");
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void watch_socket(int fd, void *id)
{
    epoll_ctl(inputs[CM].fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data.ptr = id});
}

void close_socket(int *fd)
{
    if (*fd < 0)
        return;
    epoll_ctl(inputs[CM].fd, EPOLL_CTL_DEL, *fd, NULL);
    close(*fd);
    *fd = -1;
}

int open_events(struct events *events)
{
    events->fd = eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC);
    require(events->fd >= 0, "eventfd");
    return events->fd;
}

void append_event(struct events *events, struct event *event)
{
    struct event **place = &events->first;
    while (*place)
        place = &(*place)->next;
    event->next = NULL;
    *place = event;
    eventfd_write(events->fd, 1);
}

/* An event is known by the counter of the object that it is about. */
struct event *add_event(struct events *events, atomic_int *unacked)
{
    struct event *event = calloc(1, sizeof *event);
    require(event, "calloc");
    event->unacked = unacked;
    append_event(events, event);
    return event;
}

struct event *remove_event(struct events *events, const atomic_int *unacked)
{
    struct event **place = &events->first;
    while (*place && unacked && (*place)->unacked != unacked)
        place = &(*place)->next;
    struct event *event = *place;
    if (event) {
        *place = event->next;
        eventfd_read(events->fd, &(eventfd_t){0});
    }
    return event;
}

void drop_events(struct events *events, const atomic_int *unacked)
{
    for (struct event *event; (event = remove_event(events, unacked));)
        free(event);
}

static struct event *try_event(struct events *events)
{
    LOCK_DEVICE_UNTIL_RETURN;
    struct event *event = remove_event(events, NULL);
    if (event)
        ++*event->unacked;
    return event;
}

struct event *next_event(struct events *events)
{
    struct event *event;
    while (!(event = try_event(events))) {
        if (fcntl(events->fd, F_GETFL) & O_NONBLOCK)
            return fail_with(EAGAIN);
        poll(&(struct pollfd){.fd = events->fd, .events = POLLIN}, 1, -1);
    }
    return event;
}

/* The real libraries wait for ever; a test is better served by a failure. */
int await_acks(const atomic_int *unacked, const char *call)
{
    for (int ms = 0; *unacked > 0 && ms < 1000; ms++)
        usleep(1000);
    return *unacked ? violation(EBUSY, "%s would hang: %d events are not acknowledged", call, *unacked) : 0;
}
