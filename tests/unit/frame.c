#include "check.h"

#include "ctrl/hello.h"

static struct frame frame;
static struct error error;

static bool peek(const void *data, size_t size)
{
    return frame_peek((struct bytes){data, size, false}, &frame, &error);
}

TEST(a_frame_is_whole_with_its_last_byte)
{
    struct buffer out = {0};

    frame_put(&out, MESSAGE_PLAN, (struct bytes){(const uint8_t *)"body", 4, false});
    frame_put(&out, MESSAGE_HEARTBEAT, (struct bytes){0});
    assert_int_equal(out.size, 20);
    assert_memory_equal(out.data, "RDMB\3\0\0\4bodyRDMB\0\0\0\0", 20);
    for (size_t size = 0; size <= out.size; size++) {
        expect_ok(peek(out.data, size), error);
        assert_int_equal(frame.whole, size >= 12);
    }
    assert_true(frame.type == MESSAGE_PLAN && frame.body.size == 4 &&
                frame.body.data == out.data + FRAME_HEADER);
    assert_true(peek(out.data + 12, 8) && frame.whole && frame.type == MESSAGE_HEARTBEAT);
    buffer_free(&out);
}

TEST(a_bad_header_fails_without_waiting_for_more)
{
    static const struct {
        const char *data;
        size_t size;
        const char *reason;
    } rows[] = {
        {"G", 1, "garbled"},
        {"RDM\0", 4, "garbled"},
        {"RDMB\x7f", 5, "unknown type 127"},
        {"RDMB\3\x40\0\1", 8, "4194305 bytes is oversized"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_false(peek(rows[i].data, rows[i].size) || frame.whole);
        expect_part(error.text, rows[i].reason);
    }
}

TEST(later_types_and_the_largest_size_pass)
{
    assert_true(peek("RDMB\x80\0\0\0", 8) && frame.whole && frame.type == MESSAGE_SKIPPABLE);
    assert_true(peek("RDMB\3\x40\0\0", 8) && !frame.whole);
}

RUN_CASES(CASE(a_frame_is_whole_with_its_last_byte), CASE(a_bad_header_fails_without_waiting_for_more),
          CASE(later_types_and_the_largest_size_pass))
