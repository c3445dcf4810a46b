/* The check command: is this host, and the path to another, ready for RDMA? */
#ifndef CMD_CHECK_CHECK_H
#define CMD_CHECK_CHECK_H

#include "run/rails.h"

/* Checks this host and, if the options name a server, the path to that server. */
enum exit_code check_run(const struct net_options *net);

#endif
