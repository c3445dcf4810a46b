#ifndef UNIT_SAMPLES_H
#define UNIT_SAMPLES_H

#include "ctrl/messages.h"

/* Made-up devices and messages, for the unit tests and as the fuzzers' seeds. */

static inline struct capabilities sample_device(enum fabric fabric)
{
    const bool full = fabric != FABRIC_IWARP;

    return (struct capabilities){
        .host = "node1",
        .version = "0.1.0",
        .device = "nic0",
        .firmware = "28.1",
        .boot_id = "b007",
        .fabric = fabric,
        .mtu = 2048,
        .port_mtu = 4096,
        .max_message = GIB,
        .max_qps = 4000,
        .max_depth = 16384,
        .max_cqe = 32767,
        .max_srq_depth = 8191,
        .max_inline = full ? 512 : 80,
        .max_reads_out = 16,
        .max_reads_in = 32,
        .has_atomics = full,
        .has_uc = full,
        .has_ud = full,
        .has_extended = full,
        .line_mbit = 100000,
        .pcie_mbit = UNSET,
        .numa_node = 1,
    };
}

static inline struct greeting sample_greeting(void)
{
    return (struct greeting){
        .protocol = PROTOCOL_VERSION,
        .capabilities = sample_device(FABRIC_ROCE),
        .lid = 7,
        .wants_grh = 1,
        .gid = "fe80::1",
        .timeout = 3 * SECOND,
        .wanted_device = "nic1:2",
        .wanted_cpus = "0-3",
        .wanted_gpu = "near",
        .wants_rails = 1,
        .rails = "nic0 192.0.2.1 up;",
    };
}

static inline struct step sample_step(void)
{
    return (struct step){STAGE_BUILT, {(const uint8_t *)"\0\1\2", 3, false}, 18616, INT64_MAX, "192.0.2.1"};
}

static inline void sample_outcome(struct outcome *outcome)
{
    *outcome = (struct outcome){
        .error = {STATUS_RNR_EXCEEDED, true, "no receive"},
        .tally = {1, 2, 3, 4, 5, 6, 7, 8, 9, {.min = UINT64_MAX, .ns_per_tick = 0.375}},
        .counters = {10, 11, 12, 13, 14, UNSET},
        .cpus = "2,4",
        .gpu = "0 H200",
        .numa_node = 1,
        .shares_cores = 1,
        .order_unknown = 1,
    };
    histogram_record(&outcome->tally.histogram, 100);
    histogram_record(&outcome->tally.histogram, 5000);
    histogram_record(&outcome->tally.histogram, UINT64_C(1) << 40);
}

#endif
