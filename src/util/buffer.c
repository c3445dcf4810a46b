#include "util/buffer.h"

#include "util/list.h"

#include <stdlib.h>
#include <string.h>

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    if (!size || buffer->failed)
        return;
    buffer->data = list_grown(buffer->data, &buffer->capacity, buffer->size + size, 1);
    buffer->failed = !buffer->data || size > buffer->capacity - buffer->size;
    if (buffer->failed)
        return;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
}

void put_number(uint8_t *to, uint64_t number, size_t width)
{
    for (size_t i = width; i--; number >>= 8)
        to[i] = (uint8_t)number;
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_number(struct buffer *buffer, uint64_t number, size_t width)
{
    uint8_t bytes[sizeof number];

    put_number(bytes, number, width);
    buffer_add(buffer, bytes, width);
}

void buffer_drop(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size && buffer->size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

struct bytes bytes_take(struct bytes *bytes, size_t size)
{
    const struct bytes taken = {bytes->data, size, false};

    if (size > bytes->size) {
        *bytes = (struct bytes){.overrun = true};
        return *bytes;
    }
    if (size)
        bytes->data += size;
    bytes->size -= size;
    return taken;
}

uint64_t bytes_take_number(struct bytes *bytes, size_t width)
{
    const struct bytes taken = bytes_take(bytes, width);
    uint64_t number = 0;

    for (size_t i = 0; i < taken.size; i++)
        number = number << 8 | taken.data[i];
    return number;
}
