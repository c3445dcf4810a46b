/* Decides when a thread that spins has nothing left to do at the present time, and lets time pass for it. */
#include "clock.h"
#include "hooks.h"

#include <sched.h>

enum {
    /* More than a program makes before it looks at anything but its CQs. */
    ALL_POLLS = 1200,
    /* Enough to have polled every CQ. */
    FEW_POLLS = 64,
    /* A thread that reads the clock this often between so few polls is waiting for a time. */
    FEW_READINGS = 4,
    POLLS_TO_A_READING = 8,
    ONLY_READINGS = 256,
    LONG_STEP_NS = 1000000,
};

/* The counts run from the last wait or progress. */
static _Thread_local struct {
    uint32_t polls, polls_after_a_reading, readings_in_a_row;
    uint64_t due, changes_seen;
    bool only_cqs_matter;
} spin = {.due = NEVER};

static void restart_counts(void)
{
    spin.polls = spin.polls_after_a_reading = spin.readings_in_a_row = 0;
    spin.due = NEVER;
}

void note_sleep(void)
{
    restart_counts();
    spin.only_cqs_matter = false;
}

static void pass_time(uint64_t step)
{
    const uint64_t limit = simulated_now() + step;
    const bool changed = wait_until(spin.due < limit ? spin.due : limit, spin.changes_seen, SPINNING);
    restart_counts();
    /* After a long step, the program must come to its own deadlines. */
    spin.only_cqs_matter = !changed && (step < LONG_STEP_NS || simulated_now() < limit);
}

static void empty_poll(uint64_t due)
{
    if (!spin.polls++ && !spin.only_cqs_matter)
        spin.changes_seen = changes_so_far();
    spin.polls_after_a_reading += spin.readings_in_a_row > 0;
    spin.readings_in_a_row = 0;
    spin.due = due < spin.due ? due : spin.due;
    const bool awaits_a_time = spin.polls_after_a_reading >= FEW_READINGS &&
                               spin.polls_after_a_reading * POLLS_TO_A_READING > spin.polls;
    if (awaits_a_time || spin.polls >= (spin.only_cqs_matter ? FEW_POLLS : ALL_POLLS))
        pass_time(awaits_a_time ? clock_settings.step_ns : LONG_STEP_NS);
}

void note_clock_reading(void)
{
    if (++spin.readings_in_a_row < ONLY_READINGS)
        return;
    spin.changes_seen = changes_so_far();
    pass_time(LONG_STEP_NS);
    spin.only_cqs_matter = false;
}

int sched_yield(void)
{
    empty_poll(NEVER);
    return 0;
}

const struct simclock simclock = {
    .now = simulated_now,
    .thread = own_thread,
    .progress = restart_counts,
    .empty_poll = empty_poll,
    .completion = expect_completion,
    .notify = note_change,
};
