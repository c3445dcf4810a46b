/* The check command: is this host, the path to another, or a fleet of hosts ready for RDMA? */
#ifndef CMD_CHECK_CHECK_H
#define CMD_CHECK_CHECK_H

#include "cmd/check/inspect.h"
#include "launch/launch.h"
#include "results/io/files.h"

struct check_request {
    struct check_options options;
    struct net_options net;
    struct launch_options launch;
    struct file_names files;
};

/* Checks this host and, if the options name a server, the path to that server. */
enum exit_code check_run(const struct check_request *request);

#endif
