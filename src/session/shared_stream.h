/* One multicast stream to several servers. One path sends it, and the others tell their servers what was
 * sent. */
#ifndef SESSION_SHARED_STREAM_H
#define SESSION_SHARED_STREAM_H

#include "config/capabilities.h"
#include "util/base.h"

#include <pthread.h>

/* No path goes beyond a step until every other has reached it or has left. */
enum stream_step { STREAM_AGREED = 1, STREAM_JOINED, STREAM_WARMED, STREAM_READY, STREAM_MEASURED };

/* One path's part. */
struct stream_member {
    struct shared_stream *stream;
    struct stream_member *next;
    enum stream_step reached; /* or 0 */
    int waker;                /* valid from the first step until it leaves */
    bool has_left;
};

/* The sender writes the members from device on before it reaches a step, and the others read them after it.
 */
struct shared_stream {
    pthread_mutex_t lock; /* for the state of the members */
    struct stream_member *members;
    const struct stream_member *sender;
    uint32_t psn; /* given to every server, since it names the group */

    char device[NAME_SIZE];
    int64_t size;
    uint32_t qpn;
    int64_t sent, window; /* of the warm-up, and then of the measurement */
};

void shared_stream_init(struct shared_stream *stream);

/* The first one added sends. Add all before any of them runs. */
void shared_stream_add(struct shared_stream *stream, struct stream_member *member);

void stream_reach(struct stream_member *member, enum stream_step step, int waker);

/* It may be called again. */
void stream_leave(struct stream_member *member);

bool stream_all_reached(struct shared_stream *stream, enum stream_step step);
bool stream_sender_reached(struct shared_stream *stream, enum stream_step step);

/* The member may be NULL, for a path that has its own stream. */
static inline bool stream_is_sent_by_another(const struct stream_member *member)
{
    return member && member != member->stream->sender;
}

#endif
