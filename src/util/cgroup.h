/* The limits of the process's cgroup: memory, where the kernel would kill instead of refusing, and CPU time.
 */
#ifndef UTIL_CGROUP_H
#define UTIL_CGROUP_H

#include "util/error.h"

/* The limit that leaves the least room, and that room. Both are INFINITY if there is no limit. */
struct memory_limit {
    double limit, room;
};

/* The arguments are /proc/self/cgroup and /sys/fs/cgroup. It reads version 1 and version 2. */
struct memory_limit cgroup_memory_limit(const char *membership_file, const char *mount_point);

/* Sets aside memory that is about to be allocated. The owner is for the message, such as "server". */
bool cgroup_reserve(double bytes, const char *owner, struct error *error);
void cgroup_release(double bytes);

/* A running total of the time for which a CPU quota has stopped the cgroup, added over its CPUs. */
double cgroup_throttled_ns(void);

#endif
