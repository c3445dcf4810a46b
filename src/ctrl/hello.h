/* The bytes around the messages: the header of each, and the private data of rdma_cm's connect, accept and
 * reject. */
#ifndef CTRL_HELLO_H
#define CTRL_HELLO_H

#include "ctrl/messages.h"
#include "util/buffer.h"
#include "util/error.h"

/* The header that separates control messages in the byte stream. */

/* Each message follows a header: "RDMB", its type (1 byte) and its length (3 bytes). */
enum { FRAME_HEADER = 8, LARGEST_MESSAGE = 4 << 20 };

#define WIRE_MAGIC UINT32_C(0x52444d42)

struct frame {
    bool whole; /* the whole body has arrived */
    enum message_type type;
    size_t size; /* of the body, once the header has arrived */
    struct bytes body;
};

void frame_put(struct buffer *out, enum message_type type, struct bytes body);
void frame_put_text(struct buffer *out, enum message_type type, const char *text);

/* Looks at the front of a stream. Fails as soon as the bytes cannot be the start of a message. */
bool frame_peek(struct bytes in, struct frame *frame, struct error *error);

/* Transports pad private data with zeros, so only its length and its magic number identify it. */
enum { HELLO_SIZE = 20, LONGEST_REASON = 143, REJECTION_SIZE = 4 + LONGEST_REASON + 1 };

enum hello_kind {
    HELLO_CONTROL,
    HELLO_DATA,  /* one QP of a point, on iWARP */
    HELLO_PROBE, /* asks to be rejected, with a reason */
};

#define PROBE_REASON "a rejection was asked for"

struct hello {
    enum hello_kind kind;
    uint32_t index;
    uint64_t cookie;
};

/* Otherwise the error says to upgrade. */
bool protocol_matches(int version, struct error *error);

void hello_encode(uint8_t data[HELLO_SIZE], const struct hello *hello);
bool hello_decode(struct bytes data, struct hello *hello, struct error *error);

/* Returns the size. */
uint8_t rejection_encode(uint8_t data[REJECTION_SIZE], const char *reason);
bool rejection_decode(struct bytes data, char reason[LONGEST_REASON + 1]);

#endif
