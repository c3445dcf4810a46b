/* The check command: is this host, and the path to another, ready for RDMA? */
#ifndef CMD_CHECK_CHECK_H
#define CMD_CHECK_CHECK_H

#include "launch/launch.h"
#include "results/io/files.h"
#include "run/rails.h"

struct check_options {
    const char *expect; /* or NULL */
    int64_t dscp;       /* or UNSET */
    bool strict, loopback;
};

struct check_request {
    struct check_options options;
    struct net_options net;
    struct launch_options launch;
    struct file_names files;
};

/* Checks this host and, if the options name a server, the path to that server. */
enum exit_code check_run(const struct check_request *request);

#endif
