#ifndef UNIT_SAMPLES_H
#define UNIT_SAMPLES_H

#include "ctrl/messages.h"

/* Made-up devices and messages, for the unit tests and as the fuzzers' seeds. */

static inline struct capabilities sample_device(enum link_layer link_layer)
{
    const bool full = link_layer != LINK_LAYER_IWARP;

    return (struct capabilities){
        .host = "node1",
        .version = "0.1.0",
        .device = "nic0",
        .firmware = "28.1",
        .boot_id = "b007",
        .link_layer = link_layer,
        .mtu = 2048,
        .port_mtu = 4096,
        .max_message = GIB,
        .max_qp = 4000,
        .max_qp_wr = 16384,
        .max_cqe = 32767,
        .max_srq_wr = 8191,
        .max_inline = full ? 512 : 80,
        .max_qp_init_rd_atom = 16,
        .max_qp_rd_atom = 32,
        .has_atomics = full,
        .has_transport[TRANSPORT_UC] = full,
        .has_transport[TRANSPORT_UD] = full,
        .has_extended = full,
        .line_mbit = 100000,
        .pcie_mbit = UNSET,
        .numa_node = 1,
    };
}

static inline struct caps_msg sample_caps_msg(void)
{
    return (struct caps_msg){
        .capabilities = sample_device(LINK_LAYER_ROCE),
        .lid = 7,
        .wants_grh = 1,
        .gid = "fe80::1",
        .gid_offers = "0 v1 fe80::1;1 v2 fe80::1;",
        .timeout = 3 * SECOND,
        .wanted_device = "nic1:2",
        .wanted_cpus = "0-3",
        .wanted_gpu = "near",
        .wants_rails = 1,
        .rails = "nic0 192.0.2.1 up;",
    };
}

static inline struct stage_msg sample_stage_msg(void)
{
    return (struct stage_msg){
        STAGE_BUILT, {(const uint8_t *)"\0\1\2", 3, false},   18616, INT64_MAX, "192.0.2.1",
        "0-3",       {1, 0, {4096, 1, 104, 10000, 7, 14, 16}}};
}

static inline void sample_side_result(struct side_result *side_result)
{
    *side_result = (struct side_result){
        .error = {.status = STATUS_RNR_EXCEEDED, .symptom = true, .text = "no receive"},
        .stats = {1, 2, 3, 4, 5, 6, 7, 8, 9, .verified = 20, .unverified = 21,
                  .histogram = {.min = UINT64_MAX, .ns_per_tick = 0.375}},
        .counters = {10, 11, 12, 13, 14, UNSET},
        .cpus = "2,4",
        .gpu = "0 H200",
        .numa_node = 1,
        .shares_cores = 1,
        .order_unknown = 1,
    };
    histogram_record(&side_result->stats.histogram, 100);
    histogram_record(&side_result->stats.histogram, 5000);
    histogram_record(&side_result->stats.histogram, UINT64_C(1) << 40);
}

#endif
