/* Chooses a CPU for each measuring thread, and pins the thread to it. */
#ifndef UTIL_TOPOLOGY_H
#define UTIL_TOPOLOGY_H

#include "util/error.h"

#include <pthread.h>

/* Where one measuring thread runs. */
struct cpu_slot {
    int cpu, node;
    int core;
    int rank;  /* how many threads had claimed the core before this one */
    int claim; /* the socket that holds the claim, or -1 */
    bool near; /* to the device, or the device has no locality */
};

struct cpu_request {
    const char *cpus;      /* a list such as 0-3,8, or empty to choose */
    const char *near_cpus; /* the device's, or empty */
    const char *option;    /* for messages */
    bool busy;             /* threads that only sleep claim no core */
};

/* Notes the inherited affinity, so call it before any thread is pinned. */
bool topology_load(struct error *error);
void topology_unload(void);

bool cpu_list_is_valid(const char *text);
bool cpu_list_has(const char *text, int cpu);

/* One physical core each while there are any, counting every rdmabench thread on this host. */
bool cpus_reserve(struct cpu_slot *cpu_slots, size_t count, const struct cpu_request *cpu_request,
                  struct error *error);
void cpus_release(struct cpu_slot *cpu_slots, size_t count);
bool cpu_is_shared(const struct cpu_slot *cpu_slot);

/* Pins the calling thread, and reads back where it is. */
bool cpu_pin(struct cpu_slot *cpu_slot, struct error *error);

/* Keeps a thread off the given cores if there is another. With a count of 0, it may run anywhere again. */
void thread_avoid_cpus(pthread_t thread, const struct cpu_slot *cpu_slots, size_t count);

void cpus_describe(const struct cpu_slot *cpu_slots, size_t count, char *text, size_t size);

#endif
