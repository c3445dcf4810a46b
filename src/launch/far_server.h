/* --ssh: a server on each HOST for the length of one run, with a fresh key and a free port. */
#ifndef LAUNCH_FAR_SERVER_H
#define LAUNCH_FAR_SERVER_H

#include "launch/job.h"
#include "run/rails.h"

/* It starts zeroed. The network options point into it, so close it last, and also after a failure. */
struct far_servers {
    struct host_list listed, distinct;
    struct buffer hosts; /* as net_options.hosts takes them */
    struct started_server *started;
    struct job_request request;
    struct job *job;
};

/* Expands ranges and @FILE in net->hosts, with or without --ssh. What fails here is wrong usage. */
bool far_servers_list(struct far_servers *servers, const struct launch_options *launch,
                      struct net_options *net, struct error *error);

/* Does nothing without --ssh. A host where no server starts gets a fault, so that its rail gives failed rows.
 */
void far_servers_start(struct far_servers *servers, const struct launch_options *launch,
                       struct net_options *net);
void far_servers_close(struct far_servers *servers);

/* The far end, in a process that ssh has started. */
enum exit_code far_server_run(void);

#endif
