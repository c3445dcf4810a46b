#ifndef OUTPUT_MESSAGE_COUNTS_H
#define OUTPUT_MESSAGE_COUNTS_H

#include "util/error.h"

#include <stdio.h>

enum { DIGEST_KINDS = 24 };

/* Messages that differ only in their numbers, kept as one example and a count. */
struct digest {
    struct digest_entry {
        char text[ERROR_SIZE], where[2 * NAME_SIZE];
        int64_t count;
    } entries[DIGEST_KINDS];
    size_t count;
};

/* The latest becomes the example. True if it is the first of its kind. */
bool digest_add(struct digest *digest, const char *where, const char *text);

/* Each kind that came at least so many times. */
void digest_print(const struct digest *digest, FILE *out, const char *prefix, int64_t least);

#endif
