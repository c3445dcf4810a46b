/* This process's arena, and how it finds those of its peers. Nothing here outlives the process. */
#include "simnic.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/un.h>

enum { ARENA_BYTES = 1 << 30, UNICAST_LIDS = 0xbfff, MAX_ARENA_FD = 4096 };

struct node self;
static size_t arena_used = sizeof(struct arena);
static void *spare_rings[32];

/* Abstract names vanish with their process, so a killed test leaves no LID or port taken. */
int named_socket(const char *kind, unsigned number, bool claim)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "simnic/%u/%s/%u/%s", getuid(), kind, number,
             settings.net);
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const struct sockaddr *address = (const struct sockaddr *)&name;
    if (fd < 0 || !(claim ? bind(fd, address, sizeof name) : connect(fd, address, sizeof name)))
        return fd;
    close(fd);
    return -1;
}

static void init_shared(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attr;
    pthread_mutexattr_init(&attr);
    pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(mutex, &attr);
    pthread_mutexattr_destroy(&attr);
}

void lock_shared(pthread_mutex_t *mutex)
{
    int error = EBUSY;
    for (int spins = 0; spins < 200 && error == EBUSY; spins++)
        error = pthread_mutex_trylock(mutex);
    if (error == EBUSY)
        error = pthread_mutex_lock(mutex);
    if (error == EOWNERDEAD)
        pthread_mutex_consistent(mutex);
}

struct endpoint *own_endpoint(uint32_t slot)
{
    static uint32_t ready;
    for (; ready <= slot; ready++)
        init_shared(&self.arena->endpoints[ready].serving);
    return &self.arena->endpoints[slot];
}

static struct arena *map_arena(int fd)
{
    void *arena = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    require(arena != MAP_FAILED, "mmap");
    madvise(arena, ARENA_BYTES, MADV_DONTDUMP);
    return arena;
}

static int claim_lid(void)
{
    for (unsigned guess = (unsigned)getpid();; guess++) {
        self.lid = (uint16_t)(guess % UNICAST_LIDS + 1);
        const int fd = named_socket("lid", self.lid, true);
        require(fd >= 0 ? !listen(fd, SOMAXCONN) : errno == EADDRINUSE, "claiming a LID");
        if (fd >= 0)
            return fd;
    }
}

void start_node(void)
{
    LOCK_DEVICE_UNTIL_RETURN;
    if (self.arena) {
        require(self.arena->pid == getpid(), "forked after the device was opened");
        return;
    }
    int wake_pipe[2];
    char name[32];
    snprintf(name, sizeof name, "simnic-arena-%d", getpid());
    const int fd = memfd_create(name, MFD_CLOEXEC);
    require(fd >= 0 && !ftruncate(fd, ARENA_BYTES), "memfd_create");
    require(!pipe2(wake_pipe, O_CLOEXEC | O_NONBLOCK), "pipe2");
    self.arena = map_arena(fd);
    self.arena->pid = getpid();
    self.arena->wake_fd = self.wake_fd = wake_pipe[1];
    init_shared(&self.arena->atomics);
    read_settings(self.arena);
    /* Under Yama, peers may copy into this process only if it agrees. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    start_engine(wake_pipe[0], claim_lid());
}

static pid_t owner_of(uint16_t lid)
{
    struct ucred owner = {0};
    socklen_t size = sizeof owner;
    const int fd = named_socket("lid", lid, false);
    if (fd >= 0) {
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &owner, &size);
        close(fd);
    }
    return owner.pid;
}

/* For a moment a process also holds the arena of a peer, so the name says whose each is. */
static int open_arena_of(pid_t pid)
{
    char wanted[48];
    const size_t length = (size_t)snprintf(wanted, sizeof wanted, "/memfd:simnic-arena-%d ", pid);
    for (int fd = 0; pid && fd < MAX_ARENA_FD; fd++) {
        char path[64], target[sizeof wanted];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
        if (readlink(path, target, length) == (ssize_t)length && !memcmp(target, wanted, length))
            return open(path, O_RDWR | O_CLOEXEC);
    }
    return -1;
}

struct node *find_peer(uint16_t lid)
{
    struct node *peer = &self;
    while (peer && (peer->lid != lid || kill(peer->arena->pid, 0)))
        peer = peer->next;
    if (!peer) {
        const int fd = open_arena_of(owner_of(lid));
        if (fd < 0)
            return NULL;
        peer = malloc(sizeof *peer);
        require(peer, "malloc");
        *peer = (struct node){.next = self.next, .arena = map_arena(fd), .lid = lid};
        self.next = peer;
        close(fd);
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", peer->arena->pid, peer->arena->wake_fd);
        /* Being a reader too spares this process SIGPIPE once the peer has died. */
        peer->wake_fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    }
    peer->users++;
    return peer;
}

void release_peer(struct node *peer)
{
    if (!peer || --peer->users || peer == &self)
        return;
    struct node *before = &self;
    while (before->next != peer)
        before = before->next;
    before->next = peer->next;
    munmap(peer->arena, ARENA_BYTES);
    close(peer->wake_fd);
    free(peer);
}

void wake(const struct node *node)
{
    /* A full pipe means that a wake-up is due anyway. */
    const ssize_t written = write(node->wake_fd, "", 1);
    (void)written;
    if (clock_is_simulated())
        simclock.notify();
}

static unsigned size_class(uint32_t size, size_t entry_size)
{
    return 64 - (unsigned)__builtin_clzl(sizeof(struct ring) + size * entry_size);
}

struct ring *new_ring(uint32_t size, size_t entry_size)
{
    const unsigned order = size_class(size, entry_size);
    struct ring *ring = spare_rings[order];
    if (ring) {
        memcpy(&spare_rings[order], ring, sizeof(void *));
    } else if (arena_used + (1UL << order) <= ARENA_BYTES) {
        ring = ring_at(&self, arena_used);
        arena_used += 1UL << order;
    } else {
        return NULL;
    }
    *ring = (struct ring){.size = size, .event_due = NEVER};
    init_shared(&ring->lock);
    return ring;
}

void free_ring(struct ring *ring, size_t entry_size)
{
    const unsigned order = size_class(ring->size, entry_size);
    pthread_mutex_destroy(&ring->lock);
    memcpy(ring, &spare_rings[order], sizeof(void *));
    spare_rings[order] = ring;
}

uint32_t take_slot(struct slots *slots, void *item)
{
    while (slots->first_free < SLOTS && slots->items[slots->first_free])
        slots->first_free++;
    require(slots->first_free < SLOTS, "more objects than the device reports room for");
    slots->items[slots->first_free] = item;
    slots->end += slots->first_free == slots->end;
    return slots->first_free;
}

void free_slot(struct slots *slots, uint32_t slot)
{
    slots->items[slot] = NULL;
    if (slot < slots->first_free)
        slots->first_free = slot;
}
