/* Decides which saved rows are of one point and one place, and which settings a set of points sweeps. */
#ifndef RESULTS_MATCH_H
#define RESULTS_MATCH_H

#include "results/store.h"

/* Decides which rows belong to the same point. */

/* Sets key and loose_key, which are equal for the same point in every file. False when memory runs out. */
bool assign_keys(struct results *results);

/* Where a row was measured: the host, device and memory of each end. */

enum place_part {
    PLACE_CLIENT,
    PLACE_SERVER,
    PLACE_DEVICE,
    PLACE_SERVER_DEVICE,
    PLACE_GPU,
    PLACE_SERVER_GPU,
    PLACE_MMAP,
    PLACE_SERVER_MMAP,
    PLACE_PARTS
};

/* A mask of parts has the bit 1 << part for each. */
enum { PLACE_HOSTS = 1 << PLACE_CLIENT | 1 << PLACE_SERVER, PLACE_ALL = (1 << PLACE_PARTS) - 1 };

/*
 * Ids in texts. A mesh path has its sender as the client and its receiver as the server, and where several
 * ranks share a device, the later ones have "#2", "#3" and so on after its name.
 */
struct place {
    uint32_t parts[PLACE_PARTS];
};

extern const char *const place_part_names[PLACE_PARTS];

/* Sets each row's place. False when memory runs out. */
bool assign_places(struct results *results);

/* The mask of the parts that differ among sets of the same rail, mesh paths aside. False without memory. */
bool varying_parts(const struct results *results, const repeat_set_list *sets, unsigned *parts);

/* Appends such as "server node3, device mlx5_1". */
void name_add_place(struct name *name, const struct results *results, unsigned parts,
                    const struct csv_row *row);

static inline const struct place *place_of(const struct results *results, const struct csv_row *row)
{
    return intern_value(&results->places, row->place);
}

/* A row that failed may have ended before it knew its devices and GPUs. */
static inline bool part_is_known(const struct results *results, const struct csv_row *row,
                                 enum place_part part)
{
    return place_of(results, row)->parts[part] != NO_TEXT || csv_row_is_measured(row);
}

/* Identifies the ends of mesh paths by host and port, which stay the same when a launcher renumbers ranks. */

/* Sets the place of each mesh row. False when memory runs out. */
bool assign_mesh_places(struct results *results);

/* Finds the settings that a set of points sweeps. */

/* The settings that are not the same in all of the sets. */
struct axes varying_axes(const struct results *results, const repeat_set_list *sets);

/* Removes the axes that only follow the others or the source, except those to keep. False without memory. */
bool keep_swept(const struct results *results, const repeat_set_list *sets, const struct axes *keep,
                struct axes *axes);

/* How many values the axis takes, counted up to a limit. */
size_t count_values(const struct results *results, const repeat_set_list *sets, const struct column *axis);

#endif
