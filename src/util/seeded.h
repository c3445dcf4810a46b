/* Pseudo-random numbers that are the same on every host: SplitMix64. Both ends depend on the exact sequence.
 */
#ifndef UTIL_SEEDED_H
#define UTIL_SEEDED_H

#include <stdint.h>

/* SplitMix64's output function. */
static inline uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

#define GOLDEN_STEP UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t seeded_below(uint64_t *state, uint64_t bound)
{
    *state += GOLDEN_STEP;
    return scramble(*state) % bound;
}

#endif
