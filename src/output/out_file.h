#ifndef OUTPUT_OUT_FILE_H
#define OUTPUT_OUT_FILE_H

#include "util/buffer.h"
#include "util/error.h"

#include <string.h>

/*
 * A file that grows by whole rows, or a stream. What a file held before is lost only when the first row is
 * written, and a row that does not fit the disk is taken back. Other runs may be appending to it too.
 */
struct out_file {
    const char *path; /* NULL: not wanted */
    int fd;
    bool is_file, keeps_content, created;
    int64_t end;

    bool holds; /* a stream keeps its rows back, so that they can still be patched */
    struct buffer held;
};

static inline bool is_standard_output(const char *path)
{
    return path && (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"));
}

bool out_file_open(struct out_file *file, const char *path, bool append, struct error *error);
bool out_file_close(struct out_file *file, struct error *error);
bool out_file_is_same_file(const struct out_file *file, const char *path);
bool out_file_would_replace(const struct out_file *file);

/* Keeps other writers out until out_file_write or out_file_unlock, and brings sink->end up to date. */
bool out_file_lock(struct out_file *file, struct error *error);
void out_file_unlock(const struct out_file *file);

enum { MAX_REPLACED = 7 };

/* The text replaces the last few bytes of a file. */
bool out_file_write(struct out_file *file, size_t replaced, struct bytes text, struct error *error);

/* As text. A stream gives none. */
void out_file_read(const struct out_file *file, int64_t at, char *text, size_t size);

bool out_file_patch(struct out_file *file, int64_t at, char byte, struct error *error);
bool out_file_release(struct out_file *file, struct error *error);

#endif
