#include "cmd/csv_read/repeat_set.h"

#include "stats/spread.h"

#include <math.h>

uint32_t outcome_values(const struct results *results, const struct outcome *outcome, enum figure figure)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < outcome->count; i++)
        if (sample_is_measured(&outcome->samples[i]) && !isnan(outcome->samples[i].figures[figure]))
            results->scratch[count++] = outcome->samples[i].figures[figure];
    return count;
}

struct estimate outcome_estimate(const struct results *results, const struct outcome *outcome,
                                 enum figure figure)
{
    const uint32_t count = outcome_values(results, outcome, figure);

    if (!count)
        return (struct estimate){NAN, NAN, NAN, 0};
    const double median = median_of(results->scratch, count);
    return (struct estimate){median, results->scratch[0], results->scratch[count - 1], count};
}

bool outcome_is_measured(const struct outcome *outcome)
{
    for (uint32_t i = 0; i < outcome->count; i++)
        if (sample_is_measured(&outcome->samples[i]))
            return true;
    return false;
}

bool outcome_is_knee(const struct outcome *outcome)
{
    for (uint32_t i = 0; i < outcome->count; i++)
        if (outcome->samples[i].knee)
            return true;
    return false;
}

const struct sample *outcome_trouble(const struct outcome *outcome)
{
    const struct sample *worst = NULL;

    for (uint32_t i = 0; i < outcome->count; i++) {
        const struct sample *sample = &outcome->samples[i];

        if (sample->status == STATUS_FAILED)
            return sample;
        if (!sample_is_measured(sample) && (!worst || worst->status == STATUS_INTERRUPTED))
            worst = sample;
    }
    return worst;
}

int sample_point_order(const struct sample *a, const struct sample *b)
{
    if (a->key != b->key)
        return ORDER(a->key, b->key);
    if (a->kind != b->kind)
        return ORDER(a->kind, b->kind);
    return a->rail != b->rail ? ORDER(a->rail, b->rail) : ORDER(a->peer, b->peer);
}

void name_add_rail(struct name *name, const struct results *results, const struct sample *sample)
{
    if (sample->kind == KIND_TOTAL)
        name_add(name, kind_names[KIND_TOTAL]);
    name_add(name, text_of(results, sample->rail));
    if (sample->peer != NO_TEXT)
        text_append(name->text, sizeof name->text, ">%s", text_of(results, sample->peer));
}

struct name trouble_text(const struct results *results, const struct sample *sample)
{
    struct name name = {""};

    text_append(name.text, sizeof name.text, "%s%s%s", status_names[sample->status],
                sample->error == NO_TEXT ? "" : ": ", text_of(results, sample->error));
    text_clean(name.text);
    return name;
}
