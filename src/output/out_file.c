#include "output/out_file.h"

#include "util/clock.h"
#include "util/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_PATIENCE (10 * SECOND)

static bool cannot_write(const struct sink *sink, struct error *error)
{
    return fail(error, "cannot write %s: %s",
                is_standard_output(sink->path) ? "to standard output" : sink->path, strerror(errno));
}

bool sink_open(struct sink *sink, const char *path, bool append, struct error *error)
{
    struct stat status;

    *sink = (struct sink){.path = path, .fd = STDOUT_FILENO, .keeps_content = append};
    if (!path || is_standard_output(path))
        return true;
    sink->created = stat(path, &status) != 0;
    sink->is_file = sink->created || S_ISREG(status.st_mode);
    sink->end = sink->created || !sink->is_file ? 0 : status.st_size;
    if ((sink->fd = open(path, (sink->is_file ? O_RDWR | O_CREAT : O_WRONLY) | O_CLOEXEC, 0666)) >= 0)
        return true;
    if (errno == ENOENT)
        fail(error, "cannot write %s: its folder does not exist", path);
    else
        cannot_write(sink, error);
    sink->path = NULL;
    return false;
}

bool sink_close(struct sink *sink, struct error *error)
{
    if (!sink->path)
        return true;
    bool ok = sink_release(sink, error);
    if (sink->created && !sink->keeps_content)
        unlink(sink->path);
    if (!is_standard_output(sink->path) && close(sink->fd) && ok)
        ok = cannot_write(sink, error);
    buffer_free(&sink->held);
    sink->path = NULL;
    return ok;
}

bool sink_is_same_file(const struct sink *sink, const char *path)
{
    struct stat own, other;

    if (!sink->path || !path || is_standard_output(path))
        return is_standard_output(sink->path) && is_standard_output(path);
    return sink->is_file && !fstat(sink->fd, &own) && !stat(path, &other) && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

bool sink_would_replace(const struct sink *sink)
{
    return sink->path && sink->is_file && !sink->keeps_content && sink->end;
}

bool sink_lock(struct sink *sink, struct error *error)
{
    const int64_t deadline = now_ns() + LOCK_PATIENCE;

    if (!sink->is_file)
        return true;
    /* A file system without locks fails otherwise, and still serves a run that is alone. */
    while (flock(sink->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        if (now_ns() > deadline)
            return fail(error, "cannot write %s: another process keeps it locked", sink->path);
        sleep_on(NULL, 0, now_ns() + MILLISECOND);
    }
    const bool ok =
        (sink->keeps_content || !ftruncate(sink->fd, 0)) && (sink->end = lseek(sink->fd, 0, SEEK_END)) >= 0;
    sink->keeps_content = true;
    if (!ok) {
        cannot_write(sink, error);
        sink_unlock(sink);
    }
    return ok;
}

void sink_unlock(const struct sink *sink)
{
    if (sink->is_file)
        flock(sink->fd, LOCK_UN);
}

static bool write_all(const struct sink *sink, int64_t at, struct bytes text)
{
    while (text.size) {
        const ssize_t count = sink->is_file ? pwrite(sink->fd, text.data, text.size, at)
                                            : write(sink->fd, text.data, text.size);

        if (count < 0)
            return false;
        bytes_take(&text, (size_t)count);
        at += count;
    }
    return true;
}

/* In one write, so that a kill leaves the old end or the new one. */
static bool write_over_end(struct sink *sink, size_t replaced, struct bytes text, struct error *error)
{
    const int64_t at = sink->end - (int64_t)replaced;
    char old_end[MAX_REPLACED + 1];

    sink_read(sink, at, old_end, replaced + 1);
    if (write_all(sink, at, text)) {
        sink->end = at + (int64_t)text.size;
        return true;
    }
    cannot_write(sink, error);
    if (ftruncate(sink->fd, sink->end) ||
        !write_all(sink, at, (struct bytes){(const uint8_t *)old_end, strlen(old_end), false}))
        error_prefix(error, "a row is left half written: ");
    return false;
}

bool sink_write(struct sink *sink, size_t replaced, struct bytes text, struct error *error)
{
    if (!sink->is_file) {
        buffer_add(&sink->held, text.data, text.size);
        sink->end += (int64_t)text.size;
        return sink->holds || sink_release(sink, error);
    }
    const bool ok = write_over_end(sink, replaced, text, error);
    sink_unlock(sink);
    return ok;
}

void sink_read(const struct sink *sink, int64_t at, char *text, size_t size)
{
    const ssize_t count = sink->is_file ? pread(sink->fd, text, size - 1, at) : 0;

    text[max64(count, 0)] = '\0';
}

bool sink_patch(struct sink *sink, int64_t at, char byte, struct error *error)
{
    const int64_t held_from = sink->end - (int64_t)sink->held.size;

    if (!sink->path || at == UNSET)
        return true;
    if (sink->is_file)
        return pwrite(sink->fd, &byte, 1, at) == 1 || cannot_write(sink, error);
    if (at >= held_from)
        sink->held.data[at - held_from] = (uint8_t)byte;
    return true;
}

bool sink_release(struct sink *sink, struct error *error)
{
    const bool ok = sink->held.failed
                        ? out_of_memory(error)
                        : write_all(sink, 0, buffer_bytes(&sink->held)) || cannot_write(sink, error);

    buffer_free(&sink->held);
    return ok;
}
