#ifndef UTIL_TOPOLOGY_H
#define UTIL_TOPOLOGY_H

#include "util/error.h"

#include <pthread.h>

/* Where one measuring thread runs. */
struct seat {
    int cpu, node;
    int core, rank; /* rank 0 had the core to itself when it came */
    int claim;      /* a descriptor, or -1 */
    bool near;      /* to the device, or the device has no locality */
};

struct seating {
    const char *cpus;      /* a list such as 0-3,8, or empty to choose */
    const char *near_cpus; /* the device's, or empty */
    const char *option;    /* for messages */
    bool busy;             /* threads that only sleep claim no core */
};

/* Notes the inherited affinity, so call it before any thread is pinned. */
bool topology_load(struct error *error);
void topology_unload(void);

bool cpu_list_is_valid(const char *text);

/* One physical core each while there are any, counting every rdmabench thread on this host. */
bool seats_take(struct seat *seats, size_t count, const struct seating *seating, struct error *error);
void seats_leave(struct seat *seats, size_t count);
bool seat_is_shared(const struct seat *seat);

/* Pins the calling thread, and reads back where it is. */
bool seat_sit(struct seat *seat, struct error *error);

/* Keeps a thread off the given seats if there is anywhere else. With none, it may run anywhere again. */
void thread_avoid(pthread_t thread, const struct seat *seats, size_t count);

void seats_describe(const struct seat *seats, size_t count, char *text, size_t size);

/* The NUMA node of the first CPU in a list. */
int64_t node_of_cpus(const char *cpus);

#endif
