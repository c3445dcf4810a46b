/* A row's way from a rank to the coordinator. */
#include "check.h"

#include "results/columns.h"
#include "results/io/row_wire.h"

static struct histogram room;

static struct path_row made_up_entry(int64_t messages)
{
    struct path_row entry = {.counters = {counters_unknown(), counters_unknown()}};
    struct row *row = &entry.row;

    row_clear(row);
    row->status = STATUS_OK;
    row->repeat = 1;
    row->point =
        (struct point){.op = OP_WRITE, .size = 64 * KIB, .depth = 128, .duration = SECOND, .mtu = 4096};
    row->latency = (struct latency){23000, 9e3, 17e4, 3e3, 17e4, 18e4, 19e4, 2e5, 21e4, 22e4};
    row->client_cpu_pct = row->server_cpu_pct = 99.5;
    row_set_traffic(row, messages, SECOND);
    text_copy(row->time, sizeof row->time, "2026-01-31T23:00:00.000Z");
    text_copy(row->kernel, sizeof row->kernel, "6.12.0-amd64");
    text_copy(row->device, sizeof row->device, "mlx5_0");
    return entry;
}

TEST(a_row_arrives_as_it_was_sent)
{
    struct path_row sent = made_up_entry(123456789), got;
    struct buffer batch = {0};
    struct phrase a, b;
    struct error error;

    sent.counters[SIDE_SERVER].congestion = INT64_MAX;
    row_add_note(&sent.row, "a note");
    row_wire_add(&batch, &sent);
    struct bytes in = buffer_bytes(&batch);
    expect_ok(row_wire_take(&in, &got, &room, &error), error);
    assert_int_equal(in.size, 0);
    assert_int_equal(got.counters[SIDE_SERVER].congestion, INT64_MAX);
    for (const struct column *column = columns; column->name; column++)
        assert_string_equal(column_text(column, &got.row, &a), column_text(column, &sent.row, &b));
    buffer_free(&batch);
}

TEST(every_text_and_word_column_arrives)
{
    struct path_row sent = made_up_entry(1000), got;
    struct buffer batch = {0};
    struct phrase a, b;
    struct error error;

    for (const struct column *column = columns; column->name; column++) {
        char *cell = (char *)&sent.row + column->offset;

        if (column->type == COLUMN_TEXT) {
            expect(column->text_size > 1, "the column %s lacks its text_size", column->name);
            memset(cell, 'a' + (int)(column - columns) % 26, column->text_size - 1);
        } else if (column->type == COLUMN_WORD) {
            memcpy(cell, &(int64_t){1}, sizeof(int64_t));
        }
    }
    row_wire_add(&batch, &sent);
    struct bytes in = buffer_bytes(&batch);
    expect_ok(row_wire_take(&in, &got, &room, &error), error);
    for (const struct column *column = columns; column->name; column++)
        assert_string_equal(column_text(column, &got.row, &a), column_text(column, &sent.row, &b));
    buffer_free(&batch);
}

TEST(a_damaged_row_is_refused_or_harmless)
{
    struct path_row entry = made_up_entry(1000);
    struct buffer batch = {0};
    struct phrase scratch;
    struct error error;

    row_wire_add(&batch, &entry);
    for (size_t i = 0; i < batch.size; i++) {
        assert_false(row_wire_take(&(struct bytes){batch.data, i, false}, &entry, &room, &error));
        for (unsigned bit = 1; bit < 256; bit *= 2) {
            batch.data[i] ^= (uint8_t)bit;
            const bool is_taken =
                row_wire_take(&(struct bytes){batch.data, batch.size, false}, &entry, &room, &error);
            for (const struct column *column = columns; is_taken && column->name; column++)
                assert_null(strpbrk(column_text(column, &entry.row, &scratch), "\n\033"));
            batch.data[i] ^= (uint8_t)bit;
        }
    }
    buffer_free(&batch);
}

TEST(buckets_arrive_as_they_were_sent)
{
    static struct histogram histogram;
    struct path_row sent = made_up_entry(1000), got;
    struct buffer out = {0};
    struct error error;

    histogram_clear(&histogram, 0.4);
    for (uint64_t ticks = 1; ticks < UINT64_C(1) << 40; ticks *= 3)
        histogram_record(&histogram, ticks);
    sent.histogram = &histogram;
    row_wire_add(&out, &sent);
    expect_ok(row_wire_take(&(struct bytes){out.data, out.size, false}, &got, &room, &error), error);
    assert_memory_equal(got.histogram->buckets, histogram.buckets, sizeof histogram.buckets);
    expect_near(histogram_summary(got.histogram).mean, histogram_summary(&histogram).mean, 1e-12);
    assert_false(row_wire_take(&(struct bytes){out.data, out.size - 1, false}, &got, &room, &error));
    buffer_free(&out);
}

RUN_CASES(CASE(a_row_arrives_as_it_was_sent), CASE(every_text_and_word_column_arrives),
          CASE(a_damaged_row_is_refused_or_harmless), CASE(buckets_arrive_as_they_were_sent))
