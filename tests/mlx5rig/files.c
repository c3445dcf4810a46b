/* The calls into libc by which rdma-core reaches the kernel. Those about other files pass through. */
#include "rig.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/netlink.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define VERBS_NODE "/dev/infiniband/uverbs0"
#define CM_NODE "/dev/infiniband/rdma_cm"
#define SYSFS_DEVICES "/sys/class/infiniband/" /* for programs that ignore SYSFS_PATH */
#define STAND_IN "/dev/null"                   /* sysfs gives its device number */

enum { MAX_FILES = 1 << 20 };

static uint32_t handles[MAX_FILES];
static int fd_limit;

static bool is_ours(int fd)
{
    return fd >= 0 && fd < MAX_FILES && handles[fd];
}

static int result_of(int status)
{
    if (status)
        errno = status;
    return status ? -1 : 0;
}

struct file *file_of(int fd, enum kind kind)
{
    return is_ours(fd) ? object_at(kind, handles[fd]) : NULL;
}

void files_forget(void)
{
    memset(handles, 0, (size_t)fd_limit * sizeof *handles);
}

int file_open(enum kind kind)
{
    struct file *file = object_new(kind, NULL);

    if (!file)
        return result_of(ENOMEM);
    const int fd = kind == CONTEXT ? NEXT(open)(STAND_IN, O_RDWR | O_CLOEXEC) : events_open(file);
    if (fd < 0 || fd >= MAX_FILES) {
        object_free(file);
        return result_of(EMFILE);
    }
    handles[fd] = file->head.handle;
    fd_limit = fd < fd_limit ? fd_limit : fd + 1;
    return fd;
}

/* Refused netlink, libibverbs looks in SYSFS_PATH, which must exist by then. */
API int socket(int domain, int type, int protocol)
{
    if (domain != AF_NETLINK || protocol != NETLINK_RDMA)
        return NEXT(socket)(domain, type, protocol);
    host_open();
    return result_of(EPROTONOSUPPORT);
}

API int open(const char *path, int flags, ...)
{
    const enum kind kind = !strcmp(path, VERBS_NODE) ? CONTEXT : !strcmp(path, CM_NODE) ? CM_CHANNEL : FREE;
    va_list rest;

    va_start(rest, flags);
    const mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (!strncmp(path, SYSFS_DEVICES, strlen(SYSFS_DEVICES))) {
        char ours[PATH_MAX];

        snprintf(ours, sizeof ours, "%s%s", settings.folder, path + strlen("/sys"));
        return NEXT(open)(ours, flags, mode);
    }
    if (kind == FREE)
        return NEXT(open)(path, flags, mode);
    if (kind == CM_CHANNEL && settings.efa)
        return result_of(ENOENT);
    if (result_of(host_join()))
        return -1;
    host_lock();
    const int fd = file_open(kind);
    host_unlock();
    return fd;
}

API int close(int fd)
{
    if (is_ours(fd)) {
        host_lock();
        objects_abandon(self, handles[fd]);
        handles[fd] = 0;
        host_unlock();
    }
    return NEXT(close)(fd);
}

static const char *real_path(const char *path)
{
    return !strcmp(path, VERBS_NODE) || !strcmp(path, CM_NODE) ? STAND_IN : path;
}

API int stat(const char *path, struct stat *status)
{
    return NEXT(stat)(real_path(path), status);
}

API int access(const char *path, int mode)
{
    return NEXT(access)(real_path(path), mode);
}

API int fstat(int fd, struct stat *status)
{
    return is_ours(fd) ? NEXT(stat)(STAND_IN, status) : NEXT(fstat)(fd, status);
}

/* What libraries built on a glibc before 2.33 call instead. */
int __xstat(int version, const char *path, struct stat *status);
int __fxstat(int version, int fd, struct stat *status);

API int __xstat(int version, const char *path, struct stat *status)
{
    (void)version;
    return stat(path, status);
}

API int __fxstat(int version, int fd, struct stat *status)
{
    (void)version;
    return fstat(fd, status);
}

API ssize_t write(int fd, const void *message, size_t size)
{
    struct file *context = file_of(fd, CONTEXT);

    if (file_of(fd, CM_CHANNEL))
        return result_of(cm_write(fd, message, size)) ?: (ssize_t)size;
    if (!context)
        return NEXT(write)(fd, message, size);
    host_lock();
    const int status = uverbs_write(context, message, size);
    host_unlock();
    return result_of(status) ?: (ssize_t)size;
}

API int ioctl(int fd, unsigned long request, ...)
{
    struct file *context = file_of(fd, CONTEXT);
    va_list rest;

    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (!context || request != RDMA_VERBS_IOCTL)
        return NEXT(ioctl)(fd, request, argument);
    host_lock();
    const int status = uverbs_ioctl(context, argument);
    host_unlock();
    return result_of(status);
}

API void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    struct file *context = flags & MAP_ANONYMOUS ? NULL : file_of(fd, CONTEXT);

    if (!context)
        return NEXT(mmap)(address, length, protection, flags, fd, offset);
    host_lock();
    void *page = settings.efa ? efa_map(context, offset, length, protection) : uar_map(context, offset);
    host_unlock();
    return page;
}
