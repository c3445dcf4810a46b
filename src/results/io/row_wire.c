#include "results/io/row_wire.h"

#include "config/settings.h"
#include "ctrl/messages.h"
#include "ctrl/tlv.h"
#include "results/columns.h"
#include "util/hash.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    size_t offset;
} counter_members[] = {
#define COUNTER(id, member, ...) {#member, offsetof(struct counters, member)},
#include "stats/counters.def"
};

/* Seven bits to a byte, the lowest first. */
static void put_varint(struct buffer *out, uint64_t number)
{
    for (; number > 127; number >>= 7)
        buffer_add_number(out, 128 | (number & 127), 1);
    buffer_add_number(out, number, 1);
}

static uint64_t take_varint(struct bytes *in)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint64_t byte = bytes_take_number(in, 1);

        number |= (byte & 127) << shift;
        if (byte < 128)
            return number;
    }
    in->overrun = true;
    return 0;
}

static void put_whole(struct buffer *out, const void *object, size_t offset)
{
    put_varint(out, (uint64_t)max64(*(const int64_t *)((const char *)object + offset), UNSET) + 1);
}

static void take_whole(struct bytes *in, void *object, size_t offset, int64_t max)
{
    const uint64_t number = take_varint(in);

    in->overrun |= number > (uint64_t)max + 1;
    *(int64_t *)((char *)object + offset) = in->overrun ? UNSET : (int64_t)(number - 1);
}

static void put_decimal(struct buffer *out, const void *object, size_t offset)
{
    uint64_t bits;

    memcpy(&bits, (const char *)object + offset, sizeof bits);
    buffer_add_number(out, bits, sizeof bits);
}

static void take_decimal(struct bytes *in, void *object, size_t offset)
{
    const uint64_t bits = bytes_take_number(in, sizeof bits);
    double value;

    memcpy(&value, &bits, sizeof value);
    in->overrun |= value < 0 || value > 1e30;
    memcpy((char *)object + offset, &value, sizeof value);
}

static void put_bytes(struct buffer *out, const void *data, size_t size)
{
    put_varint(out, size);
    buffer_add(out, data, size);
}

static struct bytes take_bytes(struct bytes *in)
{
    const uint64_t size = take_varint(in);

    return bytes_take(in, size);
}

static void take_text(struct bytes *in, char *text, size_t size)
{
    const struct bytes given = take_bytes(in);

    in->overrun |= given.size >= size;
    if (in->overrun)
        return;
    if (given.size)
        memcpy(text, given.data, given.size);
    text[given.size] = '\0';
    text_clean(text);
}

static int64_t largest_value(const struct column *column)
{
    int64_t count = 0;

    if (column->type != COLUMN_WORD)
        return INT64_MAX;
    while (column->words[count])
        count++;
    return count - 1;
}

uint64_t row_wire_format(void)
{
    uint64_t hash = hash_number(0, HISTOGRAM_BUCKETS);

    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
        hash = hash_text(hash, setting->name);
        hash = hash_words(hash, setting->words);
    }
    for (const struct column *column = columns; column->name; column++) {
        hash = hash_text(hash, column->name);
        hash = hash_number(hash, column->type);
        hash = hash_number(hash, (int64_t)column->text_size);
        hash = hash_words(hash, column->words);
    }
    for (size_t i = 0; i < COUNT_OF(counter_members); i++)
        hash = hash_text(hash, counter_members[i].name);
    return hash;
}

static void put_row(struct buffer *out, const struct row *row)
{
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        put_whole(out, &row->point, setting->offset);
    for (const struct column *column = columns; column->name; column++) {
        const char *cell = (const char *)row + column->offset;

        if (column->setting)
            continue;
        if (column->type == COLUMN_TEXT)
            put_bytes(out, cell, strlen(cell));
        else if (column->type == COLUMN_DECIMAL)
            put_decimal(out, row, column->offset);
        else
            put_whole(out, row, column->offset);
    }
}

static void take_row(struct bytes *in, struct row *row)
{
    row_clear(row);
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        take_whole(in, &row->point, setting->offset, setting->words ? setting->max : INT64_MAX);
    for (const struct column *column = columns; column->name; column++) {
        if (column->setting)
            continue;
        if (column->type == COLUMN_TEXT)
            take_text(in, (char *)row + column->offset, column->text_size);
        else if (column->type == COLUMN_DECIMAL)
            take_decimal(in, row, column->offset);
        else
            take_whole(in, row, column->offset, largest_value(column));
    }
    in->overrun |= row->status == UNSET || row->kind == UNSET;
}

void row_wire_add(struct buffer *out, const struct path_row *entry)
{
    put_row(out, &entry->row);
    for (size_t side = 0; side < COUNT_OF(entry->counters); side++)
        for (size_t i = 0; i < COUNT_OF(counter_members); i++)
            put_whole(out, &entry->counters[side], counter_members[i].offset);
    put_varint(out, entry->histogram != NULL);
    if (entry->histogram)
        histogram_list_add(out, entry->histogram);
}

bool row_wire_take(struct bytes *in, struct path_row *entry, struct histogram *room, struct error *error)
{
    take_row(in, &entry->row);
    for (size_t side = 0; side < COUNT_OF(entry->counters); side++)
        for (size_t i = 0; i < COUNT_OF(counter_members); i++)
            take_whole(in, &entry->counters[side], counter_members[i].offset, INT64_MAX);
    entry->histogram = take_varint(in) ? room : NULL;
    if (in->overrun || (entry->histogram && !histogram_list_take(in, room)))
        return protocol_error(error, "a row is cut short or holds an impossible value");
    return true;
}
