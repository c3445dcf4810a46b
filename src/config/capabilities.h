#ifndef CONFIG_CAPABILITIES_H
#define CONFIG_CAPABILITIES_H

#include "util/base.h"

/* These numbers cross the wire. */
enum fabric { FABRIC_IB, FABRIC_ROCE, FABRIC_IWARP };

extern const char *const fabric_names[], *const fabric_titles[];

/* What one end's port can do, as its device answered when asked. */
struct capabilities {
    char host[NAME_SIZE], version[NAME_SIZE], device[NAME_SIZE], firmware[NAME_SIZE];
    char boot_id[NAME_SIZE]; /* with the device, tells whether both ends share one port */
    int64_t fabric, mtu, port_mtu, max_message;
    int64_t max_qps, max_depth, max_cqe, max_srq_depth, max_inline;
    int64_t max_reads_out, max_reads_in;
    int64_t has_atomics, has_uc, has_ud, has_extended;
    int64_t line_mbit, pcie_mbit, numa_node; /* UNSET where unknown */
    int64_t gpu_memory;
    int64_t is_software;
};

bool ends_share_a_port(const struct capabilities ends[2]);

#endif
