/* Encodes and decodes named fields by a table. */
#include "ctrl/tlv.h"

#include "util/text.h"

#include <string.h>

void tlv_put_bytes(struct buffer *out, const char *name, bool needed, const void *value, size_t size)
{
    buffer_add_number(out, needed, 1);
    buffer_add_number(out, strlen(name), 1);
    buffer_add(out, name, strlen(name));
    buffer_add_number(out, size, 4);
    buffer_add(out, value, size);
}

void tlv_put_number(struct buffer *out, const char *name, bool needed, int64_t value)
{
    uint8_t bytes[sizeof value];

    put_number(bytes, (uint64_t)value, sizeof bytes);
    if (value != UNSET)
        tlv_put_bytes(out, name, needed, bytes, sizeof bytes);
}

static void take_text(char *to, size_t size, struct bytes from)
{
    const size_t length = from.size < size ? from.size : size - 1;

    if (from.size)
        memcpy(to, from.data, length);
    to[length] = '\0';
    text_clean(to);
}

bool tlv_next(struct bytes *in, struct tlv_item *item, struct error *error)
{
    item->needed = bytes_take_number(in, 1);
    const size_t name_size = bytes_take_number(in, 1);
    take_text(item->name, sizeof item->name, bytes_take(in, name_size));
    const size_t value_size = bytes_take_number(in, 4);
    item->value = bytes_take(in, value_size);
    if (in->overrun)
        return protocol_error(error, "a control message ends in the middle of a field");
    return true;
}

bool tlv_number(const struct tlv_item *item, int64_t limit, int64_t *value, struct error *error)
{
    struct bytes bytes = item->value;
    const uint64_t number = bytes_take_number(&bytes, sizeof number);

    if (item->value.size != sizeof number || number > (uint64_t)limit)
        return protocol_error(error, "the field '%.40s' holds an impossible value", item->name);
    *value = (int64_t)number;
    return true;
}

bool tlv_skip(const struct tlv_item *item, struct error *error)
{
    if (item->needed)
        return unsupported(error, "this version of rdmabench does not know '%.40s'; upgrade it", item->name);
    return true;
}

void tlv_encode(struct buffer *out, const struct tlv_field *fields, const void *object)
{
    for (const struct tlv_field *field = fields; field->name; field++) {
        const void *member = (const char *)object + field->offset;
        const struct bytes *bytes = member;

        if (field->type == TLV_NUMBER)
            tlv_put_number(out, field->name, false, *(const int64_t *)member);
        else if (field->type == TLV_TEXT)
            tlv_put_bytes(out, field->name, false, member, strlen(member));
        else
            tlv_put_bytes(out, field->name, false, bytes->data, bytes->size);
    }
}

static bool take_field(const struct tlv_field *field, const struct tlv_item *item, void *object,
                       struct error *error)
{
    void *member = (char *)object + field->offset;

    if (field->type == TLV_NUMBER)
        return tlv_number(item, field->limit, member, error);
    if (field->type == TLV_TEXT)
        take_text(member, (size_t)field->limit, item->value);
    else
        *(struct bytes *)member = item->value;
    return true;
}

static void clear_fields(const struct tlv_field *fields, void *object)
{
    for (const struct tlv_field *field = fields; field->name; field++) {
        void *member = (char *)object + field->offset;

        if (field->type == TLV_NUMBER)
            *(int64_t *)member = UNSET;
        else
            take_field(field, &(struct tlv_item){0}, object, NULL);
    }
}

static bool take_item(const struct tlv_field *fields, const struct tlv_item *item, void *object,
                      struct error *error)
{
    for (const struct tlv_field *field = fields; field->name; field++)
        if (!strcmp(field->name, item->name))
            return take_field(field, item, object, error);
    return tlv_skip(item, error);
}

bool tlv_decode(struct bytes in, const struct tlv_field *fields, void *object, struct error *error)
{
    struct tlv_item item;

    clear_fields(fields, object);
    while (in.size) {
        if (!tlv_next(&in, &item, error))
            return false;
        if (!take_item(fields, &item, object, error))
            return false;
    }
    for (const struct tlv_field *field = fields; field->name; field++)
        if (field->type == TLV_NUMBER && !field->optional &&
            *(int64_t *)((char *)object + field->offset) == UNSET)
            return protocol_error(error, "a control message lacks its field '%s'", field->name);
    return true;
}
