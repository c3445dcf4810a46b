#include "results/match.h"

#include "config/settings.h"
#include "results/store.h"
#include "util/hash.h"

#include <stdlib.h>
#include <string.h>

/* Each set of blank settings costs a pass over all points. */
enum { MAX_BLANK_SETS = 64 };

/* The settings of a file from before a column was added have that column's default. */
static void forget_defaults(const struct axes *absent, struct point *key)
{
    for (size_t a = 0; a < absent->count; a++)
        if (axis_value(absent->at[a], key) == absent->at[a]->setting->default_value)
            axis_set(absent->at[a], key, UNSET);
}

static void fill_blanks(struct point *key)
{
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (setting->blank_is_default && setting_get(setting, key) == UNSET &&
            test_takes(test_of(key), setting->name))
            setting_put(setting, key, setting->default_value);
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
        if (csv_row_is_measured(&rows[i]))
            fill_blanks(&key);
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

#define AMBIGUOUS UINT32_MAX

const char *const place_part_names[PLACE_PARTS] = {"client", "server",     "device", "server-device",
                                                   "gpu",    "server-gpu", "mmap",   "server-mmap"};

/* The measured place of a rail between two hosts, within a run or within a file. */
struct place_index {
    struct intern_table scopes;
    LIST(uint32_t) places; /* by the scope's id; AMBIGUOUS if it has several */
};

enum scope_kind { IN_RUN, IN_FILE, SCOPE_KINDS };

struct scope {
    uint32_t kind, run_or_file, row_kind, rail, client, server;
};

static bool read_place(struct results *results, struct csv_row *row)
{
    static const size_t offsets[PLACE_PARTS] = {DETAIL(client),        DETAIL(server),     DETAIL(device),
                                                DETAIL(server_device), DETAIL(gpu),        DETAIL(server_gpu),
                                                DETAIL(mmap),          DETAIL(server_mmap)};
    struct place place;

    for (size_t part = 0; part < PLACE_PARTS; part++)
        place.parts[part] = detail_of(results, row, offsets[part]);
    return intern_add(&results->places, &place, sizeof place, &row->place);
}

static struct scope scope_of(const struct results *results, const struct csv_row *row, enum scope_kind kind)
{
    const struct place *place = place_of(results, row);

    return (struct scope){.kind = kind,
                          .run_or_file = kind == IN_RUN ? row->run : file_of(results, row),
                          .row_kind = row->kind == KIND_TOTAL,
                          .rail = row->rail,
                          .client = place->parts[PLACE_CLIENT],
                          .server = place->parts[PLACE_SERVER]};
}

static bool index_add(struct place_index *index, const struct scope *scope, uint32_t place)
{
    uint32_t id;

    if (!intern_add(&index->scopes, scope, sizeof *scope, &id))
        return false;
    if (id == index->places.count)
        return list_add(&index->places, place);
    if (index->places.items[id] != place)
        index->places.items[id] = AMBIGUOUS;
    return true;
}

static bool index_row(struct place_index *index, const struct results *results, const struct csv_row *row)
{
    for (enum scope_kind kind = 0; kind < SCOPE_KINDS; kind++) {
        struct scope scope = scope_of(results, row, kind);

        if (!index_add(index, &scope, row->place))
            return false;
        /* A run that never reached its server knows only the name that the user gave, and on loopback none.
         */
        scope.server = detail_of(results, row, DETAIL(host));
        if (!index_add(index, &scope, row->place))
            return false;
        scope.server = NO_TEXT;
        if (!index_add(index, &scope, row->place))
            return false;
    }
    return true;
}

/* The server is not compared, since the place was found by its name. */
static bool fills_blanks(const struct place *whole, const struct place *partial)
{
    for (size_t part = 0; part < PLACE_PARTS; part++)
        if (part != PLACE_SERVER && partial->parts[part] != NO_TEXT &&
            partial->parts[part] != whole->parts[part])
            return false;
    return true;
}

static void complete_place(const struct place_index *index, const struct results *results,
                           struct csv_row *row)
{
    for (enum scope_kind kind = 0; kind < SCOPE_KINDS; kind++) {
        const struct scope scope = scope_of(results, row, kind);
        uint32_t id;

        if (!intern_find(&index->scopes, &scope, sizeof scope, &id))
            continue;
        const uint32_t place = index->places.items[id];
        if (place != AMBIGUOUS &&
            fills_blanks(intern_value(&results->places, place), place_of(results, row))) {
            row->place = place;
            return;
        }
    }
}

/* A failed row with blanks takes the one measured place that fits it. */
static bool complete_failed_places(struct results *results)
{
    struct csv_row *rows = results->rows.items;
    struct place_index index = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < results->rows.count; i++)
        if (!csv_row_is_mesh(&rows[i]) && csv_row_is_measured(&rows[i]))
            ok = index_row(&index, results, &rows[i]);
    for (size_t i = 0; ok && index.places.items && i < results->rows.count; i++)
        if (!csv_row_is_mesh(&rows[i]) && !csv_row_is_measured(&rows[i]))
            complete_place(&index, results, &rows[i]);
    intern_free(&index.scopes);
    free(index.places.items);
    return ok;
}

