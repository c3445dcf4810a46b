#include "cmd/mesh/parcel.h"

#include "config/settings.h"
#include "ctrl/tlv.h"
#include "output/columns.h"

#include <math.h>
#include <string.h>

#define TEXT(member)                                                  \
    {                                                                 \
        offsetof(struct row, member), sizeof((struct row *)0)->member \
    }

/* Rank 0 fills in the others. */
static const struct {
    size_t offset, size;
} texts[] = {
    TEXT(time),   TEXT(error),       TEXT(version),     TEXT(kernel),        TEXT(firmware),
    TEXT(client), TEXT(server),      TEXT(device),      TEXT(server_device), TEXT(link),
    TEXT(gpu),    TEXT(client_cpus), TEXT(server_cpus), TEXT(server_gpu),    TEXT(notes),
};

static const size_t counters[] = {
    offsetof(struct counters, retransmits),
    offsetof(struct counters, congestion),
    offsetof(struct counters, transmit_wait),
};

/* Seven bits to a byte, the lowest first. */
static void put(struct buffer *out, uint64_t number)
{
    for (; number > 127; number >>= 7)
        buffer_add_number(out, 128 | (number & 127), 1);
    buffer_add_number(out, number, 1);
}

static uint64_t take(struct bytes *in)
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
    put(out, (uint64_t)max64(*(const int64_t *)((const char *)object + offset), UNSET) + 1);
}

static void take_whole(struct bytes *in, void *object, size_t offset, int64_t most)
{
    const uint64_t number = take(in);

    in->overrun |= number > (uint64_t)most + 1;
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
    put(out, size);
    buffer_add(out, data, size);
}

static void take_text(struct bytes *in, char *text, size_t size)
{
    const struct bytes given = bytes_take(in, take(in));

    in->overrun |= given.size >= size;
    if (in->overrun || !given.size)
        return;
    memcpy(text, given.data, given.size);
    text_clean(text);
}

static bool is_whole_figure(const struct column *column)
{
    return column->type == COLUMN_WHOLE && column->role == ROLE_FACT;
}

static void put_row(struct buffer *out, const struct row *row)
{
    put_whole(out, row, offsetof(struct row, status));
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        put_whole(out, &row->point, setting->offset);
    for (const struct column *column = columns; column->name; column++)
        if (column->type == COLUMN_DECIMAL)
            put_decimal(out, row, column->offset);
        else if (is_whole_figure(column))
            put_whole(out, row, column->offset);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        put_bytes(out, (const char *)row + texts[i].offset, strlen((const char *)row + texts[i].offset));
}

static void take_row(struct bytes *in, struct row *row)
{
    row_clear(row);
    take_whole(in, row, offsetof(struct row, status), STATUS_FAILED);
    in->overrun |= row->status == UNSET;
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        take_whole(in, &row->point, setting->offset, setting->words ? setting->max : INT64_MAX);
    for (const struct column *column = columns; column->name; column++)
        if (column->type == COLUMN_DECIMAL)
            take_decimal(in, row, column->offset);
        else if (is_whole_figure(column))
            take_whole(in, row, column->offset, INT64_MAX);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        take_text(in, (char *)row + texts[i].offset, texts[i].size);
    row->schema = SCHEMA;
    row->knee = UNSET;
}

void parcel_add(struct buffer *out, const struct entry *entry)
{
    put(out, entry->server);
    put(out, entry->is_run);
    put(out, entry->is_summary);
    put_row(out, &entry->row);
    for (size_t i = 0; i < 2 * COUNT_OF(counters); i++)
        put_whole(out, &entry->counters[i % 2], counters[i / 2]);
    put_bytes(out, entry->buckets.data, entry->buckets.size);
}

bool parcel_next(struct bytes *in, struct entry *entry, struct error *error)
{
    entry->server = (uint32_t)take(in);
    entry->is_run = take(in);
    entry->is_summary = take(in);
    take_row(in, &entry->row);
    for (size_t i = 0; i < 2 * COUNT_OF(counters); i++)
        take_whole(in, &entry->counters[i % 2], counters[i / 2], INT64_MAX);
    entry->buckets = bytes_take(in, take(in));
    return !in->overrun || protocol_error(error, "a row is cut short or holds an impossible value");
}

void buckets_encode(struct buffer *out, const struct histogram *histogram)
{
    put_decimal(out, histogram, offsetof(struct histogram, ns_per_tick));
    put(out, histogram->min);
    put(out, histogram->max);
    put(out, (uint64_t)(histogram->sum >> 64));
    put(out, (uint64_t)histogram->sum);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        if (histogram->buckets[i]) {
            put(out, i);
            put(out, histogram->buckets[i]);
        }
}

bool buckets_decode(struct bytes in, struct histogram *histogram, struct error *error)
{
    histogram_clear(histogram, 1);
    if (!in.size)
        return true;
    take_decimal(&in, histogram, offsetof(struct histogram, ns_per_tick));
    in.overrun |= !(histogram->ns_per_tick >= 1e-3 && histogram->ns_per_tick <= 1e6);
    histogram->min = take(&in);
    histogram->max = take(&in);
    histogram->sum = (uint128)take(&in) << 64;
    histogram->sum |= take(&in);
    while (in.size && !in.overrun) {
        const uint64_t bucket = take(&in);

        in.overrun |= bucket >= HISTOGRAM_BUCKETS;
        histogram->buckets[bucket % HISTOGRAM_BUCKETS] = take(&in);
    }
    return !in.overrun || protocol_error(error, "a histogram is cut short or holds an impossible value");
}
