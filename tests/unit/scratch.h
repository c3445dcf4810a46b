#ifndef UNIT_SCRATCH_H
#define UNIT_SCRATCH_H

#include "check.h"

#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A case that runs in an empty current folder of its own. */
#define SCRATCH_CASE(name) cmocka_unit_test_setup_teardown(name, enter_scratch, leave_scratch)

static char scratch_folder[PATH_MAX];

static inline int enter_scratch(__attribute__((unused)) void **state)
{
    const char *parent = getenv("TMPDIR");

    snprintf(scratch_folder, sizeof scratch_folder, "%s/rdmabench-XXXXXX", parent ? parent : "/tmp");
    return !mkdtemp(scratch_folder) || chdir(scratch_folder);
}

static inline int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                               __attribute__((unused)) int type, __attribute__((unused)) struct FTW *walk)
{
    return remove(path);
}

static inline int leave_scratch(__attribute__((unused)) void **state)
{
    return chdir("/") || nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Makes the folders on the way, too. */
static inline FILE *create_file(const char *path)
{
    char folder[PATH_MAX];

    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    FILE *file = fopen(path, "we");
    expect(file, "cannot create %s", path);
    return file;
}

#endif
