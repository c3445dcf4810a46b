/* Writes and checks the bytes of a verified message. */
#include "datapath/pattern.h"

#include "util/random.h"

#include <endian.h>
#include <string.h>

/* A block is four vectors, so that no addition waits for the one before it. */
enum { VECTORS = 4 };

/*
 * One source for every width. Word i of the data is word + i * increment. fill and match take whole blocks,
 * and return how many bytes they wrote, or found right; the plain loops below do the rest.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and attributes. */
#define DEFINE_KERNEL(name, width, attributes)                                                          \
    typedef uint64_t name##_vector __attribute__((vector_size(width), aligned(1), may_alias));          \
                                                                                                        \
    attributes static size_t name##_fill(uint8_t *data, size_t size, uint64_t word, uint64_t increment) \
    {                                                                                                   \
        START_VECTORS(name##_vector, word, increment);                                                  \
        for (name##_vector *at = (name##_vector *)data; at != (name##_vector *)(data + whole);          \
             at += VECTORS) {                                                                           \
            at[0] = a, at[1] = b, at[2] = c, at[3] = d;                                                 \
            a += leap, b += leap, c += leap, d += leap;                                                 \
        }                                                                                               \
        return whole;                                                                                   \
    }                                                                                                   \
                                                                                                        \
    attributes static size_t name##_match(const uint8_t *data, size_t size, uint64_t word)              \
    {                                                                                                   \
        START_VECTORS(name##_vector, word, GOLDEN_STEP);                                                \
        name##_vector wrong = {0};                                                                      \
        for (const name##_vector *at = (const name##_vector *)data;                                     \
             at != (const name##_vector *)(data + whole); at += VECTORS) {                              \
            wrong |= ((at[0] ^ a) | (at[1] ^ b)) | ((at[2] ^ c) | (at[3] ^ d));                         \
            a += leap, b += leap, c += leap, d += leap;                                                 \
        }                                                                                               \
        uint64_t any = 0;                                                                               \
        for (size_t i = 0; i < lanes; i++)                                                              \
            any |= wrong[i];                                                                            \
        return any ? 0 : whole;                                                                         \
    }

/* Declares the first block as a, b, c and d, what the next block adds to each, and the bytes in whole blocks.
 */
#define START_VECTORS(vector, word, increment)                       \
    const size_t lanes = sizeof(vector) / PATTERN_WORD;              \
    const size_t whole = size - size % (VECTORS * sizeof(vector));   \
    const uint64_t leap = VECTORS * lanes * (increment);             \
    vector a = *(const vector *)lane_numbers * (increment) + (word); \
    vector b = a + lanes * (increment);                              \
    vector c = b + lanes * (increment);                              \
    vector d = c + lanes * (increment)
/* NOLINTEND(bugprone-macro-parentheses) */

#if defined(__x86_64__) || defined(__AARCH64EL__)
static const uint64_t lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};

/* SSE2 or NEON, which every such CPU has. */
DEFINE_KERNEL(baseline, 16, )
#endif
#if defined(__x86_64__)
DEFINE_KERNEL(avx2, 32, __attribute__((target("avx2"))))
DEFINE_KERNEL(avx512, 64, __attribute__((target("avx512f"))))
#endif

static const struct {
    size_t (*fill)(uint8_t *data, size_t size, uint64_t word, uint64_t increment);
    size_t (*match)(const uint8_t *data, size_t size, uint64_t word);
} kernels[PATTERN_512 + 1] = {
    [PATTERN_PLAIN] = {NULL, NULL},
#if defined(__x86_64__) || defined(__AARCH64EL__)
    [PATTERN_128] = {baseline_fill, baseline_match},
#endif
#if defined(__x86_64__)
    [PATTERN_256] = {avx2_fill, avx2_match},
    [PATTERN_512] = {avx512_fill, avx512_match},
#endif
};

enum pattern_width pattern_widest(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f"))
        return PATTERN_512;
    if (__builtin_cpu_supports("avx2"))
        return PATTERN_256;
#endif
    return kernels[PATTERN_128].fill ? PATTERN_128 : PATTERN_PLAIN;
}

/* Setting up the vectors costs more than a few words. */
static enum pattern_width width_for(size_t size)
{
    return size < 256 ? PATTERN_PLAIN : pattern_widest();
}

static uint64_t first_word(uint32_t qp_index, uint64_t sequence)
{
    return (uint32_t)sequence | scramble(((uint64_t)qp_index << 32 | (uint32_t)sequence) + 1) << 32;
}

static void fill_words(enum pattern_width width, uint8_t *data, size_t size, uint64_t word,
                       uint64_t increment)
{
    size_t at = width == PATTERN_PLAIN ? 0 : kernels[width].fill(data, size, word, increment);

    word += at / PATTERN_WORD * increment;
    for (; at + sizeof word <= size; at += sizeof word) {
        const uint64_t stored = htole64(word);

        memcpy(data + at, &stored, sizeof stored);
        word += increment;
    }
    const uint64_t tail = htole64(word);
    memcpy(data + at, &tail, size - at);
}

void pattern_fill_with(enum pattern_width width, uint8_t *data, size_t size, uint32_t qp_index,
                       uint64_t sequence)
{
    fill_words(width, data, size, first_word(qp_index, sequence), GOLDEN_STEP);
}

void pattern_fill(uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence)
{
    pattern_fill_with(width_for(size), data, size, qp_index, sequence);
}

void pattern_blank(uint8_t *data, size_t size)
{
    fill_words(width_for(size), data, size, UINT64_MAX, 0);
}

size_t pattern_match_with(enum pattern_width width, const uint8_t *data, size_t size, uint32_t qp_index,
                          uint64_t sequence)
{
    uint64_t word = first_word(qp_index, sequence), stored;
    size_t at = width == PATTERN_PLAIN ? 0 : kernels[width].match(data, size, word);

    word += at / PATTERN_WORD * GOLDEN_STEP;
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

size_t pattern_match(const uint8_t *data, size_t size, uint32_t qp_index, uint64_t sequence)
{
    return pattern_match_with(width_for(size), data, size, qp_index, sequence);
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
