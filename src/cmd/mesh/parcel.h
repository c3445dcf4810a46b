#ifndef CMD_MESH_PARCEL_H
#define CMD_MESH_PARCEL_H

#include "output/row.h"
#include "stats/side_stats.h"
#include "util/buffer.h"

/*
 * A parcel is the entries that a rank sends to rank 0 after a run. There may be millions, so their fields go
 * by position, with no names: all ranks are known to be of one version.
 */
struct entry {
    uint32_t server;
    bool is_run;     /* a row for the files */
    bool is_summary; /* all the path's repeats, with the two members below; a single run is both */
    struct row row;
    struct counters counters[2]; /* by side */
    struct bytes buckets;        /* may be empty */
};

void parcel_add(struct buffer *out, const struct entry *entry);

/* The entry's buckets point into the input. */
bool parcel_next(struct bytes *in, struct entry *entry, struct error *error);

void buckets_encode(struct buffer *out, const struct histogram *histogram);
bool buckets_decode(struct bytes in, struct histogram *histogram, struct error *error);

#endif
