/* The named fields that make up the body of a control message. */
#ifndef CTRL_TLV_H
#define CTRL_TLV_H

#include "util/buffer.h"
#include "util/error.h"

/*
 * A message body is a series of named fields, all big-endian:
 *
 *     needed (1 byte)  name length (1)  name  value length (4)  value
 *
 * A reader skips a field that it does not know, unless it is marked as needed: then it refuses it by name.
 */
enum tlv_type { TLV_NUMBER, TLV_TEXT, TLV_BYTES };

struct tlv_field {
    const char *name;
    enum tlv_type type;
    size_t offset;
    int64_t limit; /* the largest number, or the size of the text's array */
    bool optional; /* a number that may be absent, and is then UNSET */
};

struct tlv_item {
    bool needed;
    char name[256];
    struct bytes value;
};

void tlv_put_bytes(struct buffer *out, const char *name, bool needed, const void *value, size_t size);
void tlv_put_number(struct buffer *out, const char *name, bool needed, int64_t value);
bool tlv_next(struct bytes *in, struct tlv_item *item, struct error *error);
bool tlv_number(const struct tlv_item *item, int64_t limit, int64_t *value, struct error *error);
bool tlv_skip(const struct tlv_item *item, struct error *error);

/* The table ends with a NULL name. Decoded bytes point into the input, and decoded text is cleaned. */
void tlv_encode(struct buffer *out, const struct tlv_field *fields, const void *object);
bool tlv_decode(struct bytes in, const struct tlv_field *fields, void *object, struct error *error);

#define protocol_error(error, ...) fail_with(error, ERROR_PROTOCOL, "protocol error: " __VA_ARGS__)

#endif
