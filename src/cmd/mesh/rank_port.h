/* The RDMA port that a rank measures, and the server that the rank runs on it. */
#ifndef CMD_MESH_RANK_PORT_H
#define CMD_MESH_RANK_PORT_H

#include "run/rails.h"

struct rank_port {
    char device[2 * NAME_SIZE], gpu[NAME_SIZE];
    char address[NAME_SIZE]; /* the port's own or, with --tcp, any address of the host */
    bool tcp;
    const char *cpus;
    int64_t timeout, gid_index;
    int64_t ports_without_ip; /* active ports that were passed over for that reason */
    struct embedded server;
    struct error fault; /* if set, every path of this rank fails with it */
};

bool rank_port_check_lists(const struct net_options *net, struct error *error);

/* A host's ranks take the active ports that match, one after another. NULL if there is none. */
const struct rdma_address *rank_port_pick(const struct rdma_address *list, size_t count, const char *device,
                                          uint32_t local_rank);

struct active_port {
    struct port_name name;
    bool is_infiniband;
};

/* Likewise with --tcp. Unless a device is named, Ethernet ports are left out where there are InfiniBand
 * ports. */
const struct active_port *rank_port_pick_active(const struct active_port *list, size_t count,
                                                const char *device, uint32_t local_rank);

/* If either fails, it sets the port's fault. */
void rank_port_choose(struct rank_port *port, const struct net_options *net, uint32_t local_rank);
void rank_port_serve(struct rank_port *port, const char *subnets, uint32_t max_clients);

struct placement rank_port_placement(const struct rank_port *port);

#endif
