/* The table of commands. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "util/base.h"

enum command {
    COMMAND_BW,
    COMMAND_LAT,
    COMMAND_DEPTH,
    COMMAND_RNR,
    COMMAND_LOAD,
    COMMAND_PATHS,
    COMMAND_CONNECT,
    COMMAND_REGISTER,
    COMMAND_TUNE,
    COMMAND_MESH,
    COMMAND_WATCH,
    COMMAND_SERVER,
    COMMAND_DEVICES,
    COMMAND_CHECK,
    COMMAND_ACCEPT,
    COMMAND_REPORT,
    COMMAND_COMPARE,
    COMMAND_COUNT
};

struct cmdline;
struct error;
struct test_sweep;

struct command_spec {
    const char *name, *purpose;
    const char *operands; /* as --help shows them; NULL for none */
    size_t least_operands, most_operands;
    bool reads_operands; /* they are files, which no output may replace */
    bool runs_test;      /* it takes the settings, and runs sweeps of `test` unless a plan or an operand names
                            another */
    int64_t test;
    const char *only_settings; /* the options of those that it takes, between spaces; NULL for all that the
                                  test does */
    bool is_job;               /* a launcher may start it many times, and only the first process prints */
    const char *examples;
    const char *common; /* the options that --help shows, between spaces */
    bool (*add_presets)(struct test_sweep *test,
                        struct error *error); /* its own, beside the test's; or NULL */
    enum exit_code (*run)(struct cmdline *cmdline);
};

extern const struct command_spec commands[COMMAND_COUNT];

/* UNSET if there is none. */
int64_t command_named(const char *name);

/* The first word is the command's name. */
enum exit_code command_run(enum command command, int count, char *const *words);

#endif
