/* Encodes the rows that a rank sends to rank 0 after a run. */
#ifndef CMD_MESH_ROW_BATCH_H
#define CMD_MESH_ROW_BATCH_H

#include "results/row.h"
#include "stats/side_stats.h"
#include "util/buffer.h"

/* One row of a batch. A test without repeats sends one row for each path, which is both run and summary. */
struct path_row {
    uint32_t server;
    bool is_run;     /* one repeat, for the CSV and JSON files */
    bool is_summary; /* all repeats of the path together, with the counters and buckets */
    struct row row;
    struct counters counters[2]; /* by side */
    struct bytes buckets;        /* may be empty */
};

/*
 * Every setting, column and counter is sent, in the order of its table and without its name, because a job
 * can have millions of rows. So only ranks with an equal format, which is a hash of those tables, may share a
 * job.
 */
uint64_t row_batch_format(void);

void row_batch_add(struct buffer *out, const struct path_row *entry);

/* The entry's buckets point into the input. */
bool row_batch_next(struct bytes *in, struct path_row *entry, struct error *error);

void buckets_encode(struct buffer *out, const struct histogram *histogram);
bool buckets_decode(struct bytes in, struct histogram *histogram, struct error *error);

#endif
