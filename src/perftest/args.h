/* Reads one of perftest's command lines, and checks that it is possible. */
#ifndef PERFTEST_ARGS_H
#define PERFTEST_ARGS_H

#include "perftest/lenient.h"

struct flag_value {
    const char *text; /* NULL: not given */
    int64_t number;   /* 1 for a switch, the index of a word, nanoseconds; UNSET for text and lists */
    double decimal;
};

/* One command line. Text points into its words or into lenient, so it must outlive its copies. */
struct invocation {
    const struct tool *tool;
    const char *host; /* NULL: this is the server */
    struct flag_value values[FLAG_COUNT];
    struct lenient_value lenient[FLAG_COUNT];
    bool is_ignored[MAX_FLAGS]; /* by the row of an option that was given */
};

/* The first word names the tool. */
bool invocation_read(struct invocation *invocation, int count, char *const *words, struct error *error);
bool invocation_set(struct invocation *invocation, const struct flag *flag, const char *text,
                    struct error *error);

/* Refuses what could run on no device. */
bool invocation_is_possible(const struct invocation *invocation, struct error *error);

static inline bool is_given(const struct invocation *invocation, enum flag_id id)
{
    return invocation->values[id].text;
}

static inline const char *text_of(const struct invocation *invocation, enum flag_id id)
{
    return invocation->values[id].text;
}

static inline enum side side_of(const struct invocation *invocation)
{
    return invocation->host ? SIDE_CLIENT : SIDE_SERVER;
}

static inline bool uses_rdma_cm(const struct invocation *invocation)
{
    return is_given(invocation, FLAG_RDMA_CM) || is_given(invocation, FLAG_CONTROL_CM);
}

static inline size_t ports_of(const struct invocation *invocation)
{
    return is_given(invocation, FLAG_DUAL_PORT) ? 2 : 1;
}

/* As given, else perftest's default where that depends on no device, else UNSET. */
int64_t number_of(const struct invocation *invocation, enum flag_id id);

enum op op_of(const struct invocation *invocation);
bool has_several_sizes(const struct invocation *invocation);
bool values_match(const struct invocation *a, const struct invocation *b, enum flag_id id);

/* The value of --flow_label. Returns how many labels it lists, or 0 if it is no such list. */
size_t flow_labels_read(const char *text, int64_t *first, bool *are_consecutive);

#endif
