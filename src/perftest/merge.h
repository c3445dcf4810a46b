#ifndef PERFTEST_MERGE_H
#define PERFTEST_MERGE_H

#include "ctrl/messages.h"
#include "perftest/args.h"

/*
 * Under perftest's names each end has a command line, but there is still one plan. So the ends tell each
 * other their options as they greet, and both work out the same result.
 */
struct deal {
    struct invocation own;
    struct invocation joint; /* this end's own, until the ends have met */
    char terms[TEST_ARGS_SIZE], heard[TEST_ARGS_SIZE];
    bool has_met;
    bool told[FLAG_COUNT];
};

/* Takes the command line in deal->own, and sets aside what has no meaning in its test. */
bool deal_open(struct deal *deal, struct error *error);

/* The text is the other end's terms. A plain rdmabench server has none. */
bool deal_meet(struct deal *deal, const char *heard, struct error *error);

/*
 * Says once, if this end was given the option, why it does not hold as given. Scripts search the output for
 * numbers and for words such as "error" and "BW", and take a line of five words for a row: a reason has none
 * of those.
 */
void deal_notice(struct deal *deal, enum flag_id id, const char *reason);

/* The same, and the option counts as not given from now on. */
void deal_drop(struct deal *deal, enum flag_id id, const char *reason);

#endif
