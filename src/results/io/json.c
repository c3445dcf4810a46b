#include "results/io/json.h"

#include <json.h>

static const char closing[] = "\n]\n", empty[] = "[\n]\n", first_key[] = "[\n{\"schema\":";

bool json_takes_rows(const struct out_file *file, struct error *error)
{
    char head[sizeof first_key], tail[sizeof closing];

    if (!file->is_file || !file->end)
        return true;
    out_file_read(file, 0, head, sizeof head);
    out_file_read(file, file->end - (int64_t)strlen(closing), tail, sizeof tail);
    if ((strcmp(head, first_key) != 0 && strcmp(head, empty) != 0) || strcmp(tail, closing) != 0)
        return fail(error, "cannot append to %s: it is not JSON as rdmabench writes it; give another file",
                    file->path);
    return true;
}

/* A number has the digits of its cell in the CSV. */
static void add_value(struct buffer *out, const struct column *column, const char *text)
{
    if (!*text || column_is_number(column)) {
        buffer_add_text(out, *text ? text : "null");
        return;
    }

    struct json_object *string = json_object_new_string(text);
    const char *quoted =
        string ? json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE) : NULL;

    out->failed |= !quoted;
    buffer_add_text(out, quoted ? quoted : "");
    json_object_put(string);
}

static void add_object(struct buffer *out, const struct row *row)
{
    struct phrase scratch;

    for (const struct column *column = columns; column->name; column++) {
        buffer_add_text(out, phrase("%s\"%s\":", column == columns ? "{" : ",", column->name).text);
        add_value(out, column, column_text(column, row, &scratch));
    }
    buffer_add_text(out, "}");
}

/* A quote inside a string has a backslash before it, so no string can hold what looks like a key. */
static struct bytes find_value(struct bytes line, const struct column *column)
{
    const struct phrase key = phrase(",\"%s\":", column->name);
    const uint8_t *start = memmem(line.data, line.size, key.text, strlen(key.text));
    const uint8_t *const line_end = line.data + line.size;
    bool is_quoted = false;

    if (!start)
        return (struct bytes){0};
    start += strlen(key.text);

    const uint8_t *end = start;

    for (; end < line_end && (is_quoted || (*end != ',' && *end != '}')); end++) {
        if (*end == '\\' && end + 1 < line_end)
            end++;
        else if (*end == '"')
            is_quoted = !is_quoted;
    }
    return (struct bytes){start, (size_t)(end - start), false};
}

static bool write_object(struct out_file *file, struct bytes object, struct error *error)
{
    struct buffer out = {0};

    if (!out_file_lock(file, error))
        return false;

    const bool has_rows = file->end > (int64_t)strlen(empty);

    buffer_add_text(&out, file->end ? "" : "[");
    if (object.size)
        buffer_add_text(&out, has_rows ? ",\n" : "\n");
    buffer_add(&out, object.data, object.size);
    buffer_add_text(&out, file->is_file ? closing : "");
    return out_file_write(file, file->is_file && file->end ? strlen(closing) : 0, &out, error);
}

const struct row_format json_format = {
    .add_line = add_object, .add_cell = add_value, .find_cell = find_value, .write_line = write_object};

bool json_finish(struct out_file *file, struct error *error)
{
    struct buffer out = {0};

    if (!file->path || file->is_file || !file->end)
        return true;
    buffer_add_text(&out, closing);
    return out_file_write(file, 0, &out, error);
}
