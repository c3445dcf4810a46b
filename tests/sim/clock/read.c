/* What a program reads: the monotonic clocks, a thread's CPU time, and the kernel's list of clock sources. */
#include "clock.h"

#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (clock_id != CLOCK_MONOTONIC && clock_id != CLOCK_MONOTONIC_RAW && clock_id != CLOCK_THREAD_CPUTIME_ID)
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    note_clock_reading();
    const uint64_t ns = clock_id == CLOCK_THREAD_CPUTIME_ID ? own_cpu_time() : simulated_now();
    *tp = (struct timespec){(time_t)(ns / SECOND), (long)(ns % SECOND)};
    return 0;
}

FILE *fopen(const char *filename, const char *modes)
{
    static char with_counter[] = "tsc hpet\n", without_counter[] = "hpet\n";
    FIND_REAL(fopen);
    if (strcmp(filename, "/sys/devices/system/clocksource/clocksource0/available_clocksource") != 0)
        return real(filename, modes);
    char *sources = clock_settings.counter_khz ? with_counter : without_counter;
    return fmemopen(sources, strlen(sources), "r");
}
