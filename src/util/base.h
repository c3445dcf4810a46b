/* Constants, exit codes and integer helpers that every module uses. */
#ifndef UTIL_BASE_H
#define UTIL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* With -O0 or -fno-inline nothing folds the constant arguments, so every loop would hold a copy of all the
 * variants. */
#ifdef __NO_INLINE__
#define ALWAYS_INLINE static inline
#else
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#endif

/* A whole number that was not given, does not apply or was not measured. Decimals use NAN. */
#define UNSET INT64_C(-1)

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define KIB INT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)

enum { CACHE_LINE = 64, NAME_SIZE = 64, LABEL_SIZE = 256 };

enum exit_code {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_MISSED = 3,
    EXIT_CANNOT_TELL = 4,
    EXIT_INTERRUPTED = 130,
};

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t round_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static inline int64_t or_default(int64_t value, int64_t fallback)
{
    return value == UNSET ? fallback : value;
}

/* Adds two counts, either of which may be missing. */
static inline int64_t add_known(int64_t a, int64_t b)
{
    if (a == UNSET)
        return b;
    if (b == UNSET)
        return a;
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

#endif
