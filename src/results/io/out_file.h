/* A file that grows by whole rows, under a lock that it shares with other runs; or a pipe or device. */
#ifndef RESULTS_IO_OUT_FILE_H
#define RESULTS_IO_OUT_FILE_H

#include "util/buffer.h"
#include "util/error.h"

#include <string.h>

/*
 * The earlier content of a file is lost only at the first out_file_begin_row, and a row that does not fit on
 * the disk is taken back. `end` is up to date only while the file is locked.
 */
struct out_file {
    const char *path; /* NULL: not wanted */
    int fd;
    bool is_file;       /* a regular file, which can be read, locked and patched */
    bool keeps_content; /* --append was given, or this run has written to it */
    bool created;       /* by this run; it is removed again if it stays empty */
    int64_t end;
};

static inline bool is_standard_output(const char *path)
{
    return path && (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"));
}

/* Whether both paths lead to one regular file. Either may be NULL or "-", which is no file. */
bool is_same_file(const char *a, const char *b);

bool out_file_open(struct out_file *file, const char *path, bool append, struct error *error);
bool out_file_close(struct out_file *file, struct error *error);
bool out_file_has_content(const struct out_file *file);

/* Keeps other writers out until out_file_write or out_file_unlock. */
bool out_file_lock(struct out_file *file, struct error *error);
void out_file_unlock(const struct out_file *file);

/* Locks the file, and empties it unless it keeps its content. */
bool out_file_begin_row(struct out_file *file, struct error *error);

enum { MAX_REPLACED = 7 };

/* Adds the text in place of the last `replaced` bytes, and unlocks the file. */
bool out_file_write(struct out_file *file, size_t replaced, struct bytes text, struct error *error);

/* As text. A pipe gives none. */
void out_file_read(const struct out_file *file, int64_t at, char *text, size_t size);

/* Does nothing if the byte is no longer `from`, as when another run has replaced the file. */
bool out_file_patch(struct out_file *file, int64_t at, char from, char to, struct error *error);

#endif
