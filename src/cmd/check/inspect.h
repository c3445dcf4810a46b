/* The checks themselves. Each adds its findings to a host's check, and prints nothing. */
#ifndef CMD_CHECK_INSPECT_H
#define CMD_CHECK_INSPECT_H

#include "cmd/check/findings.h"
#include "cmd/devices/survey.h"
#include "run/rails.h"

struct check_options {
    const char *expect, *suspects; /* or NULL */
    int64_t dscp;                  /* or UNSET */
    bool strict, loopback;
};

/* Everything that can be checked without another host. The options have been found valid. */
void inspect_host(struct host_check *check, const struct check_options *options,
                  const struct net_options *net);

/* The path of one rail, which is connected or has its fault. */
void inspect_path(struct host_check *check, struct rail *rail, int64_t dscp);

/* The rest are the parts of inspect_host. */

struct inspection {
    struct host_check *check;
    struct survey survey;
    struct gpu_facts gpus[MAX_GPUS];
    size_t gpu_count;
    int64_t dscp;
};

typedef void port_check(const struct inspection *inspection, const struct port_facts *port,
                        const struct topic *topic);

/* Calls the check for each active port. */
void inspect_each_port(const struct inspection *inspection, const char *subject, const char *part,
                       port_check *check);

void inspect_ports(const struct inspection *inspection);
void inspect_cards(const struct inspection *inspection);
void inspect_loopback(const struct inspection *inspection, const struct net_options *net);

/* The flow control of a RoCE port, for traffic with this DSCP or, if that is UNSET, with any. */
void judge_qos(const struct topic *topic, const struct netdev_qos *qos, bool has_vlan, int64_t dscp);

/* A NIC with the memory of one NUMA node or GPU. */
struct loopback_pairing {
    const struct port_facts *port;
    const struct gpu_facts *gpu; /* or NULL */
    int64_t node;
    enum distance distance;
    double gbit_per_s; /* NAN if it could not be measured */
};

/*
 * The median rate of the other pairings of the same kind, distance and line rate, if this one is far below
 * it; otherwise NAN.
 */
double loopback_shortfall(const struct loopback_pairing *pairings, size_t count, size_t index);

#endif
