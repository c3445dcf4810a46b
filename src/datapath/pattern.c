/* Writes and checks the bytes of a verified message. */
#include "datapath/pattern.h"

#include "util/random.h"

#include <endian.h>
#include <string.h>

static uint64_t first_word(uint32_t qp_index, uint64_t sequence)
{
    return (uint32_t)sequence | scramble(((uint64_t)qp_index << 32 | (uint32_t)sequence) + 1) << 32;
}

void pattern_fill(uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence)
{
    uint64_t word = first_word(qp_index, sequence);
    size_t at = 0;

    for (; at + sizeof word <= size; at += sizeof word) {
        const uint64_t stored = htole64(word);

        memcpy(data + at, &stored, sizeof stored);
        word += GOLDEN_STEP;
    }
    const uint64_t tail = htole64(word);
    memcpy(data + at, &tail, size - at);
}

size_t pattern_match(const uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence)
{
    uint64_t word = first_word(qp_index, sequence), stored;
    size_t at = 0;

    for (; at + sizeof stored <= size; at += sizeof stored) {
        memcpy(&stored, data + at, sizeof stored);
        if (le64toh(stored) != word)
            break;
        word += GOLDEN_STEP;
    }
    for (; at < size; at++) {
        if (data[at] != (uint8_t)word)
            break;
        word >>= 8;
    }
    return at;
}

bool pattern_has_later(const uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence)
{
    for (size_t index = 0; index < size / PATTERN_WORD; index++) {
        uint64_t stored;

        memcpy(&stored, data + index * PATTERN_WORD, sizeof stored);
        const uint64_t first = le64toh(stored) - index * GOLDEN_STEP;
        const int32_t ahead = (int32_t)((uint32_t)first - (uint32_t)sequence);
        if (ahead > 0 && first == first_word(qp_index, first))
            return true;
    }
    return false;
}
