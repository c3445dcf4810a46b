/* Merges the client's and the server's command lines into one plan. */
#ifndef PERFTEST_MERGE_H
#define PERFTEST_MERGE_H

#include "ctrl/messages.h"
#include "perftest/args.h"

/*
 * Under perftest's names each end has a command line, but there is still one plan. So the ends exchange
 * their options in the handshake, and both work out the same result.
 */
struct merged_args {
    struct invocation own;
    struct invocation merged; /* equal to own until has_peer_args; the peer's values point into peer_text */
    char own_text[TEST_ARGS_SIZE], peer_text[TEST_ARGS_SIZE];
    bool has_peer_args;
    bool noted[FLAG_COUNT]; /* each option gets at most one note */
};

/* Takes the command line in args->own, and drops the options that have no meaning in its test. */
bool merge_init(struct merged_args *args, struct error *error);

/* The text is the peer's own_text. It is empty if the peer is a plain rdmabench server. */
bool merge_peer_args(struct merged_args *args, const char *peer_text, struct error *error);

/*
 * Says once, if this end was given the option, why it does not hold as given. Scripts search the output for
 * numbers and for words such as "error" and "BW", and take a line of five words for a row: a reason has none
 * of those.
 */
void merge_note(struct merged_args *args, enum flag_id id, const char *reason);

/* The same, and the option counts as not given from now on. */
void merge_drop(struct merged_args *args, enum flag_id id, const char *reason);

#endif
