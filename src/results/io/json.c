#include "results/io/json.h"

#include "results/columns.h"

#include <json.h>
#include <stdlib.h>

static const char opening[] = "[\n", closing[] = "\n]\n",
                  first_key[] = "{\"schema\":", knee_key[] = ",\"knee\":";

bool json_takes_rows(const struct out_file *file, struct error *error)
{
    char head[sizeof opening + sizeof first_key - 1], tail[sizeof closing];

    if (!file->is_file || !file->keeps_content || !file->end)
        return true;
    out_file_read(file, 0, head, sizeof head);
    out_file_read(file, file->end - (int64_t)strlen(closing), tail, sizeof tail);
    if (strcmp(head, phrase("%s%s", opening, first_key).text) != 0 || strcmp(tail, closing) != 0)
        return fail(error, "cannot append to %s: it is not JSON as rdmabench writes it; give another file",
                    file->path);
    return true;
}

static struct json_object *row_object(const struct row *row)
{
    struct json_object *object = json_object_new_object();
    struct phrase scratch;

    for (const struct column *column = columns; object && column->name; column++) {
        const char *text = column_text(column, row, &scratch);

        struct json_object *value = NULL;

        if (*text && column_is_number(column))
            value = json_object_new_double_s(strtod(text, NULL), text);
        else if (*text)
            value = json_object_new_string(text);
        json_object_object_add(object, column->name, value);
    }
    return object;
}

static bool add_line(struct out_file *file, const char *line, int64_t *knee_at, struct error *error)
{
    struct buffer out = {0};

    if (!out_file_begin_row(file, error))
        return false;
    const size_t replaced = file->is_file && file->end ? strlen(closing) : 0;
    buffer_add(&out, file->end ? ",\n" : opening, 2);
    *knee_at =
        file->end - (int64_t)replaced + 2 + (strstr(line, knee_key) - line) + (int64_t)strlen(knee_key);
    buffer_add(&out, line, strlen(line));
    buffer_add(&out, closing, file->is_file ? strlen(closing) : 0);
    if (out.failed)
        out_file_unlock(file);
    const bool ok =
        out.failed ? out_of_memory(error) : out_file_write(file, replaced, buffer_bytes(&out), error);
    buffer_free(&out);
    return ok;
}

bool json_add_row(struct out_file *file, const struct row *row, int64_t *knee_at, struct error *error)
{
    struct json_object *object = row_object(row);
    const char *line = object ? json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE) : NULL;
    const bool ok = line ? add_line(file, line, knee_at, error) : out_of_memory(error);

    json_object_put(object);
    return ok;
}

bool json_finish(struct out_file *file, struct error *error)
{
    if (!file->path || file->is_file || !file->end)
        return true;
    return out_file_write(file, 0, (struct bytes){(const uint8_t *)closing, strlen(closing), false}, error);
}
