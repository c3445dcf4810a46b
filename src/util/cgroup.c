#include "util/cgroup.h"

#include "util/sysfs.h"
#include "util/units.h"

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Kept free for connections and stacks. A further share of each request is for page tables and pinning. */
#define HEADROOM (8.0 * MIB)
#define OVERHEAD_SHARE (1.0 / 64)

struct hierarchy {
    const char *controller, *folder;
    const char *limit_file, *usage_file;
    const char *active_cache, *inactive_cache; /* keys of memory.stat */
};

static const struct hierarchy hierarchies[] = {
    {"", "", "memory.max", "memory.current", "active_file", "inactive_file"},
    {"memory", "/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file",
     "total_inactive_file"},
};

/* Reserved memory counts before it is allocated, so it is taken from the room there was with none. */
static struct {
    pthread_mutex_t lock;
    size_t count;
    double bytes, room_when_idle;
} reserved = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The kernel drops the page cache before it kills. */
static double page_cache(const struct hierarchy *hierarchy, const char *group)
{
    char path[PATH_MAX] = "", line[128];
    double bytes = 0;

    text_append(path, sizeof path, "%s/memory.stat", group);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    while (fgets(line, sizeof line, file)) {
        char *value = line;
        const char *key = strsep(&value, " ");

        if (value && (!strcmp(key, hierarchy->active_cache) || !strcmp(key, hierarchy->inactive_cache)))
            bytes += strtod(value, NULL);
    }
    fclose(file);
    return bytes;
}

/* Every ancestor's limit applies. A container may see only the last part of its path, at the mount point. */
static void find_tightest(const struct hierarchy *hierarchy, const char *mount_point, char *path,
                          struct memory_limit *tightest)
{
    for (;;) {
        char group[PATH_MAX] = "";

        text_append(group, sizeof group, "%s%s%s", mount_point, hierarchy->folder, path);
        const int64_t limit = sysfs_number("%s/%s", group, hierarchy->limit_file);
        if (limit != UNSET) {
            const int64_t usage = sysfs_number("%s/%s", group, hierarchy->usage_file);
            const double room = (double)limit - fmax((double)usage - page_cache(hierarchy, group), 0);

            if (room < tightest->room)
                *tightest = (struct memory_limit){.limit = (double)limit, .room = room};
        }
        char *slash = strrchr(path, '/');
        if (!slash)
            return;
        *slash = '\0';
    }
}

struct memory_limit cgroup_memory_limit(const char *membership_file, const char *mount_point)
{
    struct memory_limit tightest = {.limit = INFINITY, .room = INFINITY};
    FILE *file = fopen(membership_file, "re");
    char line[PATH_MAX];

    if (!file)
        return tightest;
    /* Each line is ID:CONTROLLER:PATH. */
    while (fgets(line, sizeof line, file)) {
        char *path = text_trim(line);

        strsep(&path, ":");
        const char *controller = strsep(&path, ":");
        for (size_t i = 0; path && i < COUNT_OF(hierarchies); i++)
            if (!strcmp(controller, hierarchies[i].controller))
                find_tightest(&hierarchies[i], mount_point, path, &tightest);
    }
    fclose(file);
    return tightest;
}

bool cgroup_reserve(double bytes, const char *owner, struct error *error)
{
    pthread_mutex_lock(&reserved.lock);
    const struct memory_limit now = cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    if (!reserved.count) {
        reserved.bytes = 0;
        reserved.room_when_idle = now.room;
    }
    const double unreserved = reserved.room_when_idle - reserved.bytes * (1 + OVERHEAD_SHARE);
    const double room = (fmin(now.room, unreserved) - HEADROOM) / (1 + OVERHEAD_SHARE);
    const bool fits = bytes <= room;
    if (fits) {
        reserved.count++;
        reserved.bytes += bytes;
    }
    pthread_mutex_unlock(&reserved.lock);
    if (fits)
        return true;
    return fail(error,
                "this point needs %s, and the %s's cgroup has room for %s within its memory limit of %s; ask "
                "for less, or raise the limit of the container, job or service",
                show_bytes(bytes).text, owner, show_bytes(fmax(room, 0)).text, show_bytes(now.limit).text);
}

void cgroup_release(double bytes)
{
    pthread_mutex_lock(&reserved.lock);
    reserved.count--;
    reserved.bytes -= bytes;
    pthread_mutex_unlock(&reserved.lock);
}
