#include "cmd/compare/as_json.h"

#include "cmd/compare/differences.h"
#include "util/buffer.h"
#include "util/save.h"

#include <json.h>
#include <math.h>

const struct file_format comparison_format = {"a comparison", '{', {"\"smallest_visible_change_pct\""}};

static void put_text(struct json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, *text ? json_object_new_string(text) : NULL);
}

static void put_decimal(struct json_object *object, const char *key, double value)
{
    json_object_object_add(
        object, key, isfinite(value) ? json_object_new_double_s(value, phrase("%.7g", value).text) : NULL);
}

/* Adds the child, and returns it. */
static struct json_object *put_child(struct json_object *object, const char *key, struct json_object *child)
{
    json_object_object_add(object, key, child);
    return child;
}

static const char *const kind_words[CHANGE_KINDS] = {"unmeasured", "same",    "noise",
                                                     "better",     "unknown", "regression"};

static struct json_object *point_object(const struct comparison *comparison, const struct point_pair *pair)
{
    struct json_object *point = json_object_new_object();

    put_text(point, "point", pair_name(comparison, pair).text);
    if (!pair_is_matched(pair)) {
        put_text(point, "verdict", pair->sides[OLD].count ? "only-old" : "only-new");
        return point;
    }
    put_text(point, "verdict", kind_words[pair_kind(comparison, pair)]);
    put_text(point, "text", pair_verdict_text(comparison, pair).text);
    for (size_t i = 0; i < comparison->options->judged_count; i++) {
        const struct change *change = &pair_changes(comparison, pair)[i];
        struct json_object *figure =
            put_child(point, figures[change->figure].column, json_object_new_object());

        put_decimal(figure, "old", change->before);
        put_decimal(figure, "new", change->after);
        put_decimal(figure, "change_pct", change_pct(change));
        put_text(figure, "verdict", kind_words[change->kind]);
    }
    return point;
}

bool comparison_save(const struct comparison *comparison, const char *const times[2], enum exit_code code,
                     const char *line, struct error *error)
{
    struct json_object *all = json_object_new_object();
    struct differences differences;
    struct buffer text = {0};

    if (!all)
        return out_of_memory(error);
    put_text(all, "verdict", code == EXIT_DONE ? "pass" : code == EXIT_CANNOT_TELL ? "unknown" : "fail");
    json_object_object_add(all, "exit_status", json_object_new_int((int)code));
    put_text(all, "text", line);
    put_decimal(all, "smallest_visible_change_pct",
                comparison->visible_pct > 0 ? comparison->visible_pct : NAN);
    put_text(all, "old_time", times[OLD]);
    put_text(all, "new_time", times[NEW]);

    struct json_object *hosts = put_child(all, "regressed_hosts", json_object_new_array());
    struct json_object *others = put_child(all, "also_changed", json_object_new_array());
    struct json_object *points = put_child(all, "points", json_object_new_array());

    for (size_t i = 0; i < comparison->host_count; i++)
        json_object_array_add(
            hosts, json_object_new_string(text_of(comparison->results, comparison->hosts[i].name)));
    list_differences(comparison, &differences);
    for (size_t i = 0; i < differences.count; i++)
        json_object_array_add(others, json_object_new_string(differences.lines[i].text));
    for (size_t i = 0; i < comparison->pairs.count; i++)
        json_object_array_add(points, point_object(comparison, &comparison->pairs.items[i]));

    const char *json =
        json_object_to_json_string_ext(all, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_NOSLASHESCAPE);

    buffer_add_text(&text, json ? json : "");
    buffer_add_text(&text, "\n");

    const bool ok = !json || text.failed
                        ? out_of_memory(error)
                        : save_file(comparison->options->json, (const char *)text.data, text.size, error);

    buffer_free(&text);
    json_object_put(all);
    return ok;
}
