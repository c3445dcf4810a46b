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

/*
 * main() begins with this, which notes the command line for --hosts. In a process that ssh has started, it
 * replaces the command line with the coordinator's. False if the process has nothing more to do than to exit.
 */
bool launch_init(int *count, char ***words, enum exit_code *code);

/* Whether this process is the one of its job that prints. True if it is in no job. */
bool launch_is_first(const struct launch_options *options);

#endif
