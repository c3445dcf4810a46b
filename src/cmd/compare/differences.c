#include "cmd/compare/differences.h"

#include "results/figures.h"
#include "results/io/cell_text.h"
#include "results/store.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* Counters vary far more than rates, so one differs only by this factor in its count per second. */
enum { COUNTER_RATIO = 4 };

/* The pairs that differ in one way, and the first of them or the one that differs most. */
struct difference {
    const struct point_pair *example;
    size_t count;
    bool has_others; /* some pairs have other values than the example */
    double size;
};

static bool has_figures(const struct point_pair *pair)
{
    return repeats_is_measured(&pair->sides[OLD]) && repeats_is_measured(&pair->sides[NEW]);
}

static const struct csv_row *measured_row(const struct repeat_set *set)
{
    const struct csv_row *row = set->rows;

    while (!csv_row_is_measured(row))
        row++;
    return row;
}

static const struct point *side_point(const struct results *results, const struct point_pair *pair, int side)
{
    return point_of(results, measured_row(&pair->sides[side])->point);
}

static bool setting_differs(const struct results *results, const struct point_pair *pair,
                            const struct column *axis)
{
    const int64_t old = axis_value(axis, side_point(results, pair, OLD));
    const int64_t new = axis_value(axis, side_point(results, pair, NEW));

    if (old == new)
        return false;
    return (old != UNSET && new != UNSET) || !axes_have(&results->absent, axis);
}

static const char *or_none(const char *text)
{
    return *text ? text : "none";
}

static struct name change_text(const char *title, const char *old, const char *new)
{
    struct name text = {""};

    text_append(text.text, sizeof text.text, "%s %s -> %s", title, or_none(old), or_none(new));
    return text;
}

static struct name setting_text(const struct results *results, const struct point_pair *pair,
                                const struct column *axis)
{
    return change_text(axis_title(axis).text, axis_show(axis, side_point(results, pair, OLD)).text,
                       axis_show(axis, side_point(results, pair, NEW)).text);
}

struct name changed_settings(const struct results *results, const struct point_pair *pair)
{
    struct name text = {""};

    if (side_point(results, pair, OLD) == side_point(results, pair, NEW))
        return text;
    const struct axes automatic = axes_automatic();
    for (size_t i = 0; i < automatic.count; i++)
        if (setting_differs(results, pair, automatic.at[i]))
            name_add(&text, setting_text(results, pair, automatic.at[i]).text);
    return text;
}

static void add_line(struct differences *differences, const struct comparison *comparison, struct name text,
                     const struct difference *found)
{
    if (found->has_others)
        text_append(text.text, sizeof text.text, ", and other changes");
    if (found->count == 1 && comparison->matched > 1)
        text_append(text.text, sizeof text.text, " (%s)", pair_name(comparison, found->example).text);
    else if (found->count < comparison->matched)
        text_append(text.text, sizeof text.text, " (%zu of %zu points)", found->count, comparison->matched);
    text_clean(text.text);
    for (size_t i = 0; i < differences->count; i++)
        if (!strcmp(differences->lines[i].text, text.text))
            return;
    if (differences->count < MAX_DIFFERENCES)
        differences->lines[differences->count++] = text;
}

static uint32_t side_detail(const struct results *results, const struct point_pair *pair, int side,
                            size_t offset)
{
    return detail_of(results, measured_row(&pair->sides[side]), offset);
}

/* A spreadsheet takes a firmware of 1.0 for a number, and saves it as 1 or 1,0. But 2.4 is not 2.40. */
static bool is_same_text(const char *old, const char *new)
{
    struct cell_number before, after;

    if (!strcasecmp(old, new))
        return true;
    if (strchr(old, '.') && strchr(new, '.') && !strpbrk(old, "eE") && !strpbrk(new, "eE"))
        return false;
    return number_read(old, &before) && number_read(new, &after) && before.value == after.value;
}

/* A fact of one end. In a mesh, a host is the client of some paths and the server of others. */
struct fact {
    size_t offset;
    size_t owner; /* the column that names its host, or 0 */
    size_t like;  /* the column whose title it takes once the host is named, or 0 */
};

static void add_detail(struct differences *differences, const struct comparison *comparison,
                       const struct fact *fact)
{
    const struct results *results = comparison->results;
    struct difference found = {0};
    uint32_t old = NO_TEXT, new = NO_TEXT, owner = NO_TEXT;

    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const struct point_pair *pair = &comparison->pairs.items[i];

        if (!has_figures(pair))
            continue;
        const uint32_t before = side_detail(results, pair, OLD, fact->offset);
        const uint32_t after = side_detail(results, pair, NEW, fact->offset);
        const uint32_t host = fact->owner ? side_detail(results, pair, NEW, fact->owner) : NO_TEXT;
        if (before == after || is_same_text(text_of(results, before), text_of(results, after)))
            continue;
        /* An earlier version did not record it. */
        if (fact->like && (before == NO_TEXT || after == NO_TEXT))
            continue;
        if (!found.count) {
            found.example = pair;
            old = before;
            new = after;
            owner = host;
        }
        owner = owner == host ? owner : NO_TEXT;
        found.has_others |= before != old || after != new;
        found.count++;
    }
    if (!found.count)
        return;

    const bool names_host = owner != NO_TEXT && found.count < comparison->matched;
    struct name text =
        change_text(axis_title(column_at(names_host && fact->like ? fact->like : fact->offset)).text,
                    text_of(results, old), text_of(results, new));

    if (names_host) {
        text_append(text.text, sizeof text.text, " on %s", text_of(results, owner));
        found.count = comparison->matched;
    }
    add_line(differences, comparison, text, &found);
}

