/* Encodes and decodes frame headers, and the private data of rdma_cm. */
#include "ctrl/hello.h"

#include "util/text.h"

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
    if (frame->type >= MESSAGE_TYPES && frame->type < MESSAGE_SKIPPABLE)
        return protocol_error(error, "a control message has the unknown type %d", frame->type);
    frame->size = length;
    frame->body = bytes_take(&in, length);
    frame->whole = !in.overrun;
    return true;
}

#define REJECTION_MAGIC UINT32_C(0x52444e4f) /* "RDNO" */

void hello_encode(uint8_t data[HELLO_SIZE], const struct hello *hello)
{
    put_number(data, WIRE_MAGIC, 4);
    put_number(data + 4, PROTOCOL_VERSION, 2);
    put_number(data + 6, hello->kind, 2);
    put_number(data + 8, hello->index, 4);
    put_number(data + 12, hello->cookie, 8);
}

bool protocol_matches(int version, struct error *error)
{
    if (version == PROTOCOL_VERSION)
        return true;
    return fail_with(
        error, ERROR_REJECTED,
        "the peer uses protocol version %d and this host uses version %d; upgrade the older rdmabench",
        version, PROTOCOL_VERSION);
}

bool hello_decode(struct bytes data, struct hello *hello, struct error *error)
{
    if (data.size < HELLO_SIZE || bytes_take_number(&data, 4) != WIRE_MAGIC)
        return fail(error, "it is not rdmabench; perftest and rping use other protocols");
    if (!protocol_matches((int)bytes_take_number(&data, 2), error))
        return false;
    hello->kind = (enum hello_kind)bytes_take_number(&data, 2);
    hello->index = (uint32_t)bytes_take_number(&data, 4);
    hello->cookie = bytes_take_number(&data, 8);
    return true;
}

uint8_t rejection_encode(uint8_t data[REJECTION_SIZE], const char *reason)
{
    put_number(data, REJECTION_MAGIC, 4);
    text_copy((char *)data + 4, LONGEST_REASON + 1, reason);
    return (uint8_t)(4 + strlen((const char *)data + 4) + 1);
}

bool rejection_decode(struct bytes data, char reason[LONGEST_REASON + 1])
{
    if (data.size <= 4 || bytes_take_number(&data, 4) != REJECTION_MAGIC)
        return false;
    const size_t length = data.size < LONGEST_REASON ? data.size : LONGEST_REASON;
    memcpy(reason, data.data, length);
    reason[length] = '\0';
    text_clean(reason);
    return true;
}
