/* The header that separates control messages in the byte stream. */
#ifndef CTRL_FRAME_H
#define CTRL_FRAME_H

#include "ctrl/messages.h"

/* Each message follows a header: "RDMB", its type (1 byte) and its length (3 bytes). */
enum { FRAME_HEADER = 8, LARGEST_MESSAGE = 4 << 20 };

#define WIRE_MAGIC UINT32_C(0x52444d42)

struct frame {
    bool whole; /* the whole body has arrived */
    enum message_type type;
    struct bytes body;
};

void frame_put(struct buffer *out, enum message_type type, struct bytes body);
void frame_put_text(struct buffer *out, enum message_type type, const char *text);

/* Looks at the front of a stream. Fails as soon as the bytes cannot be the start of a message. */
bool frame_peek(struct bytes in, struct frame *frame, struct error *error);

#endif
