#include "cmd/csv_read/keys.h"

#include "config/settings.h"

#include <stdlib.h>

/* Each set of blank settings costs a pass over all points. */
enum { MAX_BLANK_SETS = 64 };

/* The settings of a file from before a column was added have that column's default. */
static void forget_defaults(const struct axes *absent, struct point *key)
{
    for (size_t a = 0; a < absent->count; a++)
        if (axis_value(absent->at[a], key) == absent->at[a]->setting->default_value)
            axis_set(absent->at[a], key, UNSET);
}

static void forget(const struct axes *axes, struct point *key)
{
    for (size_t a = 0; a < axes->count; a++)
        axis_set(axes->at[a], key, UNSET);
}

static bool make_keys(struct results *results, const struct axes *left_out)
{
    struct csv_row *rows = results->rows.items;

    for (size_t i = 0; i < results->rows.count; i++) {
        if (i && rows[i].point == rows[i - 1].point) {
            rows[i].key = rows[i - 1].key;
            continue;
        }
        struct point key = *point_of(results, rows[i].point);
        forget_defaults(&results->absent, &key);
        forget(left_out, &key);
        if (!intern_add(&results->points, &key, sizeof key, &rows[i].key))
            return false;
    }
    return true;
}

/* One bit for each of the axes that the two differ in. A blank in a failed row is no difference. */
static uint64_t differing(const struct results *results, const struct axes *axes, const struct csv_row *a,
                          const struct csv_row *b)
{
    const bool measured = csv_row_is_measured(a) && csv_row_is_measured(b);
    uint64_t bits = 0;

    for (size_t i = 0; a->point != b->point && i < axes->count; i++) {
        const int64_t first = axis_value(axes->at[i], point_of(results, a->point));
        const int64_t second = axis_value(axes->at[i], point_of(results, b->point));

        if (first != second && (measured || (first != UNSET && second != UNSET)))
            bits |= UINT64_C(1) << i;
    }
    return bits;
}

/* Sets, for each loose key, the bits of the axes that vary within one run and one path. */
static bool find_swept(const struct results *results, const struct axes *axes, uint64_t *swept)
{
    const struct csv_row *rows = results->rows.items;
    struct intern_table seen = {0};
    LIST(size_t) firsts = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < results->rows.count; i++) {
        const uint32_t path[] = {rows[i].run, rows[i].loose_key, rows[i].kind, rows[i].rail, rows[i].peer};
        uint32_t id;

        if (rows[i].kind == KIND_INTERVAL)
            continue;
        ok = intern_add(&seen, path, sizeof path, &id);
        if (ok && id == firsts.count)
            ok = list_add(&firsts, i);
        else if (ok && id < firsts.count)
            swept[rows[i].loose_key] |= differing(results, axes, &rows[firsts.items[id]], &rows[i]);
    }
    intern_free(&seen);
    free(firsts.items);
    return ok;
}

static bool restore_swept(struct results *results, const struct axes *axes, const uint64_t *swept)
{
    for (size_t i = 0; i < results->rows.count; i++) {
        struct csv_row *row = &results->rows.items[i];

        if (!swept[row->loose_key])
            continue;
        struct point key = *point_of(results, row->loose_key);
        for (size_t a = 0; a < axes->count; a++)
            if (swept[row->loose_key] >> a & 1)
                axis_set(axes->at[a], &key, axis_value(axes->at[a], point_of(results, row->point)));
        if (!intern_add(&results->points, &key, sizeof key, &row->loose_key))
            return false;
    }
    return true;
}

/* Sets each loose key to the row's key without the axes, except those that a run sweeps for that point. */
static bool loosen_keys(struct results *results, const struct axes *axes)
{
    struct csv_row *rows = results->rows.items;

    for (size_t i = 0; i < results->rows.count; i++) {
        if (i && rows[i].key == rows[i - 1].key) {
            rows[i].loose_key = rows[i - 1].loose_key;
            continue;
        }
        struct point key = *point_of(results, rows[i].key);
        forget(axes, &key);
        if (!intern_add(&results->points, &key, sizeof key, &rows[i].loose_key))
            return false;
    }
    uint64_t *swept = calloc(results->points.entries.count + 1, sizeof *swept);
    const bool ok = swept && find_swept(results, axes, swept) && restore_swept(results, axes, swept);
    free(swept);
    return ok;
}

