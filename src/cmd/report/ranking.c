#include "cmd/report/ranking.h"

#include "stats/spread.h"

#include <math.h>
#include <stdlib.h>

enum { SMALLEST_FLEET = 3 };

static int point_order(const struct ranked_set *a, const struct ranked_set *b)
{
    const struct csv_row *first = a->set->rows, *second = b->set->rows;

    return first->loose_key != second->loose_key ? ORDER(first->loose_key, second->loose_key)
                                                 : ORDER(first->kind, second->kind);
}

static int by_point(const void *first, const void *second)
{
    return point_order(first, second);
}

static int by_merit(const void *first, const void *second)
{
    const struct ranked_set *a = first, *b = second;

    return a->merit != b->merit ? ORDER(a->merit, b->merit) : ORDER(a->set, b->set);
}

static void rank_point(struct report_section *section, struct ranked_set *places, size_t count,
                       double *values)
{
    const enum figure figure = section_figure(section);
    size_t measured = 0;

    for (size_t i = 0; i < count; i++) {
        places[i].merit = repeats_estimate(section->results, places[i].set, figure).median;
        if (places[i].merit > 0)
            values[measured++] = places[i].merit;
    }
    const double usual = measured && count >= SMALLEST_FLEET ? median_of(values, measured) : NAN;

    section->is_fleet |= !isnan(usual);
    for (size_t i = 0; i < count; i++) {
        const double value = places[i].merit;

        places[i].usual = usual;
        if (!(value > 0))
            places[i].merit = 0;
        else if (isnan(usual))
            places[i].merit = 1;
        else
            places[i].merit = figures[figure].more_is_better ? value / usual : usual / value;
    }
}

bool rank_sets(struct report_section *section)
{
    const size_t count = section->mesh ? 0 : section->latest.count;

    if (!count)
        return true;
    double *values = calloc(count, sizeof *values);
    if (!values || !list_reserve(&section->ranked, count)) {
        free(values);
        return false;
    }
    struct ranked_set *ranked = section->ranked.items;

    section->ranked.count = count;
    for (size_t i = 0; i < count; i++)
        ranked[i] = (struct ranked_set){.set = &section->latest.items[i]};
    qsort(ranked, count, sizeof *ranked, by_point);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && !point_order(&ranked[start], &ranked[end]))
            end++;
        rank_point(section, ranked + start, end - start, values);
    }
    for (size_t i = 0; i < count && !section->is_fleet; i++)
        ranked[i].merit = 1;
    qsort(ranked, count, sizeof *ranked, by_merit);
    free(values);
    return true;
}
