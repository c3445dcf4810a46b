#include "ctrl/hello.h"

#include "ctrl/frame.h"
#include "util/text.h"

#include <string.h>

#define REJECTION_MAGIC UINT32_C(0x52444e4f) /* "RDNO" */

void hello_encode(uint8_t data[HELLO_SIZE], const struct hello *hello)
{
    put_number(data, WIRE_MAGIC, 4);
    put_number(data + 4, PROTOCOL_VERSION, 2);
    put_number(data + 6, hello->kind, 2);
    put_number(data + 8, hello->index, 4);
    put_number(data + 12, hello->cookie, 8);
}

bool hello_decode(struct bytes data, struct hello *hello, struct error *error)
{
    if (data.size < HELLO_SIZE || bytes_take_number(&data, 4) != WIRE_MAGIC)
        return fail(error, "it is not rdmabench; perftest and rping use other protocols");
    const int version = (int)bytes_take_number(&data, 2);
    if (version != PROTOCOL_VERSION)
        return fail(
            error,
            "the peer uses protocol version %d and this host uses version %d; upgrade the older rdmabench",
            version, PROTOCOL_VERSION);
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