/* What is known of a key. */
struct key_usage {
    uint64_t blanks; /* one bit for each setting */
    uint32_t run;    /* the last to measure it */
    uint32_t match;  /* the measured key that it stands for */
    bool measured, only_failed;
};

struct failure_matcher {
    struct results *results;
    struct axes axes;
    struct key_usage *keys;
    uint32_t count;
};

static void note_key_usage(struct failure_matcher *matcher)
{
    const struct results *results = matcher->results;

    for (size_t i = 0; i < results->rows.count; i++) {
        const struct csv_row *row = &results->rows.items[i];
        struct key_usage *usage = &matcher->keys[row->key];

        if (csv_row_is_measured(row)) {
            usage->measured = true;
            usage->run = row->run;
        }
        usage->only_failed = !usage->measured;
    }
    for (uint32_t key = 0; key < matcher->count; key++) {
        matcher->keys[key].match = key;
        for (size_t a = 0; a < matcher->axes.count; a++)
            if (axis_value(matcher->axes.at[a], point_of(results, key)) == UNSET)
                matcher->keys[key].blanks |= UINT64_C(1) << a;
    }
}

/* The nearest fills in the fewest blanks; among those, the latest. */
static bool is_nearer(const struct failure_matcher *matcher, const struct key_usage *key,
                      const struct key_usage *other)
{
    const int nearer = __builtin_popcountll(key->blanks) - __builtin_popcountll(other->blanks);

    return !other->measured || nearer > 0 ||
           (!nearer && run_order(matcher->results, key->run, other->run) > 0);
}

static void find_matches(struct failure_matcher *matcher, uint64_t blanks)
{
    for (uint32_t key = 0; key < matcher->count; key++) {
        struct point blanked = *point_of(matcher->results, key);
        uint32_t failed_key;

        if (!matcher->keys[key].measured)
            continue;
        for (size_t a = 0; a < matcher->axes.count; a++)
            if (blanks >> a & 1)
                axis_set(matcher->axes.at[a], &blanked, UNSET);
        if (!intern_find(&matcher->results->points, &blanked, sizeof blanked, &failed_key))
            continue;
        struct key_usage *usage = &matcher->keys[failed_key];
        if (usage->only_failed && is_nearer(matcher, &matcher->keys[key], &matcher->keys[usage->match]))
            usage->match = key;
    }
}

/* A point that fails early has blanks for what the tool would have chosen: it is the measured point that
 * fits. */
static bool match_failures(struct results *results)
{
    struct failure_matcher matcher = {results, axes_of_settings(),
                                      .count = (uint32_t)results->points.entries.count};
    uint64_t tried[MAX_BLANK_SETS];
    size_t tried_count = 0;

    /* A blank rate is a choice: unpaced. */
    axes_remove(&matcher.axes, AXIS(rate));
    matcher.keys = calloc((size_t)matcher.count + 1, sizeof *matcher.keys);
    if (!matcher.keys)
        return false;
    note_key_usage(&matcher);
    for (uint32_t key = 0; key < matcher.count && tried_count < MAX_BLANK_SETS; key++) {
        bool fresh = matcher.keys[key].only_failed;

        for (size_t i = 0; fresh && i < tried_count; i++)
            fresh = tried[i] != matcher.keys[key].blanks;
        if (fresh) {
            tried[tried_count++] = matcher.keys[key].blanks;
            find_matches(&matcher, matcher.keys[key].blanks);
        }
    }
    for (size_t i = 0; i < results->rows.count; i++)
        results->rows.items[i].key = matcher.keys[results->rows.items[i].key].match;
    free(matcher.keys);
    return true;
}

bool assign_keys(struct results *results)
{
    const struct axes automatic = axes_automatic();
    struct axes only_if_swept = axes_with_role(ROLE_LENGTH);

    /* What was chosen automatically is unknown for a file without the column. */
    for (size_t a = 0; a < results->absent.count; a++)
        if (axes_have(&automatic, results->absent.at[a]))
            axes_add(&only_if_swept, results->absent.at[a]);

    /* Failures go twice: they must join their point to share its swept lengths, and may lack those too. */
    if (!make_keys(results, &only_if_swept) || !match_failures(results) ||
        !loosen_keys(results, &only_if_swept))
        return false;
    for (size_t i = 0; i < results->rows.count; i++)
        results->rows.items[i].key = results->rows.items[i].loose_key;
    return match_failures(results) && loosen_keys(results, &automatic);
}
