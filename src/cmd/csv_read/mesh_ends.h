/* Identifies the ends of mesh paths by host and port, which stay the same when a launcher renumbers ranks. */
#ifndef CMD_CSV_READ_MESH_ENDS_H
#define CMD_CSV_READ_MESH_ENDS_H

#include "cmd/csv_read/results.h"

/* Sets the place of each mesh row. False when memory runs out. */
bool assign_mesh_places(struct results *results);

/* The rank of an end, which the rail column spells HOST/RANK. */
int64_t mesh_end_rank(const struct results *results, uint32_t end);

#endif
