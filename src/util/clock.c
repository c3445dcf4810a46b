#include "util/clock.h"

#include "util/sysfs.h"

#include <string.h>
#include <time.h>

struct clock_pair {
    uint64_t ticks;
    int64_t ns;
};

static bool counts_cycles;
static struct clock_pair origin;

static int64_t read_ns(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

#ifdef NO_CYCLE_COUNTER
uint64_t cycle_counter(void)
{
    return (uint64_t)read_ns(CLOCK_MONOTONIC_RAW);
}
#endif

/* The kernel offers a counter as a clock only while it finds it steady and equal on all CPUs. */
static bool kernel_trusts_counter(void)
{
    char sources[256];

    if (!sysfs_text(sources, sizeof sources,
                    "/sys/devices/system/clocksource/clocksource0/available_clocksource"))
        return false;
    char *rest = sources;
    while (rest) {
        const char *name = strsep(&rest, " ");

        if (!strcmp(name, "tsc") || !strcmp(name, "arch_sys_counter"))
            return true;
    }
    return false;
}

/* Both clocks at one moment: of several tries, the one least disturbed. */
static struct clock_pair read_both(void)
{
    struct clock_pair best = {0};
    uint64_t narrowest = UINT64_MAX;

    for (int i = 0; i < 16; i++) {
        const uint64_t before = cycle_counter();
        const int64_t ns = read_ns(CLOCK_MONOTONIC_RAW);
        const uint64_t width = cycle_counter() - before;

        if (width < narrowest) {
            narrowest = width;
            best = (struct clock_pair){.ticks = before + width / 2, .ns = ns};
        }
    }
    return best;
}

void clock_init(void)
{
#ifndef NO_CYCLE_COUNTER
    counts_cycles = true;
#endif
    counts_cycles = counts_cycles && kernel_trusts_counter();
    origin = read_both();
}

bool clock_counts_cycles(void)
{
    return counts_cycles;
}

uint64_t clock_ticks(void)
{
    return counts_cycles ? cycle_counter() : (uint64_t)read_ns(CLOCK_MONOTONIC_RAW);
}

double clock_ns_per_tick(void)
{
    if (!counts_cycles)
        return 1;
    struct clock_pair now = read_both();
    while (now.ns - origin.ns < MILLISECOND)
        now = read_both();
    return (double)(now.ns - origin.ns) / (double)(now.ticks - origin.ticks);
}

int64_t now_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

struct phrase utc_now(void)
{
    const time_t now = time(NULL);
    struct phrase text;
    struct tm utc;

    strftime(text.text, sizeof text.text, "%FT%TZ", gmtime_r(&now, &utc));
    return text;
}

int64_t thread_cpu_ns(void)
{
    struct timespec cpu;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    return cpu.tv_sec * SECOND + cpu.tv_nsec;
}

struct phrase show_date(double seconds, const char *format)
{
    const time_t whole = (time_t)seconds;
    struct phrase shown = {""};
    struct tm date;

    if (gmtime_r(&whole, &date))
        strftime(shown.text, sizeof shown.text, format, &date);
    return shown;
}
