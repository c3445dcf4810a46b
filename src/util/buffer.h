/* Byte buffers for building and reading messages. */
#ifndef UTIL_BUFFER_H
#define UTIL_BUFFER_H

#include "util/base.h"

/* Bytes that grow at the end. `failed` records a lack of memory, to be checked once after the last add. */
struct buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

/* Bytes that are read from the front. Reading past the end gives zeros and is remembered. */
struct bytes {
    const uint8_t *data;
    size_t size;
    bool overrun;
};

void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);                /* without its NUL */
void buffer_add_number(struct buffer *buffer, uint64_t number, size_t width); /* big-endian */
void buffer_drop(struct buffer *buffer, size_t size);                         /* from the front */
void buffer_free(struct buffer *buffer);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->size, false};
}

struct bytes bytes_take(struct bytes *bytes, size_t size);
uint64_t bytes_take_number(struct bytes *bytes, size_t width);
void put_number(uint8_t *to, uint64_t number, size_t width);

#endif
