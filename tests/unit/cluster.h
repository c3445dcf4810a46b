/* A made-up cluster of 400 Gbit/s ports, as the input of a mesh's finding. */
#ifndef UNIT_CLUSTER_H
#define UNIT_CLUSTER_H

#include "check.h"

#include "results/conclude/mesh.h"
#include "util/clock.h"

struct cluster_shape {
    uint32_t ranks, rails;
    uint32_t hosts_per_group; /* 0: no groups */
};

struct end_names {
    char host[16], group[16], device[16];
};

/* Rank r is on host r / rails. It starts without paths. */
struct cluster {
    struct cluster_shape shape;
    struct end_names *names;
    struct mesh_end *ends;
    struct mesh_path *paths;
    struct mesh_map map;
};

static inline uint32_t host_of(struct cluster_shape shape, uint32_t rank)
{
    return rank / shape.rails;
}

static inline uint32_t group_of(struct cluster_shape shape, uint32_t rank)
{
    return shape.hosts_per_group ? host_of(shape, rank) / shape.hosts_per_group : 0;
}

static inline struct cluster cluster_open(struct cluster_shape shape)
{
    struct cluster c = {
        .shape = shape,
        .names = calloc(shape.ranks, sizeof *c.names),
        .ends = calloc(shape.ranks, sizeof *c.ends),
        .paths = malloc((size_t)shape.ranks * shape.ranks * sizeof *c.paths),
    };

    expect(c.names && c.ends && c.paths, "out of memory");
    for (uint32_t rank = 0; rank < shape.ranks; rank++) {
        struct end_names *names = &c.names[rank];

        text_append(names->host, sizeof names->host, "node%u", host_of(shape, rank));
        text_append(names->device, sizeof names->device, "mlx5_%u", rank % shape.rails);
        if (shape.hosts_per_group)
            text_append(names->group, sizeof names->group, "leaf%u", group_of(shape, rank));
        c.ends[rank] = (struct mesh_end){.host = names->host,
                                         .group = names->group,
                                         .device = names->device,
                                         .rank = rank,
                                         .rail = rank % shape.rails,
                                         .line_gbit_per_s = 400};
    }
    c.map = (struct mesh_map){.ends = c.ends,
                              .end_count = shape.ranks,
                              .paths = c.paths,
                              .point = point_unset(),
                              .pattern = MESH_PAIRS,
                              .tolerance = NAN};
    c.map.point.test = TEST_BW;
    c.map.point.size = 64 * KIB;
    c.map.point.depth = 128;
    return c;
}

static inline void cluster_add(struct cluster *c, uint32_t from, uint32_t to, double figure)
{
    c->paths[c->map.path_count++] = (struct mesh_path){(uint16_t)from, (uint16_t)to, .figure = (float)figure};
}

static inline struct mesh_finding cluster_find(const struct cluster *c)
{
    struct mesh_finding found;
    struct error error;

    expect_ok(mesh_find(&c->map, &found, &error), error);
    return found;
}

static inline void cluster_close(struct cluster *c)
{
    free(c->names);
    free(c->ends);
    free(c->paths);
}

#endif
