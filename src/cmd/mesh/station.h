#ifndef CMD_MESH_STATION_H
#define CMD_MESH_STATION_H

#include "sweep/rails.h"

/* A rank's own port, and the server on it. */
struct station {
    char device[2 * NAME_SIZE], gpu[NAME_SIZE], address[NAME_SIZE];
    const char *cpus;
    int64_t timeout;
    struct embedded server;
    struct error fault; /* why none of its paths can run */
};

bool station_lists_are_valid(const struct net_options *net, struct error *error);

/* Of the active ports that match, a host's ranks take one after another. NULL if there is none. */
const struct rdma_address *station_port(const struct rdma_address *list, size_t count, const char *device,
                                        uint32_t local_rank);

/* Both leave a failure in the fault. */
void station_choose(struct station *station, const struct net_options *net, uint32_t local_rank);
void station_serve(struct station *station, const char *subnets, uint32_t most_clients);

struct placement station_place(const struct station *station);

#endif
