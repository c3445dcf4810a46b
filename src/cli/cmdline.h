#ifndef CLI_CMDLINE_H
#define CLI_CMDLINE_H

#include "cli/plan_file.h"

/* A command line, with its plan file, turned into what is to be done. */
struct form {
    enum command command;
    struct arguments arguments;
    struct plan_file plan;
    struct choices choices;
    struct study *studies; /* of a test; settled */
    size_t study_count;
    char device[2 * NAME_SIZE]; /* --device with --ib-port */
};

/* Everything that is refused here is wrong usage. Free the form even on failure. */
bool form_read(struct form *form, enum command command, int count, char *const *words, struct error *error);

/* The second half of that, once the arguments and any plan are in the form. */
bool form_settle(struct form *form, struct error *error);
void form_free(struct form *form);

#endif
