/* Sums and differences of counters that may be unknown. */
#include "stats/counters.h"

struct counters counters_unknown(void)
{
    return (struct counters){
#define COUNTER(id, member, ...) .member = UNSET,
#include "stats/counters.def"
    };
}

void counters_add(struct counters *sum, const struct counters *more)
{
#define COUNTER(id, member, ...) sum->member = add_known(sum->member, more->member);
#include "stats/counters.def"
}

/* A counter that went down was reset or wrapped, so its change is unknown. */
static int64_t change(int64_t before, int64_t after)
{
    if (before == UNSET || after < before)
        return UNSET;
    return after - before;
}

struct counters counters_change(const struct counters *before, const struct counters *after)
{
    struct counters changes = {
#define COUNTER(id, member, ...) .member = change(before->member, after->member),
#include "stats/counters.def"
    };

    changes.saturated_counters = after->saturated_counters;
    changes.uncounted_ports = after->uncounted_ports;
    return changes;
}
