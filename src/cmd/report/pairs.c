#include "cmd/report/pairs.h"

#include <stdlib.h>

static int by_point_then_run(const void *first, const void *second, void *context)
{
    const struct sample *a = first, *b = second;
    int order = sample_point_order(a, b);

    if (!order)
        order = run_order(context, a->run, b->run);
    return order ? order : ORDER(a->line, b->line);
}

static int by_line(const void *first, const void *second)
{
    const struct pair *a = first, *b = second;
    const int order = ORDER(!a->sides[OLD].count, !b->sides[OLD].count);

    return order ? order : ORDER(pair_either(a)->samples->line, pair_either(b)->samples->line);
}

bool pair_up(struct results *results, pair_list *pairs)
{
    const struct sample *samples = results->samples.items;

    if (!samples)
        return true;
    qsort_r(results->samples.items, results->samples.count, sizeof *samples, by_point_then_run, results);
    for (size_t i = 0; i < results->samples.count; i++) {
        if (samples[i].kind == KIND_INTERVAL)
            continue;
        if ((!pairs->count || sample_point_order(&samples[i - 1], &samples[i])) &&
            !list_add(pairs, (struct pair){0}))
            return false;
        struct outcome *side = &pairs->items[pairs->count - 1].sides[file_of(results, &samples[i])];
        if (!side->count || side->samples->run != samples[i].run)
            *side = (struct outcome){.samples = &samples[i]};
        side->count++;
    }
    if (pairs->count)
        qsort(pairs->items, pairs->count, sizeof *pairs->items, by_line);
    return true;
}
