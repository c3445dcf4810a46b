/* Turns a command line and its plan file into options and sweeps. */
#ifndef CLI_CMDLINE_H
#define CLI_CMDLINE_H

#include "cli/plan_file.h"
#include "launch/far_server.h"

/* A command line, with its plan file, turned into what is to be done. */
struct cmdline {
    enum command command;
    struct arguments arguments;
    struct plan_file plan;
    struct options options;
    struct test_sweep *tests; /* finalized; none unless the command is a test */
    size_t test_count;
    struct key key;             /* of --key-file */
    char device[2 * NAME_SIZE]; /* --device with --ib-port */
    struct far_servers servers; /* of HOST */
};

/* Everything that is refused here is wrong usage. Call cmdline_free even on failure. */
bool cmdline_read(struct cmdline *cmdline, enum command command, int count, char *const *words,
                  struct error *error);

/* The second half of that, once the arguments and any plan have been read. */
bool cmdline_apply(struct cmdline *cmdline, struct error *error);

/* Of what is valid, but probably not meant. */
void cmdline_warn(const struct cmdline *cmdline);
void cmdline_free(struct cmdline *cmdline);

#endif
