#include "check.h"

#include "datapath/pattern.h"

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

RUN_CASES(CASE(every_flipped_bit_is_located), CASE(stale_misrouted_and_shifted_messages_differ),
          CASE(a_message_starts_with_its_sequence_number))
