#include "config/bounds.h"

#include "util/units.h"

#include <inttypes.h>
#include <string.h>

const char *const percentile_options[PERCENTILE_COUNT] = {"max-p50", "max-p99", "max-p999"};

bool thresholds_need_figures(const struct thresholds *t)
{
    for (enum percentile i = 0; i < PERCENTILE_COUNT; i++)
        if (t->max_latency[i])
            return true;
    return t->min_gbit > 0 || t->min_line_percent > 0 || t->min_rate || t->class_count || t->has_max_errors;
}

bool thresholds_are_set(const struct thresholds *t)
{
    return thresholds_need_figures(t) || t->has_min_gbit || t->tolerance_is_given || t->strict ||
           t->is_in_gate;
}

/* NULL if the name is not OP[:SIZE], or there are too many. */
static struct class_bound *bound_named(struct thresholds *t, char *name)
{
    const char *op = strsep(&name, ":");
    struct class_bound wanted = {.op = word_index(op_names, op), .size = UNSET};

    if (wanted.op == UNSET || (name && !parse_size(name, &wanted.size)))
        return NULL;
    for (struct class_bound *bound = t->classes; bound < t->classes + t->class_count; bound++)
        if (bound->op == wanted.op && bound->size == wanted.size)
            return bound;
    if (t->class_count == MAX_CLASSES)
        return NULL;
    t->classes[t->class_count] = wanted;
    return &t->classes[t->class_count++];
}

bool thresholds_parse_latency(struct thresholds *t, enum percentile percentile, const char *text,
                              struct error *error)
{
    const struct setting like = {.name = percentile_options[percentile],
                                 .kind = VALUE_DURATION,
                                 .offset = SIZE_MAX,
                                 .min = 1,
                                 .max = 3600 * SECOND};

    for (const char *rest = text; rest;) {
        const bool is_first = rest == text;
        struct phrase item = text_take_item(&rest);
        char *equals = strchr(item.text, '=');

        if (equals)
            *equals = '\0';

        struct class_bound *bound = equals ? bound_named(t, text_trim(item.text)) : NULL;

        /* A bare number after a comma is more likely the decimals of the one before it. */
        if (equals ? !bound : !is_first)
            return fail(
                error,
                "--%s takes a time such as 1.5ms, or for a class of a mix io-read:4k=200us; not '%.80s'",
                like.name, text);
        if (!setting_parse(&like, equals ? text_trim(equals + 1) : item.text,
                           &(bound ? bound->max_latency : t->max_latency)[percentile], error))
            return false;
    }
    return true;
}

static struct phrase show_class(const struct class_bound *bound)
{
    return phrase("%s%s%s", op_names[bound->op], bound->size == UNSET ? "" : ":",
                  bound->size == UNSET ? "" : show_size(bound->size).text);
}

static bool is_in_mix(const struct class_bound *bound, const struct mix *mix)
{
    for (size_t i = 0; i < mix->count; i++)
        if (class_bound_names(bound, mix->classes[i].op, mix->classes[i].size))
            return true;
    return false;
}

bool thresholds_fit_sweep(const struct thresholds *t, const struct sweep *sweep, struct error *error)
{
    const struct axis *mixes = sweep_axis(sweep, SETTING_OF(mix));

    for (const struct class_bound *bound = t->classes; bound < t->classes + t->class_count; bound++) {
        if (!mixes->count)
            return fail(error, "a threshold for the class %s needs --mix", show_class(bound).text);
        for (size_t i = 0; i < mixes->count; i++)
            if (!is_in_mix(bound, mix_of(mixes->values[i])))
                return fail(error, "a threshold names the class %s, which --mix %s lacks",
                            show_class(bound).text, mix_text(mixes->values[i]));
    }
    return true;
}

static void list_latencies(const int64_t limits[PERCENTILE_COUNT], const char *class, char *list, size_t size)
{
    for (enum percentile i = 0; i < PERCENTILE_COUNT; i++)
        if (limits[i])
            text_append(list, size, ", %s %s%s%s", percentile_options[i], class, *class ? "=" : "",
                        show_duration(limits[i]).text);
}

void thresholds_list(const struct thresholds *t, char *text, size_t size)
{
    char list[ERROR_SIZE] = "";

    if (t->min_line_percent > 0)
        text_append(list, sizeof list, ", min-gbit %g%%", t->min_line_percent);
    else if (t->has_min_gbit)
        text_append(list, sizeof list, ", min-gbit %g", t->min_gbit);
    if (t->min_rate)
        text_append(list, sizeof list, ", min-rate %.15g", (double)t->min_rate / RATE_UNIT);
    list_latencies(t->max_latency, "", list, sizeof list);
    if (t->has_max_errors)
        text_append(list, sizeof list, ", max-errors %" PRId64, t->max_errors);
    if (t->tolerance_is_given)
        text_append(list, sizeof list, ", tolerance %g%%", t->tolerance);
    if (t->strict)
        text_append(list, sizeof list, ", strict");
    /* These come last, since a long list is cut short, and the gate reads the others back. */
    for (const struct class_bound *bound = t->classes; bound < t->classes + t->class_count; bound++)
        list_latencies(bound->max_latency, show_class(bound).text, list, sizeof list);
    text_copy(text, size, *list ? list + strlen(", ") : "");
}
