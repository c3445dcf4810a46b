/* Translates perftest's options and defaults into a point. */
#ifndef PERFTEST_TRANSLATE_H
#define PERFTEST_TRANSLATE_H

#include "perftest/merge.h"
#include "session/handshake.h"

/* Drops the options that have no meaning beside the others, or that these devices cannot take. */
bool translate_drop_inapplicable(struct merged_args *args, const struct session *session,
                                 struct error *error);

/* The point that perftest would run at a size. Where the size is UNSET it is the default. */
struct point translate_point(struct merged_args *args, const struct capabilities ends[2], int64_t size);

static inline bool is_timed(const struct invocation *invocation)
{
    return is_given(invocation, FLAG_DURATION) || is_given(invocation, FLAG_ENDLESS);
}

#endif
