/* What one end's port can do. */
#ifndef CONFIG_CAPABILITIES_H
#define CONFIG_CAPABILITIES_H

#include "config/transports.h"

/* These numbers cross the wire. */
enum link_layer { LINK_LAYER_IB, LINK_LAYER_ROCE, LINK_LAYER_IWARP, LINK_LAYER_EFA };

extern const char *const link_layer_names[], *const link_layer_titles[];

/* As the device answered when asked. Every number is an int64_t, because the struct crosses the wire. */
struct capabilities {
    char host[NAME_SIZE], version[NAME_SIZE], device[NAME_SIZE], firmware[NAME_SIZE];
    char boot_id[NAME_SIZE]; /* with the device, tells whether both ends share one port */
    int64_t link_layer, mtu, port_mtu, max_message;
    int64_t max_qp, max_qp_wr, max_cqe, max_srq_wr, max_inline;
    int64_t max_qp_init_rd_atom, max_qp_rd_atom;
    int64_t has_atomics, has_extended;
    int64_t lacks_extended_ud; /* ibv_wr_* works on RC, and is refused on UD */
    int64_t prefers_classic;   /* extended verbs are used only if they are asked for */
    int64_t has_direct;        /* libmlx5 drives it, and this CPU has the barriers for writing its queues */
    int64_t has_transport[TRANSPORT_COUNT];  /* that of RC does not cross the wire: all but EFA have it */
    int64_t max_srd_read, max_srd_write;     /* bytes, or 0; a send is bound by max_message */
    int64_t line_mbit, pcie_mbit, numa_node; /* UNSET where unknown */
    int64_t bond_members; /* line_mbit is their sum, and a QP uses only one; UNSET for a plain port */
    int64_t gpu_memory;
    int64_t is_software;
    int64_t max_sge, max_read_sge;
    int64_t steers_by_flow_label; /* its GID is RoCE v2, so the flow label sets the UDP source port */
};

bool ends_share_a_port(const struct capabilities ends[2]);

#endif
