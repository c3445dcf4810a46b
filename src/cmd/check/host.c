/* Checks of this host's limits, CPU governor and clock. */
#include "cmd/check/findings.h"

#include "util/clock.h"
#include "util/sysfs.h"
#include "util/units.h"
#include "verbs/mr.h"
#include "verbs/rlimits.h"

#include <string.h>
#include <unistd.h>

static void check_memlock(struct check_log *log)
{
    const int64_t limit = memlock_limit();

    if (limit == UNSET)
        check_print(log, CHECK_PASS, "memlock", "no limit");
    else if (limit >= GIB)
        check_print(log, CHECK_PASS, "memlock", "%s", show_bytes((double)limit).text);
    else if (limit >= MIB)
        check_print(log, CHECK_WARN, "memlock",
                    "%s is too little for large messages or many QPs; " MEMLOCK_REMEDY,
                    show_bytes((double)limit).text);
    else
        check_print(log, CHECK_FAIL, "memlock", "%s is too little for most tests; " MEMLOCK_REMEDY,
                    show_bytes((double)limit).text);
}

static void check_governor(struct check_log *log)
{
    char governor[NAME_SIZE], slow[NAME_SIZE] = "";
    int known = 0, slowed = 0;

    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        if (!sysfs_text(governor, sizeof governor, "/sys/devices/system/cpu/cpu%ld/cpufreq/scaling_governor",
                        cpu))
            continue;
        known++;
        if (!strcmp(governor, "performance"))
            continue;
        if (!slowed)
            text_copy(slow, sizeof slow, governor);
        slowed++;
    }
    if (slowed)
        check_print(log, CHECK_WARN, "governor",
                    "%d CPU%s on '%s', which adds latency; run 'cpupower frequency-set -g performance'",
                    slowed, slowed == 1 ? " is" : "s are", slow);
    else
        check_print(log, CHECK_PASS, "governor", "%s",
                    known ? "performance" : "the kernel does not scale these CPUs' frequency");
}

static void check_clock(struct check_log *log)
{
    if (clock_counts_cycles())
        check_print(log, CHECK_PASS, "clock", "the cycle counter, at %s MHz",
                    show_figure(1000 / clock_ns_per_tick()).text);
    else
        check_print(log, CHECK_WARN, "clock",
                    "the cycle counter cannot be trusted, so each sample costs a clock_gettime; "
                    "see /sys/devices/system/clocksource");
}

void check_host(struct check_log *log)
{
    check_memlock(log);
    check_governor(log);
    check_clock(log);
}
