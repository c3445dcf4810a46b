#include "cmd/csv_read/repeat_set.h"

#include "stats/spread.h"

#include <math.h>

uint32_t repeats_values(const struct results *results, const struct repeat_set *set, enum figure figure)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < set->count; i++)
        if (csv_row_is_measured(&set->rows[i]) && !isnan(set->rows[i].figures[figure]))
            results->scratch[count++] = set->rows[i].figures[figure];
    return count;
}

struct estimate repeats_estimate(const struct results *results, const struct repeat_set *set,
                                 enum figure figure)
{
    const uint32_t count = repeats_values(results, set, figure);

    if (!count)
        return (struct estimate){NAN, NAN, NAN, 0};
    const double median = median_of(results->scratch, count);
    return (struct estimate){median, results->scratch[0], results->scratch[count - 1], count};
}

bool repeats_is_measured(const struct repeat_set *set)
{
    for (uint32_t i = 0; i < set->count; i++)
        if (csv_row_is_measured(&set->rows[i]))
            return true;
    return false;
}

bool repeats_is_knee(const struct repeat_set *set)
{
    for (uint32_t i = 0; i < set->count; i++)
        if (set->rows[i].knee)
            return true;
    return false;
}

const struct csv_row *repeats_failure(const struct repeat_set *set)
{
    const struct csv_row *worst = NULL;

    for (uint32_t i = 0; i < set->count; i++) {
        const struct csv_row *row = &set->rows[i];

        if (row->status == STATUS_FAILED)
            return row;
        if (!csv_row_is_measured(row) && (!worst || worst->status == STATUS_INTERRUPTED))
            worst = row;
    }
    return worst;
}

int csv_row_point_order(const struct csv_row *a, const struct csv_row *b)
{
    if (a->key != b->key)
        return ORDER(a->key, b->key);
    if (a->kind != b->kind)
        return ORDER(a->kind, b->kind);
    if (a->rail != b->rail)
        return ORDER(a->rail, b->rail);
    if (a->peer != b->peer)
        return ORDER(a->peer, b->peer);
    return ORDER(a->place, b->place);
}

void name_add_rail(struct name *name, const struct results *results, const struct csv_row *row)
{
    if (row->kind == KIND_TOTAL)
        name_add(name, kind_names[row->kind]);
    name_add(name, text_of(results, row->rail));
    if (row->peer != NO_TEXT)
        text_append(name->text, sizeof name->text, ">%s", text_of(results, row->peer));
}

struct name failure_text(const struct results *results, const struct csv_row *row)
{
    struct name name = {""};

    text_append(name.text, sizeof name.text, "%s%s%s", status_names[row->status],
                row->error == NO_TEXT ? "" : ": ", text_of(results, row->error));
    text_clean(name.text);
    return name;
}
