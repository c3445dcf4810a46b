/* The table of commands, and the function that runs each. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/cmdline.h"

struct command_spec {
    const char *name, *operands, *purpose;
    size_t least_operands, most_operands;
    const char *examples;
    enum exit_code (*run)(struct cmdline *cmdline);
};

extern const struct command_spec commands[COMMAND_COUNT];

/* UNSET if there is none. */
int64_t command_named(const char *name);

/* The first word is the command's name. */
enum exit_code command_run(enum command command, int count, char *const *words);

#endif
