#include "cmd/csv_read/keys.h"

#include <stdlib.h>

/* Each set of blank settings costs a pass over all points. */
enum { MAX_BLANK_SETS = 64 };

static bool set_key(struct results *results, struct sample *sample, const struct point *key)
{
    return pool_add(&results->points, key, sizeof *key, &sample->key);
}

static bool forget_absent(struct results *results)
{
    for (size_t i = 0; results->absent.count && i < results->samples.count; i++) {
        struct sample *sample = &results->samples.items[i];
        struct point key = *point_of(results, sample->key);

        for (size_t a = 0; a < results->absent.count; a++)
            axis_set(results->absent.at[a], &key, UNSET);
        if (!set_key(results, sample, &key))
            return false;
    }
    return true;
}

/* One bit for each length that the two differ in. A blank in a failed row is no difference. */
static uint64_t differing(const struct results *results, const struct axes *lengths, const struct sample *a,
                          const struct sample *b)
{
    const bool measured = sample_is_measured(a) && sample_is_measured(b);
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
    struct pool seen = {0};
    LIST(size_t) firsts = {0};
    bool enough = true;

    for (size_t i = 0; enough && i < results->samples.count; i++) {
        const struct sample *sample = &results->samples.items[i];
        const uint32_t place[] = {sample->run, sample->key};
        uint32_t id;

        if (sample->kind == KIND_INTERVAL)
            continue;
        enough = pool_add(&seen, place, sizeof place, &id) && (id < firsts.count || list_add(&firsts, i));
        if (enough)
            swept[sample->key] |=
                differing(results, lengths, &results->samples.items[firsts.items[id]], sample);
    }
    pool_free(&seen);
    free(firsts.items);
    return enough;
}

static bool add_swept_lengths(struct results *results)
{
    const struct axes lengths = axes_with_role(ROLE_LENGTH);
    uint64_t *swept = calloc(results->points.entries.count + 1, sizeof *swept);
    bool enough = swept && find_swept(results, &lengths, swept);

    for (size_t i = 0; enough && i < results->samples.count; i++) {
        struct sample *sample = &results->samples.items[i];

        if (!swept[sample->key])
            continue;
        struct point key = *point_of(results, sample->key);
        for (size_t a = 0; a < lengths.count; a++)
            if (swept[sample->key] >> a & 1)
                axis_set(lengths.at[a], &key, axis_value(lengths.at[a], point_of(results, sample->length)));
        enough = set_key(results, sample, &key);
    }
    free(swept);
    return enough;
}

/* What is known of a key. */
struct usage {
    uint64_t blanks; /* one bit for each setting */
    uint32_t run;    /* the last to measure it */
    uint32_t heir;   /* the measured key that it stands for */
    bool measured, orphan;
};

struct adoption {
    struct results *results;
    struct axes axes;
    struct usage *keys;
    uint32_t count;
};

static void survey(struct adoption *adoption)
{
    const struct results *results = adoption->results;

    for (size_t i = 0; i < results->samples.count; i++) {
        const struct sample *sample = &results->samples.items[i];
        struct usage *usage = &adoption->keys[sample->key];

        if (sample_is_measured(sample)) {
            usage->measured = true;
            usage->run = sample->run;
        }
        usage->orphan = !usage->measured;
    }
    for (uint32_t key = 0; key < adoption->count; key++) {
        adoption->keys[key].heir = key;
        for (size_t a = 0; a < adoption->axes.count; a++)
            if (axis_value(adoption->axes.at[a], point_of(results, key)) == UNSET)
                adoption->keys[key].blanks |= UINT64_C(1) << a;
    }
}

/* The nearest fills in the fewest blanks; among those, the latest. */
static bool is_nearer(const struct adoption *adoption, const struct usage *key, const struct usage *other)
{
    const int nearer = __builtin_popcountll(key->blanks) - __builtin_popcountll(other->blanks);

    return !other->measured || nearer > 0 ||
           (!nearer && run_order(adoption->results, key->run, other->run) > 0);
}

static void find_heirs(struct adoption *adoption, uint64_t blanks)
{
    for (uint32_t key = 0; key < adoption->count; key++) {
        struct point blanked = *point_of(adoption->results, key);
        uint32_t orphan;

        if (!adoption->keys[key].measured)
            continue;
        for (size_t a = 0; a < adoption->axes.count; a++)
            if (blanks >> a & 1)
                axis_set(adoption->axes.at[a], &blanked, UNSET);
        if (!pool_find(&adoption->results->points, &blanked, sizeof blanked, &orphan))
            continue;
        struct usage *usage = &adoption->keys[orphan];
        if (usage->orphan && is_nearer(adoption, &adoption->keys[key], &adoption->keys[usage->heir]))
            usage->heir = key;
    }
}

/* A point that fails early has blanks for what the tool would have chosen: it is the measured point that
 * fits. */
static bool adopt_failures(struct results *results)
{
    struct adoption adoption = {results, axes_of_settings(),
                                .count = (uint32_t)results->points.entries.count};
    uint64_t tried[MAX_BLANK_SETS];
    size_t tried_count = 0;

    /* A blank rate is a choice: unpaced. */
    axes_remove(&adoption.axes, AXIS(rate));
    adoption.keys = calloc((size_t)adoption.count + 1, sizeof *adoption.keys);
    if (!adoption.keys)
        return false;
    survey(&adoption);
    for (uint32_t key = 0; key < adoption.count && tried_count < MAX_BLANK_SETS; key++) {
        bool fresh = adoption.keys[key].orphan;

        for (size_t i = 0; fresh && i < tried_count; i++)
            fresh = tried[i] != adoption.keys[key].blanks;
        if (fresh) {
            tried[tried_count++] = adoption.keys[key].blanks;
            find_heirs(&adoption, adoption.keys[key].blanks);
        }
    }
    for (size_t i = 0; i < results->samples.count; i++)
        results->samples.items[i].key = adoption.keys[results->samples.items[i].key].heir;
    free(adoption.keys);
    return true;
}

bool settle_keys(struct results *results)
{
    /* Failures go twice: they must join their point to share its swept lengths, and may lack those too. */
    return forget_absent(results) && adopt_failures(results) && add_swept_lengths(results) &&
           adopt_failures(results);
}
