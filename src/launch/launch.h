/* The options that say how the other processes of a run are started and found. */
#ifndef LAUNCH_LAUNCH_H
#define LAUNCH_LAUNCH_H

#include "util/base.h"

/* NULL or UNSET where an option was not given. */
struct launch_options {
    bool ssh;
    const char *ssh_command, *hosts, *coordinator;
    int64_t rank, ranks;
};

#endif
