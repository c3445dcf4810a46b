/* Rebuilds one point of a mesh from its rows, for the finding and for the order of the heat map. */
#ifndef CMD_REPORT_MESH_MAP_H
#define CMD_REPORT_MESH_MAP_H

#include "cmd/report/section.h"
#include "results/conclude/mesh.h"

/* An end's index is its id in `ids`, whose values are the ends' ids in texts. */
struct saved_mesh {
    struct mesh_map map;
    struct intern_table ids;
    LIST(struct mesh_end) ends;
    LIST(struct mesh_path) paths;
};

/* False without memory. Free it either way. */
bool saved_mesh_build(struct saved_mesh *mesh, const struct results *results,
                      const struct chart_series *series);
void saved_mesh_free(struct saved_mesh *mesh);

/* The end with this id in texts, or NULL. */
const struct mesh_end *saved_mesh_end(const struct saved_mesh *mesh, uint32_t text);

#endif
