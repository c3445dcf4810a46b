/* A survey of this host's RDMA ports and GPUs, for the devices and check commands. */
#ifndef CMD_DEVICES_SURVEY_H
#define CMD_DEVICES_SURVEY_H

#include "mem/gpu.h"
#include "verbs/port.h"

/* What can be learnt of one port without creating a QP. With a fault, only the name and the PCI data hold. */
struct port_facts {
    struct port_name name;
    struct error fault; /* why it cannot be queried */
    struct ibv_device_attr device;
    struct ibv_port_attr attr;
    enum link_layer link_layer;
    int64_t line_mbit, bond_members;
    struct locality place;
    char netdev[IF_NAMESIZE], pci_address[16];
    struct netdev base_netdev;       /* beneath that netdev, if it is a VLAN */
    char folder[IBV_SYSFS_PATH_MAX]; /* the device's, in sysfs */
    char driver[NAME_SIZE];          /* its name, and its version if it has one */
    bool is_virtual_function;
    struct ibv_gid_entry *gids;
    size_t gid_count, address_count;
    size_t gids_elsewhere; /* in other network namespaces; they are not listed */
};

struct survey {
    struct port_facts *ports; /* sorted by name */
    size_t count;
    struct rdma_address *addresses;
    size_t address_count;
    struct error cm_fault; /* why rdma_cm cannot be used */
};

/* Of the ports that match a list of NAME[:PORT]. Free it even on failure. */
bool survey_take(struct survey *survey, const char *only, struct error *error);
void survey_free(struct survey *survey);

/* The port's addresses, the best first, and then NULL. */
const struct rdma_address *survey_address(const struct survey *survey, const struct port_facts *port,
                                          size_t index);

static inline bool port_is_usable(const struct port_facts *port)
{
    return port->attr.state == IBV_PORT_ACTIVE && port->fault.status == STATUS_OK;
}

const char *port_state_name(const struct port_facts *port);

/* How the GPU's side of GPUDirect could work: "dma-buf", "peer-memory", or NULL for not at all. */
const char *gpu_registration(const struct gpu_facts *gpu);

const struct port_facts *gpu_nearest_port(const struct gpu_facts *gpu, const struct survey *survey,
                                          enum distance *distance);

#endif
