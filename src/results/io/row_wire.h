/* The form in which a rank of a mesh sends its rows. */
#ifndef RESULTS_IO_ROW_WIRE_H
#define RESULTS_IO_ROW_WIRE_H

#include "results/row.h"
#include "util/buffer.h"

/* A row of any kind, from a run on one path. */
struct path_row {
    struct row row;
    struct counters counters[2];       /* by side */
    const struct histogram *histogram; /* or NULL */
};

/*
 * Every setting, column and counter is sent, in the order of its table and without its name, because a job
 * can have millions of rows. So only ranks with an equal format, which is a hash of those tables, may share a
 * job.
 */
uint64_t row_wire_format(void);

void row_wire_add(struct buffer *out, const struct path_row *entry);

/* If the entry has a histogram, that is put in `room`. */
bool row_wire_take(struct bytes *in, struct path_row *entry, struct histogram *room, struct error *error);

#endif
