/* A file that grows by whole rows, under a lock that it shares with other runs; or a pipe or device. */
#ifndef RESULTS_IO_OUT_FILE_H
#define RESULTS_IO_OUT_FILE_H

#include "util/buffer.h"
#include "util/error.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A row that does not fit on the disk is taken back. `end` is up to date only while the file is locked. */
struct out_file {
    const char *path; /* NULL: not wanted */
    int fd;
    bool is_file; /* a regular file, which can be read, locked and patched */
    bool created; /* by this run; it is removed again if it stays empty */
    int64_t end;
};

static inline bool is_standard_output(const char *path)
{
    return path && (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"));
}

/* Whether both paths lead to one regular file. Either may be NULL or "-", which is no file. */
bool is_same_file(const char *a, const char *b);

bool out_file_open(struct out_file *file, const char *path, struct error *error);
bool out_file_close(struct out_file *file, struct error *error);

/* Keeps other writers out until out_file_write or out_file_unlock. */
bool out_file_lock(struct out_file *file, struct error *error);
void out_file_unlock(const struct out_file *file);

/* These three are for a locked file. */
bool out_file_empty(struct out_file *file, struct error *error);
bool out_file_read_all(const struct out_file *file, struct buffer *text, struct error *error);
bool out_file_write_at(const struct out_file *file, int64_t at, struct bytes text); /* errno has the cause */

enum { MAX_REPLACED = 7 };

/* Adds the text in place of the last `replaced` bytes, frees it, and unlocks the file. */
bool out_file_write(struct out_file *file, size_t replaced, struct buffer *text, struct error *error);

/* As text. A pipe gives none. */
void out_file_read(const struct out_file *file, int64_t at, char *text, size_t size);

#endif
