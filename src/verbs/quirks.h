/* The table of what differs between RDMA devices and cannot be asked through verbs. */
#ifndef VERBS_QUIRKS_H
#define VERBS_QUIRKS_H

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>

/* All false is a device that keeps to the specification. docs/devices.md gives the source of each row. */
struct quirks {
    uint32_t vendor_id;
    uint32_t first_part, last_part; /* both 0 for all parts of the vendor */
    bool is_software;

    /* ibv_create_cq_ex refuses any flag. */
    bool refuses_cq_flags;

    /* It answers a WR with immediate data with EINVAL, and nothing else tells that it lacks them. */
    bool may_lack_immediates;

    /* ibv_next_poll ends the poll when it finds nothing. The ibv_end_poll that must follow corrupts the CQ.
     */
    bool next_poll_ends_poll;

    /* ibv_wr_* reports a full send queue this many entries early. */
    int spare_sends;

    /* Before rdma-core 52, ibv_wr_* writes a wrong owner bit when the queue wraps. No call gives the version.
     */
    bool prefers_classic;

    /* ibv_query_qp may give the traffic class shifted right by two. */
    bool may_report_dscp;

    /* It accepts min_rnr_timer, and keeps a timer of its own. */
    bool ignores_rnr_timer;

    /* On RoCE v2, the flow label does not set the UDP source port. */
    bool ignores_flow_label;

    /* Its firmware chooses that port, and ibv_query_qp gives it in place of the flow label. */
    bool has_own_udp_sport;

    /* Its library cannot create a queue that the kernel maps at this offset; or 0. */
    uint32_t bad_mmap_offset;
};

const struct quirks *quirks_of(const struct ibv_device_attr *attr);

#endif
