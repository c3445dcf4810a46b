#ifndef CTRL_CHANNEL_H
#define CTRL_CHANNEL_H

#include "ctrl/messages.h"
#include "ctrl/transport.h"

#include <pthread.h>

/*
 * The control link: messages with deadlines. A sleeping thread of its own keeps heartbeats going in both
 * directions, so a peer that is busy is told from one that is gone.
 */
struct link;

struct message {
    enum message_type type;
    struct buffer body;
};

enum link_state {
    LINK_OPEN,
    LINK_ENDED,    /* the peer said goodbye, or refused */
    LINK_SILENT,   /* nothing came in time */
    LINK_STRANGER, /* the peer speaks some other protocol */
    LINK_BROKEN,
};

/* Takes the carrier, even on failure. The peer is a name for messages, such as "the server". */
struct link *link_open(struct carrier *carrier, const char *peer, int64_t timeout, struct error *error);

/* Says goodbye, or why not, and waits a moment for that to leave. */
void link_close(struct link *link, const char *refusal);

void link_set_timeout(struct link *link, int64_t timeout);

/* Queues the message and frees its body, which may be NULL. A failure shows in link_state. */
void link_send(struct link *link, enum message_type type, struct buffer *body);

/* The next message, if there is one. The caller frees its body. */
bool link_take(struct link *link, struct message *message);

/* A failure counts once the messages before it have been taken. The error may be NULL. */
enum link_state link_state(struct link *link, struct error *error);

/* Gives the link up, for a fault that only the caller could see. */
void link_break(struct link *link, enum link_state state, const struct error *cause);

bool link_await(struct link *link, enum message_type type, int64_t patience, struct message *message,
                struct error *error);

/* Rung for each message and for a failure. */
int link_waker(const struct link *link);
pthread_t link_thread(const struct link *link);

#endif
