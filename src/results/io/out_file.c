#include "results/io/out_file.h"

#include "util/clock.h"
#include "util/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_TIMEOUT (10 * SECOND)

static bool cannot_write(const struct out_file *file, struct error *error)
{
    return fail(error, "cannot write %s: %s",
                is_standard_output(file->path) ? "to standard output" : file->path, strerror(errno));
}

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;

    if (!a || !b || !strcmp(a, "-") || !strcmp(b, "-") || stat(a, &first) || stat(b, &second))
        return false;
    return S_ISREG(first.st_mode) && is_same_inode(&first, &second);
}

static bool open_path(struct out_file *file, struct error *error)
{
    const int fd = open(file->path, (file->is_file ? O_RDWR | O_CREAT : O_WRONLY) | O_CLOEXEC, 0666);

    if (fd < 0 && errno == ENOENT)
        return fail(error, "cannot write %s: its folder does not exist", file->path);
    if (fd < 0)
        return cannot_write(file, error);
    file->fd = fd;
    return true;
}

bool out_file_open(struct out_file *file, const char *path, struct error *error)
{
    struct stat status;

    *file = (struct out_file){.path = path, .fd = STDOUT_FILENO};
    if (!path || is_standard_output(path))
        return true;
    file->created = stat(path, &status) != 0;
    file->is_file = file->created || S_ISREG(status.st_mode);
    if (open_path(file, error))
        return true;
    file->path = NULL;
    return false;
}

/* Under the lock, so that no other run is between opening a row and writing it. */
static void remove_if_empty(struct out_file *file)
{
    struct error ignored;
    struct stat status;

    if (!out_file_lock(file, &ignored))
        return;
    if (!file->end && !lstat(file->path, &status) && S_ISREG(status.st_mode))
        unlink(file->path);
    out_file_unlock(file);
}

bool out_file_close(struct out_file *file, struct error *error)
{
    bool ok = true;

    if (!file->path)
        return true;
    if (file->created && !file->end)
        remove_if_empty(file);
    if (!is_standard_output(file->path) && close(file->fd))
        ok = cannot_write(file, error);
    file->path = NULL;
    return ok;
}

/* A file system without locks fails with another errno, and still serves a run that is alone. */
static bool take_lock(const struct out_file *file, int64_t deadline, struct error *error)
{
    while (flock(file->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        if (now_ns() > deadline)
            return fail(error, "cannot write %s: another process keeps it locked", file->path);
        sleep_on(NULL, 0, now_ns() + MILLISECOND);
    }
    return true;
}

/* Rows that went to a removed file would be lost, so the path is then opened again. */
bool out_file_lock(struct out_file *file, struct error *error)
{
    const int64_t deadline = now_ns() + LOCK_TIMEOUT;
    struct stat status;

    while (file->is_file) {
        const int fd = file->fd;

        if (!take_lock(file, deadline, error))
            return false;
        if (fstat(fd, &status)) {
            cannot_write(file, error);
            out_file_unlock(file);
            return false;
        }
        file->end = status.st_size;
        if (status.st_nlink || now_ns() > deadline)
            break;
        out_file_unlock(file);
        if (!open_path(file, error))
            return false;
        close(fd);
    }
    return true;
}

void out_file_unlock(const struct out_file *file)
{
    if (file->is_file)
        flock(file->fd, LOCK_UN);
}

bool out_file_empty(struct out_file *file, struct error *error)
{
    if (ftruncate(file->fd, 0))
        return cannot_write(file, error);
    file->end = 0;
    return true;
}

bool out_file_read_all(const struct out_file *file, struct buffer *text, struct error *error)
{
    char block[1 << 16];
    ssize_t count;

    while ((count = pread(file->fd, block, sizeof block, (off_t)text->size)) > 0 && !text->failed)
        buffer_add(text, block, (size_t)count);
    if (count < 0)
        return fail(error, "cannot read %s: %s", file->path, strerror(errno));
    if (text->failed)
        return out_of_memory(error);
    return true;
}

bool out_file_write_at(const struct out_file *file, int64_t at, struct bytes text)
{
    while (text.size) {
        const ssize_t count = file->is_file ? pwrite(file->fd, text.data, text.size, at)
                                            : write(file->fd, text.data, text.size);

        /* The parent process may have made a pipe non-blocking. */
        if (count < 0 && errno == EAGAIN) {
            sleep_on(&(struct pollfd){.fd = file->fd, .events = POLLOUT}, 1, NEVER);
            continue;
        }
        if (count < 0)
            return false;
        bytes_take(&text, (size_t)count);
        at += count;
    }
    return true;
}

static bool take_back(const struct out_file *file, int64_t at, const char *old_end)
{
    if (ftruncate(file->fd, file->end))
        return false;
    return out_file_write_at(file, at, (struct bytes){(const uint8_t *)old_end, strlen(old_end), false});
}

/* In one write, so that a kill leaves the old end or the new one. */
bool out_file_write(struct out_file *file, size_t replaced, struct buffer *text, struct error *error)
{
    const int64_t at = file->end - (int64_t)replaced;
    char old_end[MAX_REPLACED + 1];

    out_file_read(file, at, old_end, replaced + 1);
    const bool ok = !text->failed && out_file_write_at(file, at, buffer_bytes(text));

    if (ok) {
        file->end = at + (int64_t)text->size;
    } else if (text->failed) {
        out_of_memory(error);
    } else {
        cannot_write(file, error);
        if (file->is_file && !take_back(file, at, old_end))
            error_prefix(error, "a row is left half written: ");
    }
    out_file_unlock(file);
    buffer_free(text);
    return ok;
}

void out_file_read(const struct out_file *file, int64_t at, char *text, size_t size)
{
    const ssize_t count = file->is_file ? pread(file->fd, text, size - 1, at) : 0;

    text[max64(count, 0)] = '\0';
}
