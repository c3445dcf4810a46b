/* The clock that measures, and the clock for deadlines. */
#ifndef UTIL_CLOCK_H
#define UTIL_CLOCK_H

#include "util/text.h"

#if defined(__x86_64__)
ALWAYS_INLINE uint64_t cycle_counter(void)
{
    return __builtin_ia32_rdtsc();
}
#elif defined(__aarch64__)
ALWAYS_INLINE uint64_t cycle_counter(void)
{
    uint64_t value;

    /* Without the barrier, the read may be taken before the poll that it is meant to follow. */
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(value) : : "memory");
    return value;
}
#else
#define NO_CYCLE_COUNTER
uint64_t cycle_counter(void);
#endif

/* Chooses the clock and starts its calibration. Call once, before any thread starts. */
void clock_init(void);
bool clock_counts_cycles(void);

/* The measuring clock: the cycle counter where it can be trusted, else nanoseconds. */
uint64_t clock_ticks(void);

static inline uint64_t min_ticks(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_ticks(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Measured over the whole life of the process, so only a call in its first millisecond waits. */
double clock_ns_per_tick(void);

/* For deadlines. */
int64_t now_ns(void);

/* RFC 3339. */
struct phrase utc_now(void);

/* User and system time of the calling thread. */
int64_t thread_cpu_ns(void);

/* Seconds since 1970 in UTC, by a strftime format. */
struct phrase show_date(double seconds, const char *format);

#endif
