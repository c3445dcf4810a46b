/* Maps buffers from a file or a device. */
#include "mem/file.h"

#include "util/units.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A buffer's part of the file. The list is in the order of `start`. */
struct stretch {
    struct stretch *next;
    uint8_t *base;
    int64_t start, end;
};

static struct stretch *stretches;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool map_stretch(int fd, const char *name, struct stretch *stretch, struct error *error)
{
    struct stat status;

    if (fstat(fd, &status))
        return fail(error, "cannot read %s: %s", name, strerror(errno));
    /* Touching a page beyond the end would kill the process. */
    if (S_ISREG(status.st_mode) && status.st_size < stretch->end)
        return fail(error, "%s has %s, and the buffers need %s or more; give a larger file", name,
                    show_bytes((double)status.st_size).text, show_bytes((double)stretch->end).text);
    stretch->base = mmap(NULL, (size_t)(stretch->end - stretch->start), PROT_READ | PROT_WRITE, MAP_SHARED,
                         fd, stretch->start);
    if (stretch->base == MAP_FAILED)
        return fail(error, "cannot map %s at offset %s: %s", name, show_size(stretch->start).text,
                    strerror(errno));
    return true;
}

static bool add_stretch(int fd, const struct mapped_file *file, struct stretch *stretch, int64_t size,
                        struct error *error)
{
    struct stretch **link = &stretches;
    int64_t start = file->offset;

    for (; *link && (*link)->start < start + size; link = &(*link)->next)
        start = max64(start, (*link)->end);
    *stretch = (struct stretch){.next = *link, .start = start, .end = start + size};
    if (!map_stretch(fd, file->path, stretch, error))
        return false;
    *link = stretch;
    return true;
}

static bool allocate(const struct mem_source *source, uint8_t **base, size_t *size, struct error *error)
{
    const int fd = open(source->file.path, O_RDWR | O_CLOEXEC);

    if (fd < 0)
        return fail(error, "cannot open %s to map it: %s", source->file.path, strerror(errno));

    struct stretch *stretch = malloc(sizeof *stretch);

    *size = (size_t)round_up((int64_t)*size, getpagesize());
    pthread_mutex_lock(&lock);
    const bool ok =
        stretch ? add_stretch(fd, &source->file, stretch, (int64_t)*size, error) : out_of_memory(error);
    pthread_mutex_unlock(&lock);
    close(fd);
    if (!ok || !stretch) {
        free(stretch);
        return false;
    }
    *base = memset(stretch->base, 0, *size);
    return true;
}

static void release(const struct mem_source *source, uint8_t *base, size_t size)
{
    struct stretch **link = &stretches;

    (void)source;
    pthread_mutex_lock(&lock);
    while ((*link)->base != base)
        link = &(*link)->next;

    struct stretch *stretch = *link;

    *link = stretch->next;
    munmap(base, size);
    pthread_mutex_unlock(&lock);
    free(stretch);
}

const struct mem_ops file_memory = {.allocate = allocate, .free = release};

void mapped_file_describe(struct mapped_file file, char *text, size_t size)
{
    text_copy(text, size, is_mapped_file(file) ? file.path : "");
    if (*text && file.offset)
        text_append(text, size, "+%s", show_size(file.offset).text);
    text_clean(text);
}
