/* Random bits from the kernel. */
#ifndef UTIL_ENTROPY_H
#define UTIL_ENTROPY_H

#include <stdint.h>
#include <sys/random.h>

static inline uint64_t random_bits(void)
{
    uint64_t bits = 0;

    return getrandom(&bits, sizeof bits, 0) == sizeof bits ? bits : 1;
}

#endif
