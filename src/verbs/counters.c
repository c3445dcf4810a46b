#include "verbs/counters.h"

#include "util/clock.h"
#include "util/sysfs.h"
#include "util/wait.h"

#include <string.h>

/* The files stand between spaces. UNSET if the port has none of them. */
static int64_t sum_of_files(const char *files, const char *device_path, uint8_t port)
{
    int64_t sum = UNSET;

    while (*files) {
        const int length = (int)strcspn(files, " ");

        sum = add_known(sum, sysfs_number("%s/ports/%u/%.*s", device_path, port, length, files));
        files += length;
        files += strspn(files, " ");
    }
    return sum;
}

void counters_read(struct counter_reading *reading, const char *device_path, uint8_t port)
{
    const int64_t lifespan_ms = sysfs_number("%s/ports/%u/hw_counters/lifespan", device_path, port);

    sleep_on(NULL, 0, reading->fresh_at);
#define COUNTER(id, member, position, wire_name, files, ...) \
    reading->totals.member = sum_of_files(files, device_path, port);
#include "stats/counters.def"
    /* The lifespan is kept in scheduler ticks of up to 10 ms, and may be set to seconds: that is not waited
     * for. */
    reading->fresh_at = lifespan_ms > 0 ? now_ns() + (min64(lifespan_ms, 100) + 10) * MILLISECOND : 0;
}
