#include "check.h"

#include "datapath/pattern.h"

#include <string.h>

TEST(every_flipped_bit_is_located)
{
    for (size_t size = 0; size <= 40; size++) {
        uint8_t room[42] = {0}, *data = room + 1;

        pattern_fill(data, size, 3, 77);
        assert_true(room[0] == 0 && data[size] == 0);
        assert_int_equal(pattern_match(data, size, 3, 77), size);
        for (size_t bit = 0; bit < 8 * size; bit++) {
            data[bit / 8] ^= (uint8_t)(1U << bit % 8);
            assert_int_equal(pattern_match(data, size, 3, 77), bit / 8);
            data[bit / 8] ^= (uint8_t)(1U << bit % 8);
        }
    }
}

/* Two blocks of the widest vectors, and a tail. */
enum { LONGEST = 2 * 256 + 41, ALIGNMENTS = 64, GUARD = 0x5a };

TEST(every_width_writes_the_same_bytes_and_no_others)
{
    uint8_t plain[LONGEST], room[ALIGNMENTS + LONGEST + 2];

    for (enum pattern_width width = PATTERN_128; width <= pattern_widest(); width++)
        for (size_t size = 0; size <= LONGEST; size++)
            for (size_t start = 1; start <= ALIGNMENTS; start++) {
                memset(room, GUARD, sizeof room);
                pattern_fill_with(PATTERN_PLAIN, plain, size, 3, size + start);
                pattern_fill_with(width, room + start, size, 3, size + start);
                assert_true(memcmp(plain, room + start, size) == 0);
                assert_true(room[start - 1] == GUARD && room[start + size] == GUARD);
                assert_int_equal(pattern_match_with(width, room + start, size, 3, size + start), size);
            }
}

TEST(every_width_locates_a_bad_byte_at_every_length_and_position)
{
    uint8_t room[ALIGNMENTS + LONGEST];

    for (enum pattern_width width = PATTERN_128; width <= pattern_widest(); width++)
        for (size_t size = 1; size <= LONGEST; size++) {
            uint8_t *data = room + size * 7 % ALIGNMENTS;

            pattern_fill(data, size, 5, size);
            for (size_t bad = 0; bad < size; bad++) {
                data[bad] ^= (uint8_t)(1U << (bad + size) % 8);
                assert_int_equal(pattern_match_with(width, data, size, 5, size), bad);
                data[bad] ^= (uint8_t)(1U << (bad + size) % 8);
            }
        }
}

TEST(blanking_covers_the_buffer_and_no_more)
{
    for (size_t size = 0; size <= LONGEST; size++) {
        uint8_t room[LONGEST + 2] = {0};

        pattern_blank(room + 1, size);
        for (size_t i = 0; i < sizeof room; i++)
            assert_int_equal(room[i], i >= 1 && i <= size ? PATTERN_BLANK : 0);
    }
}

TEST(stale_misrouted_and_shifted_messages_differ)
{
    uint8_t data[64];

    pattern_fill(data, sizeof data, 3, 77);
    assert_int_equal(pattern_match(data, 1, 3, 78), 0);
    assert_true(pattern_match(data, 8, 4, 77) < 8);
    assert_true(pattern_match(data + 8, 8, 3, 77) < 8);
    assert_true(pattern_match((const uint8_t[8]){0}, 8, 0, 0) < 8);
}

TEST(a_message_starts_with_its_sequence_number)
{
    uint8_t data[8];

    pattern_fill(data, sizeof data, 9, UINT64_C(0x504030201));
    assert_memory_equal(data, "\1\2\3\4", 4);
    assert_int_equal(pattern_match(data, sizeof data, 9, 0x04030201), sizeof data);
}

RUN_CASES(CASE(every_flipped_bit_is_located), CASE(every_width_writes_the_same_bytes_and_no_others),
          CASE(every_width_locates_a_bad_byte_at_every_length_and_position),
          CASE(blanking_covers_the_buffer_and_no_more), CASE(stale_misrouted_and_shifted_messages_differ),
          CASE(a_message_starts_with_its_sequence_number))