bool assign_places(struct results *results)
{
    for (size_t i = 0; i < results->rows.count; i++)
        if (!csv_row_is_mesh(&results->rows.items[i]) && !read_place(results, &results->rows.items[i]))
            return false;
    return complete_failed_places(results) && assign_mesh_places(results);
}

bool varying_parts(const struct results *results, const repeat_set_list *sets, unsigned *parts)
{
    struct intern_table seen = {0};
    LIST(uint32_t) firsts = {0};
    bool ok = true;

    *parts = 0;
    for (size_t i = 0; ok && i < sets->count; i++) {
        const struct csv_row *row = sets->items[i].rows;

        for (uint32_t part = 0; ok && part < PLACE_PARTS && !csv_row_is_mesh(row); part++) {
            const uint32_t of_rail[] = {part, row->kind == KIND_TOTAL, row->rail};
            const uint32_t text = place_of(results, row)->parts[part];
            uint32_t id;

            if (!part_is_known(results, row, part))
                continue;
            ok = intern_add(&seen, of_rail, sizeof of_rail, &id);
            if (ok && id == firsts.count)
                ok = list_add(&firsts, text);
            else if (ok && id < firsts.count && firsts.items[id] != text)
                *parts |= 1U << part;
        }
    }
    intern_free(&seen);
    free(firsts.items);
    return ok;
}

void name_add_place(struct name *name, const struct results *results, unsigned parts,
                    const struct csv_row *row)
{
    for (enum place_part part = 0; part < PLACE_PARTS; part++) {
        const char *text = text_of(results, place_of(results, row)->parts[part]);

        if (!(parts & 1U << part) || !part_is_known(results, row, part))
            continue;
        name_add(name, place_part_names[part]);
        text_append(name->text, sizeof name->text, " %s", *text ? text : "none");
    }
}

/* One rank of one run. All but run, id and rank are ids in texts. */
struct saved_end {
    uint32_t run, id, host, device, gpu;
    int64_t rank;
};

struct saved_ends {
    struct intern_table names;   /* a run and a HOST/RANK */
    LIST(struct saved_end) list; /* by the name's id */
};

/* A failed row may lack the device, which another row of the same rank then gives. */
static bool note_end(struct saved_ends *ends, struct results *results, const struct csv_row *row, bool sends,
                     enum side side)
{
    const uint32_t key[] = {row->run, sends ? row->rail : row->peer};
    struct saved_end end = {
        .run = row->run,
        .host = detail_of(results, row, sends ? DETAIL(sender) : DETAIL(receiver)),
        .rank = whole_detail_of(results, row, sends ? DETAIL(sender_rank) : DETAIL(receiver_rank))};

