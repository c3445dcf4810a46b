/* Folds messages that are alike into one line, for display. */
#ifndef RESULTS_MESSAGE_COUNTS_H
#define RESULTS_MESSAGE_COUNTS_H

#include "util/error.h"

#include <stdio.h>

enum { MESSAGE_KINDS = 24 };

/* Messages that differ only in their numbers, kept as one example and a count. */
struct message_counts {
    struct message_count {
        char text[ERROR_SIZE], where[2 * NAME_SIZE];
        int64_t count;
    } entries[MESSAGE_KINDS];
    size_t count;
};

/* The latest becomes the example. True if it is the first of its kind. */
bool message_counts_add(struct message_counts *counts, const char *where, const char *text);

/* Adds each of a row's notes. */
void message_counts_add_notes(struct message_counts *counts, const char *where, const char *notes);

/* Each kind that came at least so many times. */
void message_counts_print(const struct message_counts *counts, FILE *out, const char *prefix, int64_t least);

#endif
