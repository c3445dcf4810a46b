#include "cmd/report/setup.h"

#include "cmd/report/html.h"
#include "results/figures.h"
#include "results/message_counts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MAX_LISTED = 4 };

struct name file_name(const struct results *results, const struct input_file *file)
{
    const char *shown = basename(file->path);
    struct name name;

    for (size_t i = 0; i < results->files.count; i++)
        if (&results->files.items[i] != file && !strcmp(basename(results->files.items[i].path), shown))
            shown = file->path;
    text_copy(name.text, sizeof name.text, shown);
    text_clean(name.text);
    return name;
}

/* A few labels name things to compare. Many, such as one for each commit, name steps of one history. */
static bool labels_name_sources(const struct input_file *file)
{
    for (size_t i = 0; i < file->env_column_count; i++)
        if (file->env_columns[i].column->offset == offsetof(struct row, label))
            return !file->env_columns[i].more;
    return false;
}

bool name_sources(struct results *results)
{
    struct csv_row *row = results->rows.items;

    for (const struct input_file *file = results->files.items;
         file < results->files.items + results->files.count; file++) {
        const struct name name = file_name(results, file);
        const bool labelled = labels_name_sources(file);

        for (size_t i = 0; i < file->rows; i++, row++) {
            if (i && row->label == row[-1].label) {
                row->source = row[-1].source;
                continue;
            }
            struct name source = name;
            if (labelled && row->label != NO_TEXT && file->rows == results->rows.count)
                text_copy(source.text, sizeof source.text, text_of(results, row->label));
            else if (labelled && row->label != NO_TEXT)
                text_append(source.text, sizeof source.text, ": %s", text_of(results, row->label));
            if (!intern_add(&results->texts, source.text, strlen(source.text), &row->source))
                return false;
        }
    }
    return true;
}

static const struct point *holder(const struct report_section *section, const struct column *axis,
                                  size_t index)
{
    const struct csv_row *row = section->latest.items[index].rows;

    return point_of(section->results, axis->role == ROLE_LENGTH ? row->point : row->key);
}

/* The point with the least value above a bound, or NULL. */
static const struct point *next_above(const struct report_section *section, const struct column *axis,
                                      int64_t bound)
{
    const struct point *least = NULL;

    for (size_t i = 0; i < section->latest.count; i++) {
        const struct point *point = holder(section, axis, i);

        if (axis_value(axis, point) > bound && (!least || axis_value(axis, point) < axis_value(axis, least)))
            least = point;
        if (least && axis->role == ROLE_KEY && !axes_have(&section->varying, axis))
            break;
    }
    return least;
}

static struct name list_values(const struct report_section *section, const struct column *axis)
{
    const struct point *const lowest = next_above(section, axis, UNSET), *point = lowest;
    struct name values = {""};

    for (size_t i = 0; point && (i < MAX_LISTED || !column_is_number(axis)); i++) {
        name_add(&values, axis_show(axis, point).text);
        point = axis->role == ROLE_KEY && !axes_have(&section->varying, axis)
                    ? NULL
                    : next_above(section, axis, axis_value(axis, point));
    }
    if (!point)
        return values;
    for (size_t i = 0; i < section->latest.count; i++)
        if (axis_value(axis, holder(section, axis, i)) > axis_value(axis, point))
            point = holder(section, axis, i);
    text_copy(values.text, sizeof values.text,
              phrase("%s to %s", axis_show(axis, lowest).text, axis_show(axis, point).text).text);
    return values;
}

/* A setting that is the same everywhere and has its fixed default tells nothing, except the basic ones. */
static bool is_worth_listing(const struct report_section *section, const struct column *axis)
{
    const struct axes basic = {{AXIS(op), AXIS(transport), AXIS(size), AXIS(depth), AXIS(mtu), AXIS(batch),
                                AXIS(verbs), AXIS(duration)},
                               8};
    const struct point *point = next_above(section, axis, UNSET);

    if (!point || axis == AXIS(test))
        return false;
    if (axes_have(&basic, axis) || next_above(section, axis, axis_value(axis, point)))
        return true;
    if (axis->type == COLUMN_DIRECTION)
        return axis_value(axis, point) != 0;
    const struct setting *setting = axis->setting;
    if (axis == AXIS(tos) || axis == AXIS(sl) || axis == AXIS(pkey_index))
        return axis_value(axis, point) != 0;
    return !setting->automatic && axis_value(axis, point) != setting->default_value;
}