    if (!intern_add(&ends->names, key, sizeof key, &end.id))
        return false;
    if (end.id == ends->list.count && !list_add(&ends->list, end))
        return false;
    struct saved_end *known = &ends->list.items[end.id];
    if (known->device == NO_TEXT)
        known->device = detail_of(results, row, side == SIDE_CLIENT ? DETAIL(device) : DETAIL(server_device));
    if (known->gpu == NO_TEXT)
        known->gpu = detail_of(results, row, side == SIDE_CLIENT ? DETAIL(gpu) : DETAIL(server_gpu));
    return true;
}

static int port_order(const struct saved_end *a, const struct saved_end *b)
{
    if (a->run != b->run)
        return ORDER(a->run, b->run);
    if (a->host != b->host)
        return ORDER(a->host, b->host);
    return ORDER(a->device, b->device);
}

static int by_port_then_rank(const void *first, const void *second)
{
    const struct saved_end *a = first, *b = second;
    const int order = port_order(a, b);

    return order ? order : ORDER(a->rank, b->rank);
}

static int by_id(const void *first, const void *second)
{
    const struct saved_end *a = first, *b = second;

    return ORDER(a->id, b->id);
}

static bool number_shared_ports(struct saved_ends *ends, struct results *results)
{
    struct saved_end *list = ends->list.items;
    size_t first = 0;

    qsort(list, ends->list.count, sizeof *list, by_port_then_rank);
    for (size_t i = 1; i < ends->list.count; i++) {
        if (port_order(&list[first], &list[i])) {
            first = i;
            continue;
        }
        const struct phrase name = phrase("%s#%zu", text_of(results, list[i].device), i - first + 1);
        if (!intern_add(&results->texts, name.text, strlen(name.text), &list[i].device))
            return false;
    }
    qsort(list, ends->list.count, sizeof *list, by_id);
    return true;
}

static const struct saved_end *end_named(const struct saved_ends *ends, uint32_t run, uint32_t name)
{
    const uint32_t key[] = {run, name};
    uint32_t id;

    intern_find(&ends->names, key, sizeof key, &id);
    return &ends->list.items[id];
}

static bool set_place(const struct saved_ends *ends, struct results *results, struct csv_row *row)
{
    const struct saved_end *from = end_named(ends, row->run, row->rail);
    const struct saved_end *to = end_named(ends, row->run, row->peer);
    const struct place place = {{[PLACE_CLIENT] = from->host,
                                 [PLACE_SERVER] = to->host,
                                 [PLACE_DEVICE] = from->device,
                                 [PLACE_SERVER_DEVICE] = to->device,
                                 [PLACE_GPU] = from->gpu,
                                 [PLACE_SERVER_GPU] = to->gpu}};

    return intern_add(&results->places, &place, sizeof place, &row->place);
}

static bool place_paths(struct saved_ends *ends, struct results *results)
{
    struct csv_row *rows = results->rows.items;

    for (size_t i = 0; i < results->rows.count; i++) {
        if (!csv_row_is_mesh(&rows[i]))
            continue;
        const bool client_sends = point_initiates(point_of(results, rows[i].point), SIDE_CLIENT);
        const enum side sender = client_sends ? SIDE_CLIENT : SIDE_SERVER;
        if (!note_end(ends, results, &rows[i], true, sender) ||
            !note_end(ends, results, &rows[i], false, other_side(sender)))
            return false;
    }
    if (!ends->list.count)
        return true;
    if (!number_shared_ports(ends, results))
        return false;
    for (size_t i = 0; i < results->rows.count; i++)
        if (csv_row_is_mesh(&rows[i]) && !set_place(ends, results, &rows[i]))
            return false;
    return true;
}

bool assign_mesh_places(struct results *results)
{
    struct saved_ends ends = {0};
    const bool ok = place_paths(&ends, results);

    intern_free(&ends.names);
    free(ends.list.items);
    return ok;
}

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
    uint64_t hash = hash_number(1, source);

    for (size_t a = 0; a < axes->count; a++)
        hash = hash_number(hash, axis_value(axes->at[a], point));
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
