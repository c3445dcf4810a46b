/* What the device tells the simulated clock. The symbol is null unless libsimclock.so is preloaded too. */
#ifndef SIMCLOCK_HOOKS_H
#define SIMCLOCK_HOOKS_H

#include <stdint.h>

struct simclock {
    /* The time in nanoseconds. It does not count as a reading by the program. */
    uint64_t (*now)(void);
    /* The calling thread's number, which is never 0. */
    uint32_t (*thread)(void);
    /* The caller posted a WR or polled a completion. */
    void (*progress)(void);
    /* The caller polled a CQ in vain, whose first entry is due then, or UINT64_MAX. This may block. */
    void (*empty_poll)(uint64_t due);
    /* A CQ that this thread polls has gained an entry. */
    void (*completion)(uint32_t thread, uint64_t due);
    /* The caller has made a descriptor readable. */
    void (*notify)(void);
};

extern const struct simclock simclock __attribute__((weak, visibility("default")));

#endif
