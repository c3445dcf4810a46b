/* The link between a job's coordinator and one member: messages on a TCP socket, or through ssh. */
#ifndef LAUNCH_LINK_H
#define LAUNCH_LINK_H

#include "config.h"
#include "ctrl/tlv.h"
#include "util/text.h"

/* Processes share a job only if this is equal. Raise the number when a message or an order changes. */
#define JOB_VERSION PACKAGE_VERSION "-2"

enum { MAX_LINK_MESSAGE = 64 << 20, MAX_HANDSHAKE_MESSAGE = 4096 };

enum link_message {
    LINK_CHALLENGE, /* to a member that has called over TCP */
    LINK_START,     /* to a member that ssh has started: struct link_start */
    LINK_HELLO,     /* from a member: struct link_hello */
    LINK_WELCOME,   /* the answer to a hello over TCP */
    LINK_REFUSAL,   /* either way, and the last message. The body is the reason */
    LINK_HEARTBEAT, /* a member answers each with one of its own */
    LINK_ORDER,     /* the first byte is an enum job_order */
    LINK_ANSWER,
    LINK_STOP, /* end the order at hand early, as on Ctrl-C */
    LINK_END,
    LINK_END_FOR_USAGE, /* the same, when a command line of the job is wrong */
    LINK_MESSAGE_COUNT,
};

/* Its descriptors do not block. They are the same, except in a process that ssh has started. */
struct link {
    int from, to;
    struct buffer in, out;
    size_t taken; /* of `in`, by the message that was last handed out */
    size_t limit; /* of a message that arrives */
    int64_t heard_at;
    bool has_ended; /* nothing more will arrive */
};

#define LINK_CLOSED ((struct link){.from = -1, .to = -1, .has_ended = true})

struct link link_on(int from, int to);
void link_close(struct link *link);

/* Writes what it can. The rest waits in link->out for link_flush(). A failure shows as the link's end. */
void link_send(struct link *link, enum link_message type, struct bytes body);
void link_send_fields(struct link *link, enum link_message type, const struct tlv_field *fields,
                      const void *object);
void link_send_text(struct link *link, enum link_message type, const char *text);
void link_flush(struct link *link);

/* Reads what has arrived. */
void link_fill(struct link *link);

/* The next whole message, if any. Its body lasts until the next call. What is no message ends the link. */
bool link_take(struct link *link, enum link_message *type, struct bytes *body);

/* Sleeps until the link or the other descriptor, which may be -1, is ready. Then it reads and writes. */
void link_wait(struct link *link, int other, int64_t deadline);

/* Waits for the next message. False at the deadline, the link's end or a request to stop. */
bool link_await(struct link *link, int64_t deadline, enum link_message *type, struct bytes *body);

/* A peer's text, cut to size and cleaned. */
void link_text(char *to, size_t size, struct bytes body);

/* A member's first message. */
struct link_hello {
    char version[NAME_SIZE], host[NAME_SIZE];
    char usage[ERROR_SIZE]; /* what is wrong with its command line, or empty */
    int64_t local_rank;     /* as its launcher counts, or UNSET */

    /* Through ssh: the two ends of that connection, or empty. */
    char address[NAME_SIZE], coordinator_address[NAME_SIZE];

    /* Over TCP. */
    int64_t rank, ranks;
    struct bytes challenge, proof;
};

struct link_start {
    struct bytes key;
    struct bytes words; /* the command line, each word with its NUL. None for the server of --ssh */
    int64_t patience;   /* with a silent coordinator */
};

extern const struct tlv_field link_hello_fields[], link_start_fields[];

/* For tables of fields. */
#define FIELD_AT(tag, member, field_type) \
    .name = #member, .type = (field_type), .offset = offsetof(struct tag, member)
#define TEXT_FIELD(tag, member) FIELD_AT(tag, member, TLV_TEXT), .limit = sizeof((struct tag *)0)->member
#define NUMBER_FIELD(tag, member, max) FIELD_AT(tag, member, TLV_NUMBER), .limit = (max)
#define BYTES_FIELD(tag, member) FIELD_AT(tag, member, TLV_BYTES)

#endif