static void add_setting(struct differences *differences, const struct comparison *comparison,
                        const struct column *axis)
{
    const struct results *results = comparison->results;
    struct difference found = {0};

    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const struct point_pair *pair = &comparison->pairs.items[i];

        if (!has_figures(pair) || !setting_differs(results, pair, axis))
            continue;
        if (!found.count)
            found.example = pair;
        for (int side = OLD; side <= NEW; side++)
            found.has_others |= axis_value(axis, side_point(results, pair, side)) !=
                                axis_value(axis, side_point(results, found.example, side));
        found.count++;
    }
    if (found.count)
        add_line(differences, comparison, setting_text(results, found.example, axis), &found);
}

/* Over the measured repeats. NAN if none has the figure. */
static double mean_of(const struct results *results, const struct repeat_set *set, enum figure figure)
{
    const uint32_t count = repeats_values(results, set, figure);
    double sum = 0;

    for (uint32_t i = 0; i < count; i++)
        sum += results->scratch[i];
    return count ? sum / count : NAN;
}

/* How far the figure of one side lies above that of the other, or 0 if that is not worth telling. */
static double excess(const struct results *results, const struct point_pair *pair, enum figure figure,
                     int side)
{
    const struct repeat_set *high = &pair->sides[side], *low = &pair->sides[!side];
    const double above = mean_of(results, high, figure), below = mean_of(results, low, figure);

    if (!(above > below))
        return 0;
    if (figure == FIGURE_LINE_RATE)
        return above - below;
    const double longer = mean_of(results, high, FIGURE_SECONDS) / mean_of(results, low, FIGURE_SECONDS);
    return above > COUNTER_RATIO * below * fmax(longer, 1) ? above - below : 0;
}

static void add_figure(struct differences *differences, const struct comparison *comparison,
                       enum figure figure, int higher_side)
{
    const struct results *results = comparison->results;
    const enum unit unit = figures[figure].unit;
    struct difference found = {0};

    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const double size = excess(results, &comparison->pairs.items[i], figure, higher_side);

        found.count += size > 0;
        if (size > found.size) {
            found.size = size;
            found.example = &comparison->pairs.items[i];
        }
    }
    if (!found.example)
        return;
    struct name text = change_text(
        figures[figure].name, show_value(unit, mean_of(results, &found.example->sides[OLD], figure)).text,
        show_value(unit, mean_of(results, &found.example->sides[NEW], figure)).text);
    if (found.count > 1 && unit == UNIT_COUNT)
        text_append(text.text, sizeof text.text, " at %s, and smaller changes",
                    pair_name(comparison, found.example).text);
    add_line(differences, comparison, text, &found);
}

void list_differences(const struct comparison *comparison, struct differences *differences)
{
    static const struct fact facts[] = {
        {.offset = DETAIL(version), .owner = DETAIL(client)},
        {.offset = DETAIL(kernel), .owner = DETAIL(client)},
        {.offset = DETAIL(firmware), .owner = DETAIL(client)},
        {.offset = DETAIL(server_version), .owner = DETAIL(server), .like = DETAIL(version)},
        {.offset = DETAIL(server_kernel), .owner = DETAIL(server), .like = DETAIL(kernel)},
        {.offset = DETAIL(server_firmware), .owner = DETAIL(server), .like = DETAIL(firmware)},
        {.offset = DETAIL(link)},
        {.offset = DETAIL(client)},
        {.offset = DETAIL(server)},
        {.offset = DETAIL(device)},
        {.offset = DETAIL(gpu)},
        {.offset = DETAIL(server_device)},
        {.offset = DETAIL(server_gpu)},
        {.offset = DETAIL(mmap)},
        {.offset = DETAIL(server_mmap)},
    };
    const struct axes automatic = axes_automatic();

    differences->count = 0;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        add_detail(differences, comparison, &facts[i]);
    for (size_t i = 0; i < automatic.count; i++)
        add_setting(differences, comparison, automatic.at[i]);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (figure != FIGURE_LINE_RATE && !is_error_counter(figure))
            continue;
        add_figure(differences, comparison, figure, NEW);
        add_figure(differences, comparison, figure, OLD);
    }
}
