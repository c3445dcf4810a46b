/*
 * The time and the state of each thread, in a file that the processes share.
 *
 * A waiting thread does not say what it waits for. So whenever a thread that may have changed something
 * begins to wait, all others are woken to look again, and time moves only after they have found nothing.
 */
#include "clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_THREADS = 256, LOOK_FOR_EXITS_NS = 10000000 };
enum state { UNUSED, RUNNING, WAITING };

/* Far from zero, so that a reading is not mistaken for an unset one or for a duration. */
#define START (1000 * SECOND)

struct thread {
    _Atomic uint32_t state; /* a futex */
    pid_t pid;
    enum wait_kind kind;
    uint64_t deadline, completion_due;
};

/* The lock covers every write. threads[0] is unused. */
static struct shared {
    pthread_mutex_t lock;
    _Atomic uint64_t elapsed, changes;
    uint32_t processes, end;
    struct thread threads[MAX_THREADS];
} * shared;

static _Thread_local uint32_t own_number;
static _Thread_local uint64_t cpu_time;
static _Thread_local bool has_changed_something;

static void lock(void)
{
    if (pthread_mutex_lock(&shared->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&shared->lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&shared->lock);
}

/* Another library's constructor may ask before this one's has run. */
uint64_t simulated_now(void)
{
    return START + (shared ? shared->elapsed : 0);
}

uint64_t own_cpu_time(void)
{
    return cpu_time;
}

uint32_t own_thread(void)
{
    return own_number;
}

uint64_t changes_so_far(void)
{
    return shared->changes;
}

void note_change(void)
{
    has_changed_something = true;
}

static void resume(struct thread *thread)
{
    if (thread->state != WAITING)
        return;
    thread->state = RUNNING;
    if (thread != &shared->threads[own_number])
        syscall(SYS_futex, &thread->state, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static void announce_change(void)
{
    shared->changes++;
    for (uint32_t i = 1; i < shared->end; i++)
        resume(&shared->threads[i]);
}

static uint64_t wakes_at(const struct thread *thread)
{
    const bool polls_sooner = thread->kind == SPINNING && thread->completion_due < thread->deadline;
    return polls_sooner ? thread->completion_due : thread->deadline;
}

static void advance_if_all_wait(void)
{
    uint64_t next = NEVER;
    for (uint32_t i = 1; i < shared->end; i++) {
        const struct thread *thread = &shared->threads[i];
        if (thread->state == RUNNING)
            return;
        if (thread->state == WAITING && wakes_at(thread) < next)
            next = wakes_at(thread);
    }
    if (next == NEVER || shared->processes < clock_settings.processes)
        return;
    if (next > simulated_now())
        shared->elapsed = next - START;
    for (uint32_t i = 1; i < shared->end; i++)
        if (wakes_at(&shared->threads[i]) <= simulated_now())
            resume(&shared->threads[i]);
}

static bool has_exited(pid_t pid)
{
    const int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0)
        return errno == ESRCH;
    struct pollfd process = {.fd = fd, .events = POLLIN};
    const long ready = syscall(SYS_ppoll, &process, 1, &(struct timespec){0}, NULL, 0);
    close(fd);
    return ready > 0;
}

/* A process holds the clock until its descriptors are closed, so its peers see it end at one simulated time.
 */
static void remove_exited_processes(void)
{
    pid_t alive = getpid();
    for (uint32_t i = 1; i < shared->end; i++) {
        struct thread *thread = &shared->threads[i];
        if (thread->state == UNUSED || thread->pid == alive)
            continue;
        if (has_exited(thread->pid)) {
            thread->state = UNUSED;
            announce_change();
        } else {
            alive = thread->pid;
        }
    }
}

/* One thread of each process also wakes in real time, for what comes from outside the simulation. */
static void block(struct thread *own)
{
    const struct timespec patience = {0, LOOK_FOR_EXITS_NS};
    const bool is_main = gettid() == own->pid;
    while (own->state == WAITING) {
        if (!syscall(SYS_futex, &own->state, FUTEX_WAIT, WAITING, is_main ? &patience : NULL, NULL, 0) ||
            errno == EAGAIN)
            continue;
        lock();
        remove_exited_processes();
        resume(own);
        unlock();
    }
}

/* It may return early. The result is whether something may have changed since `changes_seen` was read. */
bool wait_until(uint64_t deadline, uint64_t changes_seen, enum wait_kind kind)
{
    insist(own_number, "a thread that pthread_create did not start");
    struct thread *own = &shared->threads[own_number];
    const int saved = errno;
    lock();
    const uint64_t began = simulated_now();
    if (has_changed_something)
        announce_change();
    has_changed_something = false;
    if (shared->changes == changes_seen) {
        own->deadline = deadline;
        own->kind = kind;
        own->state = WAITING;
        advance_if_all_wait();
        unlock();
        block(own);
        lock();
    }
    own->completion_due = NEVER;
    unlock();
    if (kind == SPINNING)
        cpu_time += simulated_now() - began;
    errno = saved;
    return shared->changes != changes_seen;
}

void expect_completion(uint32_t number, uint64_t due)
{
    struct thread *thread = &shared->threads[number];
    lock();
    if (due < thread->completion_due)
        thread->completion_due = due;
    unlock();
}

/* The new thread counts as running before it exists, so no time passes while it starts. */
uint32_t add_thread(void)
{
    uint32_t number = 1;
    lock();
    while (number < MAX_THREADS && shared->threads[number].state != UNUSED)
        number++;
    insist(number < MAX_THREADS, "too many threads");
    shared->threads[number] = (struct thread){.state = RUNNING, .pid = getpid(), .completion_due = NEVER};
    if (number >= shared->end)
        shared->end = number + 1;
    unlock();
    return number;
}

void become_thread(uint32_t number)
{
    own_number = number;
    note_change();
}

void remove_thread(uint32_t number)
{
    lock();
    shared->threads[number].state = UNUSED;
    announce_change();
    unlock();
}

static void init_lock(void)
{
    pthread_mutexattr_t attr;
    pthread_mutexattr_init(&attr);
    pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared->lock, &attr);
    pthread_mutexattr_destroy(&attr);
}

void join_clock(void)
{
    const int fd = open(clock_settings.file, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    insist(fd >= 0 && !flock(fd, LOCK_EX) && !ftruncate(fd, sizeof *shared), clock_settings.file);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    insist(shared != MAP_FAILED, "mmap");
    if (!shared->processes)
        init_lock();
    become_thread(add_thread());
    lock();
    shared->processes++;
    unlock();
    flock(fd, LOCK_UN);
    close(fd);
}
