#include "review/save.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

bool check_destination(const char *path, const char *const *inputs, size_t count, struct error *error)
{
    const char *extension = strrchr(path, '.');
    struct stat output, input;

    if (!strcmp(path, "-") || stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return true;
    for (size_t i = 0; i < count; i++)
        if (stat(inputs[i], &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return fail(error, "%s is also an input; give --html another name", path);
    if (extension && !strcasecmp(extension, ".csv"))
        return fail(error, "%s is a CSV file that the page would replace; give --html another name", path);
    return true;
}

static bool write_all(FILE *file, const char *page, size_t size)
{
    return fwrite(page, 1, size, file) == size && fflush(file) == 0;
}

static bool write_in_place(const char *path, const char *page, size_t size)
{
    FILE *file = fopen(path, "we");

    if (!file)
        return false;
    const bool written = write_all(file, page, size);
    return fclose(file) == 0 && written;
}

static bool replace(const char *path, const struct stat *old, const char *page, size_t size)
{
    char resolved[PATH_MAX], draft[PATH_MAX + NAME_SIZE];
    const char *target = realpath(path, resolved) ? resolved : path;

    snprintf(draft, sizeof draft, "%s.%d.tmp", target, (int)getpid());
    FILE *file = fopen(draft, "wxe");
    if (!file)
        return false;
    if (old)
        (void)fchmod(fileno(file), old->st_mode & 0777);
    const bool written = write_all(file, page, size);
    if (fclose(file) == 0 && written && rename(draft, target) == 0)
        return true;
    const int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

bool save_page(const char *path, const char *page, size_t size, struct error *error)
{
    struct stat old;

    if (!strcmp(path, "-"))
        return write_all(stdout, page, size) || fail(error, "cannot write the page: %s", strerror(errno));
    const bool exists = stat(path, &old) == 0;
    const bool saved = exists && !S_ISREG(old.st_mode) ? write_in_place(path, page, size)
                                                       : replace(path, exists ? &old : NULL, page, size);
    return saved || fail(error, "cannot write %s: %s", path, strerror(errno));
}
