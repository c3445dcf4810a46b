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
    {.controller = "cpu", .folder = "/cpu"},
    {.controller = "cpu,cpuacct", .folder = "/cpu,cpuacct"},
};

/* Reserved memory counts before it is allocated, so it is taken from the room there was with none. */
static struct {
    pthread_mutex_t lock;
    size_t count;
    double bytes, room_when_idle;
} reserved = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* From a file with a key and a number on each line. 0 if it is not there. */
static double stat_value(const char *group, const char *name, const char *wanted)
{
    char path[PATH_MAX] = "", line[128];
    double found = 0;

    text_append(path, sizeof path, "%s/%s", group, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    while (fgets(line, sizeof line, file)) {
        char *value = line;
        const char *key = strsep(&value, " ");

        if (value && !strcmp(key, wanted))
            found = strtod(value, NULL);
    }
    fclose(file);
    return found;
}

typedef void group_visitor(const struct hierarchy *hierarchy, const char *group, void *context);

/* Every ancestor's limit applies. A container may see only the last part of its path, at the mount point. */
static void visit_ancestors(const struct hierarchy *hierarchy, const char *mount_point, char *path,
                            group_visitor *visit, void *context)
{
    for (;;) {
        char group[PATH_MAX] = "";

        text_append(group, sizeof group, "%s%s%s", mount_point, hierarchy->folder, path);
        visit(hierarchy, group, context);
        char *slash = strrchr(path, '/');
        if (!slash || !strcmp(path, "/"))
            return;
        *slash = '\0';
    }
}

static void visit_groups(const char *membership_file, const char *mount_point, group_visitor *visit,
                         void *context)
{
    FILE *file = fopen(membership_file, "re");
    char line[PATH_MAX];

    if (!file)
        return;
    /* Each line is ID:CONTROLLER:PATH. */
    while (fgets(line, sizeof line, file)) {
        char *path = text_trim(line);

        strsep(&path, ":");
        const char *controller = strsep(&path, ":");
        for (size_t i = 0; path && i < COUNT_OF(hierarchies); i++)
            if (!strcmp(controller, hierarchies[i].controller))
                visit_ancestors(&hierarchies[i], mount_point, path, visit, context);
    }
    fclose(file);
}

static void keep_tightest(const struct hierarchy *hierarchy, const char *group, void *context)
{
    struct memory_limit *tightest = context;

    if (!hierarchy->limit_file)
        return;
    const int64_t limit = sysfs_number("%s/%s", group, hierarchy->limit_file);
    if (limit == UNSET)
        return;

    /* The kernel drops the page cache before it kills. */
    const double cache = stat_value(group, "memory.stat", hierarchy->active_cache) +
                         stat_value(group, "memory.stat", hierarchy->inactive_cache);
    const double usage = (double)sysfs_number("%s/%s", group, hierarchy->usage_file);
    const double room = (double)limit - fmax(usage - cache, 0);
    if (room < tightest->room)
        *tightest = (struct memory_limit){.limit = (double)limit, .room = room};
}

struct memory_limit cgroup_memory_limit(const char *membership_file, const char *mount_point)
{
    struct memory_limit tightest = {.limit = INFINITY, .room = INFINITY};

    visit_groups(membership_file, mount_point, keep_tightest, &tightest);
    return tightest;
}

/* Version 2 counts in microseconds, and version 1 in nanoseconds. */
static void add_throttled_time(const struct hierarchy *hierarchy, const char *group, void *context)
{
    (void)hierarchy;
    *(double *)context += MICROSECOND * stat_value(group, "cpu.stat", "throttled_usec") +
                          stat_value(group, "cpu.stat", "throttled_time");
}

double cgroup_throttled_ns(void)
{
    double ns = 0;

    visit_groups("/proc/self/cgroup", "/sys/fs/cgroup", add_throttled_time, &ns);
    return ns;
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
