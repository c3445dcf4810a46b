/* The control connection: messages with deadlines, and heartbeats that tell a busy peer from a lost one. */
#ifndef CTRL_CHANNEL_H
#define CTRL_CHANNEL_H

#include "ctrl/messages.h"
#include "ctrl/transport.h"

#include <pthread.h>

/* A thread of its own, which mostly sleeps, moves the bytes and sends the heartbeats. */
struct ctrl;

struct message {
    enum message_type type;
    struct buffer body;
};

enum ctrl_state {
    CTRL_OPEN,
    CTRL_ENDED,          /* the peer said goodbye, or refused */
    CTRL_SILENT,         /* nothing came in time */
    CTRL_OTHER_PROTOCOL, /* the peer speaks some other protocol */
    CTRL_BROKEN,
};

/* Owns the transport, even on failure. The peer is a name for messages, such as "the server". */
struct ctrl *ctrl_open(struct ctrl_transport *transport, const char *peer, int64_t timeout,
                       struct error *error);

/* Refuses large messages until a plan has come, so that a connection without a test holds little memory. */
void ctrl_limit_until_plan(struct ctrl *ctrl);

/*
 * Fails with ERROR_NOT_YET if in this time nothing has come and nothing has been delivered. Such a connection
 * has fallen on a dead path, and a new one may take another.
 */
void ctrl_expect_delivery(struct ctrl *ctrl, int64_t within);

/* Once the process is asked to stop, the peer has a short time to end its point. Then the channel fails. */
void ctrl_obey_stop(struct ctrl *ctrl);

/* The goodbye will tell the peer that the run failed. The peer then sees the code ERROR_REJECTED. */
void ctrl_set_failure(struct ctrl *ctrl, const char *cause);

/* Sends a goodbye, or the refusal if it is not NULL, and waits briefly for it to be delivered. */
void ctrl_close(struct ctrl *ctrl, const char *refusal);

void ctrl_set_timeout(struct ctrl *ctrl, int64_t timeout);

/* Queues the message and frees its body, which may be NULL. A failure shows in ctrl_state. */
void ctrl_send(struct ctrl *ctrl, enum message_type type, struct buffer *body);

/* The next message, if there is one. The caller frees its body. */
bool ctrl_take(struct ctrl *ctrl, struct message *message);

/* A failure counts once the messages before it have been taken. The error may be NULL. */
enum ctrl_state ctrl_state(struct ctrl *ctrl, struct error *error);

/* Ends the connection, for a fault that only the caller can detect. */
void ctrl_break(struct ctrl *ctrl, enum ctrl_state state, const struct error *cause);

/* Waits for the next message, whatever its type. */
bool ctrl_await_any(struct ctrl *ctrl, int64_t timeout_ns, struct message *message, struct error *error);
bool ctrl_await(struct ctrl *ctrl, enum message_type type, int64_t timeout_ns, struct message *message,
                struct error *error);

/* Becomes readable for each message and for a failure. */
int ctrl_waker(const struct ctrl *ctrl);
pthread_t ctrl_thread(const struct ctrl *ctrl);

#endif
