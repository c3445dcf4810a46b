/* A small hash, which is the same on every host. Start with 0. */
#ifndef UTIL_HASH_H
#define UTIL_HASH_H

#include "util/base.h"

static inline uint64_t hash_number(uint64_t hash, int64_t value)
{
    hash = (hash ^ (uint64_t)value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = hash_number(hash, (unsigned char)*text);
    return hash_number(hash, UNSET);
}

/* The list ends with NULL, and may be NULL. */
static inline uint64_t hash_words(uint64_t hash, const char *const *words)
{
    for (; words && *words; words++)
        hash = hash_text(hash, *words);
    return hash_number(hash, UNSET);
}

/* A named field holds no negative number. */
static inline int64_t hash_finish(uint64_t hash)
{
    return (int64_t)(hash >> 1);
}

#endif
