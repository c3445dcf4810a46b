#include "util/save.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_all(FILE *file, const char *text, size_t size)
{
    return fwrite(text, 1, size, file) == size && fflush(file) == 0;
}

static bool write_in_place(const char *path, const char *text, size_t size)
{
    FILE *file = fopen(path, "we");

    if (!file)
        return false;
    const bool written = write_all(file, text, size);
    return fclose(file) == 0 && written;
}

static bool replace(const char *path, const struct stat *old, const char *text, size_t size)
{
    char resolved[PATH_MAX], draft[PATH_MAX + NAME_SIZE];
    const char *target = realpath(path, resolved) ? resolved : path;

    snprintf(draft, sizeof draft, "%s.%d.tmp", target, (int)getpid());
    FILE *file = fopen(draft, "wxe");
    if (!file)
        return false;
    if (old)
        (void)fchmod(fileno(file), old->st_mode & 0777);
    const bool written = write_all(file, text, size);
    if (fclose(file) == 0 && written && rename(draft, target) == 0)
        return true;
    const int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

bool save_file(const char *path, const char *text, size_t size, struct error *error)
{
    struct stat old;
    bool saved;

    if (!strcmp(path, "-")) {
        if (!write_all(stdout, text, size))
            return fail(error, "cannot write to standard output: %s", strerror(errno));
        return true;
    }
    if (stat(path, &old) != 0)
        saved = replace(path, NULL, text, size);
    else if (S_ISREG(old.st_mode))
        saved = replace(path, &old, text, size);
    else
        saved = write_in_place(path, text, size);
    if (!saved)
        return fail(error, "cannot write %s: %s", path, strerror(errno));
    return true;
}

bool save_copy(const char *from, const char *path, struct error *error)
{
    const int fd = open(from, O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *text = fd >= 0 && !fstat(fd, &status)
                     ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                     : MAP_FAILED;
    const bool saved = text != MAP_FAILED && replace(path, &status, text, (size_t)status.st_size);

    if (!saved)
        error_set(error, STATUS_FAILED, "cannot write %s: %s", path, strerror(errno));
    if (text != MAP_FAILED)
        munmap(text, (size_t)status.st_size);
    if (fd >= 0)
        close(fd);
    return saved;
}
