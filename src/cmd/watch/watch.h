/* `watch`: light probes to standing servers, on every rail and many flows, until it is stopped. */
#ifndef CMD_WATCH_WATCH_H
#define CMD_WATCH_WATCH_H

#include "results/io/files.h"
#include "run/rails.h"

enum { MAX_WATCHED_HOSTS = 1024, MAX_WATCHED_PATHS = 8192 };

/* NULL or UNSET where an option was not given. */
struct watch_options {
    const char *listen;
    int64_t interval, flows, dscp, duration;
};

struct watch_request {
    struct watch_options options;
    struct net_options net; /* its hosts are a host list or @FILE */
    struct file_names files;
    const struct server_options *readers; /* its --allow list is for --listen */
    bool quiet;
};

enum exit_code watch_run(const struct watch_request *request);

#endif
