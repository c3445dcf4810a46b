/* Random numbers: from the kernel, or from a seed. */
#ifndef UTIL_RANDOM_H
#define UTIL_RANDOM_H

#include <stdint.h>
#include <sys/random.h>

/* Random bits from the kernel. */

static inline uint64_t random_bits(void)
{
    uint64_t bits = 0;

    return getrandom(&bits, sizeof bits, 0) == sizeof bits ? bits : 1;
}

/* Pseudo-random numbers that are the same on every host: SplitMix64. Both ends depend on the exact sequence.
 */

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
