#include "check.h"

#include "util/buffer.h"

TEST(numbers_are_big_endian)
{
    struct buffer buffer = {0};

    buffer_add_number(&buffer, 0xff010203, 3);
    buffer_add_number(&buffer, UINT64_MAX - 1, 8);
    assert_memory_equal(buffer.data, "\1\2\3\xff\xff\xff\xff\xff\xff\xff\xfe", 11);
    struct bytes bytes = buffer_bytes(&buffer);
    assert_int_equal(bytes_take_number(&bytes, 3), 0x010203);
    assert_int_equal(bytes_take_number(&bytes, 8), UINT64_MAX - 1);
    assert_false(bytes.size || bytes.overrun);
    buffer_free(&buffer);
}

TEST(a_buffer_is_a_queue)
{
    struct buffer buffer = {0};
    uint8_t added = 0, dropped = 0;
    uint64_t seed = 1;

    for (int i = 0; i < 500; i++) {
        for (int64_t left = draw_below(&seed, 300); left--; added++)
            buffer_add(&buffer, &added, 1);
        const size_t size = (size_t)draw_below(&seed, (int64_t)buffer.size + 1);
        for (size_t at = 0; at < size; at++)
            assert_int_equal(buffer.data[at], dropped++);
        buffer_drop(&buffer, size);
    }
    assert_int_equal((uint8_t)(dropped + buffer.size), added);
    buffer_free(&buffer);
}

TEST(an_overrun_gives_zeros_and_is_remembered)
{
    struct bytes bytes = {(const uint8_t *)"abc", 3, false};

    assert_int_equal(bytes_take_number(&bytes, 4), 0);
    assert_int_equal(bytes_take_number(&bytes, 1), 0);
    assert_int_equal(bytes_take(&bytes, 0).size, 0);
    assert_true(bytes.overrun);
}

TEST(a_failed_buffer_takes_no_more)
{
    struct buffer buffer = {.failed = true};

    buffer_add(&buffer, "abc", 3);
    assert_int_equal(buffer.size, 0);
    buffer_free(&buffer);
    assert_false(buffer.failed);
}

RUN_CASES(CASE(numbers_are_big_endian), CASE(a_buffer_is_a_queue),
          CASE(an_overrun_gives_zeros_and_is_remembered), CASE(a_failed_buffer_takes_no_more))
