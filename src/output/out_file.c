#include "output/out_file.h"

#include "util/clock.h"
#include "util/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_TIMEOUT (10 * SECOND)

static bool cannot_write(const struct out_file *file, struct error *error)
{
    return fail(error, "cannot write %s: %s",
                is_standard_output(file->path) ? "to standard output" : file->path, strerror(errno));
}

bool out_file_open(struct out_file *file, const char *path, bool append, struct error *error)
{
    struct stat status;

    *file = (struct out_file){.path = path, .fd = STDOUT_FILENO, .keeps_content = append};
    if (!path || is_standard_output(path))
        return true;
    file->created = stat(path, &status) != 0;
    file->is_file = file->created || S_ISREG(status.st_mode);
    file->end = file->created || !file->is_file ? 0 : status.st_size;
    if ((file->fd = open(path, (file->is_file ? O_RDWR | O_CREAT : O_WRONLY) | O_CLOEXEC, 0666)) >= 0)
        return true;
    if (errno == ENOENT)
        fail(error, "cannot write %s: its folder does not exist", path);
    else
        cannot_write(file, error);
    file->path = NULL;
    return false;
}

bool out_file_close(struct out_file *file, struct error *error)
{
    if (!file->path)
        return true;
    bool ok = out_file_release(file, error);
    if (file->created && !file->keeps_content)
        unlink(file->path);
    if (!is_standard_output(file->path) && close(file->fd) && ok)
        ok = cannot_write(file, error);
    buffer_free(&file->held);
    file->path = NULL;
    return ok;
}

bool out_file_is_same_file(const struct out_file *file, const char *path)
{
    struct stat own, other;

    if (!file->path || !path || is_standard_output(path))
        return is_standard_output(file->path) && is_standard_output(path);
    return file->is_file && !fstat(file->fd, &own) && !stat(path, &other) && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

bool out_file_would_replace(const struct out_file *file)
{
    return file->path && file->is_file && !file->keeps_content && file->end;
}

bool out_file_lock(struct out_file *file, struct error *error)
{
    const int64_t deadline = now_ns() + LOCK_TIMEOUT;

    if (!file->is_file)
        return true;
    /* A file system without locks fails otherwise, and still serves a run that is alone. */
    while (flock(file->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        if (now_ns() > deadline)
            return fail(error, "cannot write %s: another process keeps it locked", file->path);
        sleep_on(NULL, 0, now_ns() + MILLISECOND);
    }
    const bool ok =
        (file->keeps_content || !ftruncate(file->fd, 0)) && (file->end = lseek(file->fd, 0, SEEK_END)) >= 0;
    file->keeps_content = true;
    if (!ok) {
        cannot_write(file, error);
        out_file_unlock(file);
    }
    return ok;
}

void out_file_unlock(const struct out_file *file)
{
    if (file->is_file)
        flock(file->fd, LOCK_UN);
}

static bool write_all(const struct out_file *file, int64_t at, struct bytes text)
{
    while (text.size) {
        const ssize_t count = file->is_file ? pwrite(file->fd, text.data, text.size, at)
                                            : write(file->fd, text.data, text.size);

        if (count < 0)
            return false;
        bytes_take(&text, (size_t)count);
        at += count;
    }
    return true;
}

/* In one write, so that a kill leaves the old end or the new one. */
static bool write_over_end(struct out_file *file, size_t replaced, struct bytes text, struct error *error)
{
    const int64_t at = file->end - (int64_t)replaced;
    char old_end[MAX_REPLACED + 1];

    out_file_read(file, at, old_end, replaced + 1);
    if (write_all(file, at, text)) {
        file->end = at + (int64_t)text.size;
        return true;
    }
    cannot_write(file, error);
    if (ftruncate(file->fd, file->end) ||
        !write_all(file, at, (struct bytes){(const uint8_t *)old_end, strlen(old_end), false}))
        error_prefix(error, "a row is left half written: ");
    return false;
}

bool out_file_write(struct out_file *file, size_t replaced, struct bytes text, struct error *error)
{
    if (!file->is_file) {
        buffer_add(&file->held, text.data, text.size);
        file->end += (int64_t)text.size;
        return file->holds || out_file_release(file, error);
    }
    const bool ok = write_over_end(file, replaced, text, error);
    out_file_unlock(file);
    return ok;
}

void out_file_read(const struct out_file *file, int64_t at, char *text, size_t size)
{
    const ssize_t count = file->is_file ? pread(file->fd, text, size - 1, at) : 0;

    text[max64(count, 0)] = '\0';
}

bool out_file_patch(struct out_file *file, int64_t at, char byte, struct error *error)
{
    const int64_t held_from = file->end - (int64_t)file->held.size;

    if (!file->path || at == UNSET)
        return true;
    if (file->is_file)
        return pwrite(file->fd, &byte, 1, at) == 1 || cannot_write(file, error);
    if (at >= held_from)
        file->held.data[at - held_from] = (uint8_t)byte;
    return true;
}

bool out_file_release(struct out_file *file, struct error *error)
{
    const bool ok = file->held.failed
                        ? out_of_memory(error)
                        : write_all(file, 0, buffer_bytes(&file->held)) || cannot_write(file, error);

    buffer_free(&file->held);
    return ok;
}
