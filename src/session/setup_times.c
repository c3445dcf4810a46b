#include "session/setup_times.h"

#include "util/clock.h"

#include <stdlib.h>

bool setup_times_open(struct setup_times *times, const struct point *point, struct side_result *own,
                      struct error *error)
{
    *times = (struct setup_times){
        .point = point, .own = own, .steps = calloc(STEP_DEREGISTER + 1, sizeof *times->steps)};
    if (!times->steps)
        return out_of_memory(error);
    for (enum setup_step step = 0; step <= STEP_DEREGISTER; step++)
        histogram_clear(&times->steps[step], 1);
    times->cpu_at_start = thread_cpu_ns();
    times->began = now_ns();
    return true;
}

bool setup_times_may_attempt(struct setup_times *times)
{
    const struct point *p = times->point;

    if (times->attempts == p->iters ||
        (times->attempts && p->duration > 0 && now_ns() >= times->began + p->duration))
        return false;
    times->attempts++;
    return true;
}

void setup_times_end_step(struct setup_times *times, enum setup_step step, int64_t *since)
{
    const int64_t now = now_ns();

    histogram_record(&times->steps[step], (uint64_t)(now - *since));
    *since = now;
}

void setup_times_close(struct setup_times *times, struct buffer *list)
{
    if (!times->steps)
        return;

    struct side_stats *stats = &times->own->stats;

    stats->window = now_ns() - times->began;
    stats->cpu_window = stats->window;
    stats->cpu_time = thread_cpu_ns() - times->cpu_at_start;
    stats->completed = (int64_t)histogram_count(&stats->histogram);
    for (size_t i = 0; i < part_count(times->point); i++)
        histogram_list_add(list, &times->steps[first_step(times->point) + i]);
    times->own->part_histograms = buffer_bytes(list);
    free(times->steps);
}
