/*
 * One simulated clock for every thread of several processes. It stands while any thread runs. When all wait,
 * it jumps to the earliest deadline, so code takes no time and the machine's load changes no reading.
 */
#ifndef SIMCLOCK_CLOCK_H
#define SIMCLOCK_CLOCK_H

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define NEVER UINT64_MAX
#define SECOND UINT64_C(1000000000)

/* Declares `real` as the definition of a function that this library hides. */
#define FIND_REAL(name) \
    __typeof__(name) *const real = __extension__(__typeof__(name) *) dlsym(RTLD_NEXT, #name)

enum wait_kind { SLEEPING, SPINNING };

/* settings.c */
extern struct clock_settings {
    const char *file;
    uint32_t processes;
    uint64_t step_ns, counter_khz;
} clock_settings;
void insist(bool condition, const char *what);

/* schedule.c */
void join_clock(void);
uint32_t add_thread(void);
void become_thread(uint32_t number);
void remove_thread(uint32_t number);
uint32_t own_thread(void);
uint64_t simulated_now(void);
uint64_t own_cpu_time(void);
uint64_t changes_so_far(void);
void note_change(void);
void expect_completion(uint32_t number, uint64_t due);
bool wait_until(uint64_t deadline, uint64_t changes_seen, enum wait_kind kind);

/* spin.c */
void note_clock_reading(void);
void note_sleep(void);

/* counter.c */
void start_counter(void);
void allow_counter_trap(void);

#pragma GCC visibility pop

#endif
