#ifndef OUTPUT_OUT_FILE_H
#define OUTPUT_OUT_FILE_H

#include "util/buffer.h"
#include "util/error.h"

#include <string.h>

/*
 * A file that grows by whole rows, or a stream. What a file held before is lost only when the first row is
 * written, and a row that does not fit the disk is taken back. Other runs may be appending to it too.
 */
struct sink {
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

bool sink_open(struct sink *sink, const char *path, bool append, struct error *error);
bool sink_close(struct sink *sink, struct error *error);
bool sink_is_same_file(const struct sink *sink, const char *path);
bool sink_would_replace(const struct sink *sink);

/* Keeps other writers out until sink_write or sink_unlock, and brings sink->end up to date. */
bool sink_lock(struct sink *sink, struct error *error);
void sink_unlock(const struct sink *sink);

enum { MAX_REPLACED = 7 };

/* The text replaces the last few bytes of a file. */
bool sink_write(struct sink *sink, size_t replaced, struct bytes text, struct error *error);

/* As text. A stream gives none. */
void sink_read(const struct sink *sink, int64_t at, char *text, size_t size);

bool sink_patch(struct sink *sink, int64_t at, char byte, struct error *error);
bool sink_release(struct sink *sink, struct error *error);

#endif
