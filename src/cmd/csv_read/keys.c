#include "cmd/csv_read/keys.h"

#include <stdlib.h>

/* Each set of blank settings costs a pass over all points. */
enum { MAX_BLANK_SETS = 64 };

static bool set_key(struct results *results, struct csv_row *row, const struct point *key)
{
    return intern_add(&results->points, key, sizeof *key, &row->key);
}

static bool forget_absent(struct results *results)
{
    for (size_t i = 0; results->absent.count && i < results->rows.count; i++) {
        struct csv_row *row = &results->rows.items[i];
        struct point key = *point_of(results, row->key);

        for (size_t a = 0; a < results->absent.count; a++)
            axis_set(results->absent.at[a], &key, UNSET);
        if (!set_key(results, row, &key))
            return false;
    }
    return true;
}

/* One bit for each length that the two differ in. A blank in a failed row is no difference. */
static uint64_t differing(const struct results *results, const struct axes *lengths, const struct csv_row *a,
                          const struct csv_row *b)
{
    const bool measured = csv_row_is_measured(a) && csv_row_is_measured(b);
    uint64_t bits = 0;

    for (size_t i = 0; i < lengths->count; i++) {
        const int64_t first = axis_value(lengths->at[i], point_of(results, a->length));
        const int64_t second = axis_value(lengths->at[i], point_of(results, b->length));

        if (first != second && (measured || (first != UNSET && second != UNSET)))
            bits |= UINT64_C(1) << i;
    }
    return bits;
}

static bool find_swept(const struct results *results, const struct axes *lengths, uint64_t *swept)
{
    struct intern_table seen = {0};
    LIST(size_t) firsts = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < results->rows.count; i++) {
        const struct csv_row *row = &results->rows.items[i];
        const uint32_t place[] = {row->run, row->key};
        uint32_t id;

        if (row->kind == KIND_INTERVAL)
            continue;
        ok = intern_add(&seen, place, sizeof place, &id) && (id < firsts.count || list_add(&firsts, i));
        if (ok)
            swept[row->key] |= differing(results, lengths, &results->rows.items[firsts.items[id]], row);
    }
    intern_free(&seen);
    free(firsts.items);
    return ok;
}

static bool add_swept_lengths(struct results *results)
{
    const struct axes lengths = axes_with_role(ROLE_LENGTH);
    uint64_t *swept = calloc(results->points.entries.count + 1, sizeof *swept);
    bool ok = swept && find_swept(results, &lengths, swept);

    for (size_t i = 0; ok && i < results->rows.count; i++) {
        struct csv_row *row = &results->rows.items[i];

        if (!swept[row->key])
            continue;
        struct point key = *point_of(results, row->key);
        for (size_t a = 0; a < lengths.count; a++)
            if (swept[row->key] >> a & 1)
                axis_set(lengths.at[a], &key, axis_value(lengths.at[a], point_of(results, row->length)));
        ok = set_key(results, row, &key);
    }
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
    /* Failures go twice: they must join their point to share its swept lengths, and may lack those too. */
    return forget_absent(results) && match_failures(results) && add_swept_lengths(results) &&
           match_failures(results);
}
