/* The clock's settings, and its start in each process. */
#include "clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct clock_settings clock_settings;

void insist(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "simclock cannot run: %s (%s)\n", what, strerror(errno));
    abort();
}

static uint64_t whole(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    if (!text)
        return fallback;
    char *rest;
    const uint64_t value = strtoul(text, &rest, 10);
    errno = EINVAL;
    insist(!*rest, name);
    return value;
}

__attribute__((constructor)) static void start(void)
{
    clock_settings = (struct clock_settings){
        .file = getenv("SIMCLOCK_FILE"),
        .processes = (uint32_t)whole("SIMCLOCK_PROCESSES", 1),
        .step_ns = whole("SIMCLOCK_STEP_NS", 1000),
        .counter_khz = whole("SIMCLOCK_COUNTER_KHZ", 0),
    };
    errno = EINVAL;
    insist(clock_settings.file, "SIMCLOCK_FILE");
    insist(clock_settings.step_ns, "SIMCLOCK_STEP_NS");
    join_clock();
    if (clock_settings.counter_khz)
        start_counter();
}
