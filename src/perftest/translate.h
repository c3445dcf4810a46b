#ifndef PERFTEST_TRANSLATE_H
#define PERFTEST_TRANSLATE_H

#include "perftest/merge.h"
#include "session/handshake.h"

/* Sets aside the options that the others leave without a meaning, or that these devices cannot take. */
bool deal_fit(struct deal *deal, const struct session *session, struct error *error);

/* The point that perftest would run at a size. Where the size is UNSET it is the default. */
struct point deal_point(struct deal *deal, const struct capabilities ends[2], int64_t size);

static inline bool is_timed(const struct invocation *invocation)
{
    return is_given(invocation, FLAG_DURATION) || is_given(invocation, FLAG_ENDLESS);
}

#endif