void put_settings(const struct report_section *section, FILE *out)
{
    const struct axes all = axes_of_settings();

    fputs("<p class=\"settings\">", out);
    for (size_t i = 0; i < all.count; i++) {
        const struct name values = list_values(section, all.at[i]);

        if (!*values.text || !is_worth_listing(section, all.at[i]))
            continue;
        fprintf(out, "<span>%s ", axis_title(all.at[i]).text);
        html_element(out, "b", "", values.text);
        fputs("</span>", out);
    }
    fputs("</p>\n", out);
}

static void put_note(const struct message_count *entry, FILE *out)
{
    char text[sizeof *entry + NAME_SIZE] = "";

    text_append(text, sizeof text, "%s%s%s", entry->where, *entry->where ? ": " : "", entry->text);
    if (entry->count > 1)
        text_append(text, sizeof text, " (and %" PRId64 " more like it)", entry->count - 1);
    text_clean(text);
    html_element(out, "p", "class=\"note\"", text);
}

void put_notes(const struct report_section *section, FILE *out)
{
    struct message_counts counts = {.count = 0};

    for (const struct repeat_set *set = section->latest.items;
         set && set < section->latest.items + section->latest.count; set++)
        for (uint32_t i = 0; i < set->count; i++)
            if (set->rows[i].notes != NO_TEXT)
                message_counts_add_notes(&counts, section_name(section, &section->swept, set).text,
                                         text_of(section->results, set->rows[i].notes));
    for (size_t i = 0; i < counts.count; i++)
        put_note(&counts.entries[i], out);
    if (counts.count == MESSAGE_KINDS)
        html_element(out, "p", "class=\"note\"", "The notes column may have more.");
}

static void put_env_column(const struct results *results, const struct env_column *env, FILE *out)
{
    if (!env->count)
        return;
    fprintf(out, "<tr><th>%s</th><td>", axis_title(env->column).text);
    for (uint32_t i = 0; i < env->count; i++) {
        fputs(i ? "; " : "", out);
        html_text(out, text_of(results, env->values[i]));
    }
    fprintf(out, "%s</td></tr>\n", env->more ? " and more" : "");
}

static void put_times(const struct results *results, const struct input_file *file, FILE *out)
{
    const struct saved_run *runs = &results->runs.items[file->first_run];
    double first = NAN, last = NAN;

    for (size_t i = 0; i < file->runs; i++) {
        first = fmin(first, runs[i].time);
        last = fmax(last, runs[i].time);
    }
    fputs("<tr><th>time</th><td>", out);
    html_text(out, isnan(first) ? text_of(results, runs->time_text) : show_value(UNIT_DATE, first).text);
    if (last > first)
        fprintf(out, " to %s", show_value(UNIT_DATE, last).text);
    fputs("</td></tr>\n", out);
}

void put_setup(const struct results *results, FILE *out)
{
    fputs("<section><h2>Setup</h2><div class=\"cards\">\n", out);
    for (const struct input_file *file = results->files.items;
         file < results->files.items + results->files.count; file++) {
        if (!file->rows)
            continue;
        fputs("<figure><figcaption>", out);
        html_element(out, "b", "", file_name(results, file).text);
        fprintf(out, "<span>%zu row%s, %zu run%s%s</span></figcaption><table class=\"facts\">\n", file->rows,
                plural((int64_t)file->rows), file->runs, plural((int64_t)file->runs),
                file->software ? ", software device" : "");
        put_times(results, file, out);
        for (size_t i = 0; i < file->env_column_count; i++)
            put_env_column(results, &file->env_columns[i], out);
        fputs("</table></figure>\n", out);
    }
    fputs("</div></section>\n", out);
}
