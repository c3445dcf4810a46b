#include "cmd/compare/pairs.h"

#include <stdlib.h>

static int by_point_then_run(const void *first, const void *second, void *context)
{
    const struct csv_row *a = first, *b = second;
    int order = csv_row_point_order(a, b);

    if (!order)
        order = run_order(context, a->run, b->run);
    return order ? order : ORDER(a->line, b->line);
}

static int by_line(const void *first, const void *second)
{
    const struct point_pair *a = first, *b = second;
    const int order = ORDER(!a->sides[OLD].count, !b->sides[OLD].count);

    return order ? order : ORDER(pair_either(a)->rows->line, pair_either(b)->rows->line);
}

bool pair_up(struct results *results, pair_list *pairs)
{
    const struct csv_row *rows = results->rows.items;

    if (!rows)
        return true;
    qsort_r(results->rows.items, results->rows.count, sizeof *rows, by_point_then_run, results);
    for (size_t i = 0; i < results->rows.count; i++) {
        if (rows[i].kind == KIND_INTERVAL)
            continue;
        if ((!pairs->count || csv_row_point_order(&rows[i - 1], &rows[i])) &&
            !list_add(pairs, (struct point_pair){0}))
            return false;
        struct repeat_set *side = &pairs->items[pairs->count - 1].sides[file_of(results, &rows[i])];
        if (!side->count || side->rows->run != rows[i].run)
            *side = (struct repeat_set){.rows = &rows[i]};
        side->count++;
    }
    if (pairs->count)
        qsort(pairs->items, pairs->count, sizeof *pairs->items, by_line);
    return true;
}
