#include "ctrl/frame.h"

#include <string.h>

void frame_put(struct buffer *out, enum message_type type, struct bytes body)
{
    buffer_add_number(out, WIRE_MAGIC, 4);
    buffer_add_number(out, type, 1);
    buffer_add_number(out, body.size, 3);
    buffer_add(out, body.data, body.size);
}

void frame_put_text(struct buffer *out, enum message_type type, const char *text)
{
    frame_put(out, type, (struct bytes){.data = (const uint8_t *)text, .size = strlen(text)});
}

bool frame_peek(struct bytes in, struct frame *frame, struct error *error)
{
    const size_t seen = in.size < 4 ? in.size : 4;

    frame->whole = false;
    if (bytes_take_number(&in, seen) != (uint64_t)WIRE_MAGIC >> 8 * (4 - seen))
        return protocol_error(error, "a control message is garbled");
    frame->type = (enum message_type)bytes_take_number(&in, 1);
    const size_t length = bytes_take_number(&in, 3);
    if (length > LARGEST_MESSAGE)
        return protocol_error(error, "a control message of %zu bytes is oversized", length);
    if (frame->type > MESSAGE_GOODBYE && frame->type < MESSAGE_SKIPPABLE)
        return protocol_error(error, "a control message has the unknown type %d", frame->type);
    frame->body = bytes_take(&in, length);
    frame->whole = !in.overrun;
    return true;
}
