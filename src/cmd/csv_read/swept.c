#include "cmd/csv_read/swept.h"

#include <stdlib.h>

enum { MAX_COUNTED = 256 };

/* A blank in a point that failed says nothing. */
static bool tells(const struct repeat_set *set, int64_t value)
{
    return value != UNSET || repeats_is_measured(set);
}

/* The unpaced peak of a load test belongs to its curve, though it is not driven in the same way. */
static bool is_peak_setting(const struct column *axis, const struct point *point)
{
    return point->test == TEST_LOAD && !point_is_paced(point) &&
           (axis == AXIS(arrivals) || axis == AXIS(depth));
}

static bool repeats_previous(const repeat_set_list *sets, size_t i)
{
    const struct repeat_set *set = &sets->items[i];

    return i && set[-1].rows->key == set->rows->key && set[-1].rows->source == set->rows->source &&
           set[-1].rows->status == set->rows->status;
}

struct axes varying_axes(const struct results *results, const repeat_set_list *sets)
{
    const struct axes all = axes_of_settings();
    struct axes varying = {0};
    int64_t first[MAX_AXES];
    bool seen[MAX_AXES] = {false}, varies[MAX_AXES] = {false};

    for (size_t i = 0; i < sets->count; i++) {
        if (repeats_previous(sets, i))
            continue;
        for (size_t a = 0; a < all.count; a++) {
            const int64_t value = axis_value(all.at[a], repeats_point(results, &sets->items[i]));

            if (!tells(&sets->items[i], value))
                continue;
            varies[a] |= seen[a] && value != first[a];
            first[a] = value;
            seen[a] = true;
        }
    }
    for (size_t a = 0; a < all.count; a++)
        if (varies[a])
            axes_add(&varying, all.at[a]);
    return varying;
}

size_t count_values(const struct results *results, const repeat_set_list *sets, const struct column *axis)
{
    int64_t values[MAX_COUNTED];
    size_t count = 0;

    for (size_t i = 0; i < sets->count && count < MAX_COUNTED; i++) {
        const int64_t value = axis_value(axis, repeats_point(results, &sets->items[i]));
        bool fresh = value != UNSET;

        for (size_t v = count; fresh && v-- > 0;)
            fresh = values[v] != value;
        if (fresh)
            values[count++] = value;
    }
    return count;
}

static uint64_t hash_place(const struct axes *axes, const struct point *point, uint32_t source)
{
    uint64_t hash = hash_step(1, source);

    for (size_t a = 0; a < axes->count; a++)
        hash = hash_step(hash, (uint64_t)axis_value(axes->at[a], point));
    return hash;
}

/* Does the axis have a single value wherever the leaders and the source are the same? */
static bool check_follows(const struct results *results, const repeat_set_list *sets,
                          const struct column *axis, const struct axes *leaders, bool *follows)
{
    struct intern_table places = {0};
    LIST(int64_t) values = {0};
    bool ok = true;

    *follows = true;
    for (size_t i = 0; ok && *follows && i < sets->count; i++) {
        const struct repeat_set *set = &sets->items[i];
        const int64_t value = axis_value(axis, repeats_point(results, set));
        uint32_t id;

        if (repeats_previous(sets, i) || !tells(set, value) ||
            is_peak_setting(axis, repeats_point(results, set)))
            continue;
        const uint64_t place = hash_place(leaders, repeats_point(results, set), set->rows->source);
        ok =
            intern_add(&places, &place, sizeof place, &id) && (id < values.count || list_add(&values, value));
        *follows = ok && values.items[id] == value;
    }
    intern_free(&places);
    free(values.items);
    return ok;
}

static bool is_often_chosen(const struct column *axis)
{
    const struct axes chosen = {{AXIS(batch), AXIS(signal_every), AXIS(inline_bytes), AXIS(working_set),
                                 AXIS(read_depth), AXIS(rx_depth), AXIS(qp_timeout)},
                                7};

    return axis->role == ROLE_LENGTH || axes_have(&chosen, axis);
}

/* Later columns are the finer settings, so where two go together the later one is dropped. */
static bool drop_followers(const struct results *results, const repeat_set_list *sets,
                           const struct axes *keep, bool chosen, struct axes *axes)
{
    for (size_t a = axes->count; a-- > 0;) {
        const struct column *axis = axes->at[a];
        struct axes leaders = *axes;
        bool follows;

        if (is_often_chosen(axis) != chosen || axes_have(keep, axis))
            continue;
        axes_remove(&leaders, axis);
        /* Each curve of a load test has rates of its own, from which all else would seem to follow. */
        if (!chosen)
            axes_remove(&leaders, AXIS(rate));
        if (!check_follows(results, sets, axis, &leaders, &follows))
            return false;
        if (follows)
            axes_remove(axes, axis);
    }
    return true;
}

bool keep_swept(const struct results *results, const repeat_set_list *sets, const struct axes *keep,
                struct axes *axes)
{
    struct axes kept = *keep;

    /* These say what the traffic is: a write and an atomic are never one curve, whatever their sizes. */
    for (size_t a = 0; a < axes->count; a++)
        if (!column_is_number(axes->at[a]) && axes->at[a] <= AXIS(size))
            axes_add(&kept, axes->at[a]);
    return drop_followers(results, sets, &kept, true, axes) &&
           drop_followers(results, sets, &kept, false, axes);
}
