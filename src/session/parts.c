#include "session/parts.h"

#include "ctrl/tlv.h"

#include <stdlib.h>

enum setup_step first_step(const struct point *point)
{
    return test_of(point)->first_step;
}

size_t part_count(const struct point *point)
{
    return point_times_setup(point) ? test_of(point)->step_count : mix_of(point->mix)->count;
}

void parts_list_classes(struct buffer *list, const struct workers *workers)
{
    const struct worker_config *config = workers->config;

    if (!config->layout.initiates || config->point.mix == UNSET)
        return;

    struct histogram *histogram = malloc(sizeof *histogram);

    list->failed |= !histogram;
    for (size_t i = 0; histogram && i < part_count(&config->point); i++) {
        histogram_clear(histogram, config->ns_per_tick);
        workers_add_samples(workers, i, histogram);
        histogram_list_add(list, histogram);
    }
    free(histogram);
}

/* Takes the next histogram from the list of each end that times messages, and adds them up in the first of
 * the two. */
static bool take_part(struct bytes lists[2], const struct point *point, struct histogram histograms[2])
{
    histogram_clear(&histograms[0], 1);
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        if (!point_initiates(point, side))
            continue;
        if (!histogram_list_take(&lists[side], &histograms[1]))
            return false;
        if (!histogram_count(&histograms[0]))
            histograms[0] = histograms[1];
        else
            histogram_merge(&histograms[0], &histograms[1]);
    }
    return true;
}

void parts_notify(const struct observer *observer, const struct session *session,
                  struct point_result *measured)
{
    struct bytes lists[] = {measured->sides[SIDE_CLIENT].part_histograms,
                            measured->sides[SIDE_SERVER].part_histograms};
    const size_t count = part_count(&measured->point);
    const enum status status = measured->error.status;

    if (!count || session->side != SIDE_CLIENT || (status != STATUS_OK && status != STATUS_INTERRUPTED))
        return;

    struct histogram *histograms = calloc(2, sizeof *histograms);

    if (!histograms)
        out_of_memory(&measured->error);
    for (size_t i = 0; histograms && i < count; i++) {
        if (!take_part(lists, &measured->point, histograms)) {
            if (status == STATUS_OK)
                protocol_error(&measured->error, "the histograms of the classes are garbled");
            break;
        }
        NOTIFY(observer, on_part, session, measured, i, histograms);
    }
    free(histograms);
}

void result_of_part(struct result *result, const struct session *session, const struct point_result *measured,
                    size_t index, const struct histogram *histogram)
{
    const struct point *p = &measured->point;
    struct row *row = &result->row;

    result_start(result, session, measured, point_times_setup(p) ? KIND_STEP : KIND_CLASS);
    result_fill_in_force(result);
    row->part = (int64_t)index;
    if (point_times_setup(p)) {
        row->point.step = (int64_t)(first_step(p) + index);
    } else {
        row->point.op = mix_of(p->mix)->classes[index].op;
        row->point.size = mix_of(p->mix)->classes[index].size;
    }
    result->histogram = *histogram;
    row_set_traffic(row, (int64_t)histogram_count(histogram),
                    max64(flow_from(measured, SIDE_CLIENT).window, flow_from(measured, SIDE_SERVER).window));
    if (histogram_count(histogram))
        row->latency = histogram_summary(histogram);
}
