/* Keeps the paths of one multicast stream in step. */
#include "session/shared_stream.h"

#include "util/random.h"
#include "util/wait.h"

void shared_stream_init(struct shared_stream *stream)
{
    *stream =
        (struct shared_stream){.lock = PTHREAD_MUTEX_INITIALIZER, .psn = (uint32_t)random_bits() & 0xffffff};
}

void shared_stream_add(struct shared_stream *stream, struct stream_member *member)
{
    *member = (struct stream_member){.stream = stream, .next = stream->members};
    stream->members = member;
    if (!stream->sender)
        stream->sender = member;
}

static void wake_members(const struct shared_stream *stream)
{
    for (const struct stream_member *member = stream->members; member; member = member->next)
        if (member->reached && !member->has_left)
            waker_signal(member->waker);
}

void stream_reach(struct stream_member *member, enum stream_step step, int waker)
{
    pthread_mutex_lock(&member->stream->lock);
    member->reached = step;
    member->waker = waker;
    wake_members(member->stream);
    pthread_mutex_unlock(&member->stream->lock);
}

void stream_leave(struct stream_member *member)
{
    pthread_mutex_lock(&member->stream->lock);
    member->has_left = true;
    wake_members(member->stream);
    pthread_mutex_unlock(&member->stream->lock);
}

bool stream_all_reached(struct shared_stream *stream, enum stream_step step)
{
    bool all = true;

    pthread_mutex_lock(&stream->lock);
    for (const struct stream_member *member = stream->members; member; member = member->next)
        all &= member->has_left || member->reached >= step;
    pthread_mutex_unlock(&stream->lock);
    return all;
}

bool stream_sender_reached(struct shared_stream *stream, enum stream_step step)
{
    pthread_mutex_lock(&stream->lock);
    const bool has_reached = stream->sender->reached >= step;
    pthread_mutex_unlock(&stream->lock);
    return has_reached;
}
