#include "results/io/csv_write.h"

#include "util/save.h"

#include <csv.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { LONGEST_LINE = 16384 };

/* clang-format off */
#define BUCKET(title, its_type, member) \
    .name = (title), .type = (its_type), .role = ROLE_KEY, .offset = offsetof(struct bucket_row, member)

/* The bounds do not have three decimals, since 850.125 could be read as thousands. */
const struct column bucket_columns[] = {
    {BUCKET("run_id", COLUMN_TEXT, run_id), .text_size = sizeof((struct bucket_row *)0)->run_id},
    {BUCKET("point", COLUMN_WHOLE, point_number)},
    {BUCKET("repeat", COLUMN_WHOLE, repeat)},
    {BUCKET("low_ns", COLUMN_DECIMAL, low), .decimals = 2},
    {BUCKET("high_ns", COLUMN_DECIMAL, high), .decimals = 2},
    {BUCKET("count", COLUMN_WHOLE, count)},
    {.name = "part", .type = COLUMN_WHOLE, .offset = offsetof(struct bucket_row, part)},
    {.name = NULL},
};
/* clang-format on */

bool looks_like_a_formula(const char *text)
{
    const char first = text[strspn(text, " ")];

    return first && strchr("=+-@'", first);
}

void csv_add_text(struct buffer *out, const char *text)
{
    char plain[2 * NOTES_SIZE] = "", quoted[2 * sizeof plain + 2];

    text_append(plain, sizeof plain, "%s%s", looks_like_a_formula(text) ? "'" : "", text);
    if (strpbrk(plain, ",\";"))
        buffer_add(out, quoted, csv_write(quoted, sizeof quoted, plain, strlen(plain)));
    else
        buffer_add_text(out, plain);
}

static void add_cell(struct buffer *out, const struct column *column, const char *text)
{
    if (column_is_number(column))
        buffer_add_text(out, text);
    else
        csv_add_text(out, text);
}

static void add_cells(struct buffer *out, const struct column *table, const void *row)
{
    struct phrase scratch;

    for (const struct column *column = table; column->name; column++) {
        buffer_add_text(out, column == table ? "" : ",");
        add_cell(out, column, column_text(column, row, &scratch));
    }
}

static void add_row(struct buffer *out, const struct row *row)
{
    add_cells(out, columns, row);
}

static void add_header(struct buffer *out, const struct column *table)
{
    for (const struct column *column = table; column->name; column++) {
        buffer_add_text(out, column == table ? "" : ",");
        buffer_add_text(out, column->name);
    }
}

/* Takes the next cell, with its quotes, and the comma after it. The data is NULL after the last. */
static struct bytes take_cell(struct bytes *line)
{
    const uint8_t *start = line->data;
    bool is_quoted = false;
    size_t size = 0;

    for (; size < line->size &&
           (is_quoted || (start[size] != ',' && start[size] != '\r' && start[size] != '\n'));
         size++)
        is_quoted ^= start[size] == '"';
    if (size < line->size && start[size] == ',')
        bytes_take(line, size + 1);
    else
        *line = (struct bytes){0};
    return (struct bytes){start, size, false};
}

static struct bytes find_cell(struct bytes line, const struct column *column)
{
    for (const struct column *before = columns; before < column && line.data; before++)
        take_cell(&line);
    return take_cell(&line);
}

/* The first line, without a byte order mark. */
static struct bytes read_header(const struct out_file *file, char text[LONGEST_LINE])
{
    out_file_read(file, 0, text, LONGEST_LINE);
    text += strspn(text, BYTE_ORDER_MARK);
    return (struct bytes){(const uint8_t *)text, strcspn(text, "\r\n"), false};
}

/* A spreadsheet may have saved the file with other line ends. */
static const char *line_end_of(const struct out_file *file)
{
    char text[LONGEST_LINE];
    const struct bytes header = read_header(file, text);

    return header.data[header.size] == '\r' ? "\r\n" : "\n";
}

/* An earlier version's header is the start of ours. None stopped before the figures. */
bool csv_takes_rows(const struct out_file *file, const struct column *table, struct error *error)
{
    char text[LONGEST_LINE];
    struct bytes header = read_header(file, text);
    bool has_figures = false;

    if (!file->is_file || !file->end)
        return true;
    for (const struct column *column = table; header.data; column++) {
        const struct bytes cell = take_cell(&header);
        struct phrase given = phrase("%.*s", (int)cell.size, (const char *)cell.data);
        char *name = text_trim(given.text);

        name += *name == '"';
        name[strcspn(name, "\"")] = '\0';
        if (!column->name)
            return fail(error,
                        "cannot append to %s: it has a column '%.40s' that this version does not write",
                        file->path, name);
        if (strcasecmp(name, column->name) != 0)
            return fail(error,
                        "cannot append to %s: its first line has '%.40s' where rdmabench's header has '%s'; "
                        "give another file (report reads several, also as a spreadsheet saved them)",
                        file->path, name, column->name);
        has_figures |= !strcmp(column->name, "msg_per_s") || !strcmp(column->name, "count");
    }
    if (!has_figures)
        return fail(error, "cannot append to %s: its header ends before the figures; give another file",
                    file->path);
    return true;
}

static size_t count_cells(struct bytes line)
{
    size_t count = 0;

    while (take_cell(&line).data)
        count++;
    return count;
}

/* Takes the next record and its line end. A line end inside quotes is part of a cell. */
static struct bytes take_record(struct bytes *text, struct bytes *line_end)
{
    bool is_quoted = false;
    size_t size = 0, end_size = 0;

    for (; size < text->size && (is_quoted || (text->data[size] != '\r' && text->data[size] != '\n')); size++)
        is_quoted ^= text->data[size] == '"';
    while (size + end_size < text->size &&
           (text->data[size + end_size] == '\r' || text->data[size + end_size] == '\n'))
        end_size++;

    const struct bytes record = bytes_take(text, size);

    *line_end = bytes_take(text, end_size);
    return record;
}

/* A row that a killed run left half written stays short, so that readers still pass over it. */
static void widen(struct buffer *out, struct bytes text, struct bytes header, const struct column *table)
{
    const size_t old_width = count_cells(header);

    buffer_add(out, text.data, (size_t)(header.data - text.data));
    bytes_take(&text, (size_t)(header.data - text.data));
    while (text.size) {
        struct bytes line_end;
        const struct bytes record = take_record(&text, &line_end);
        const bool is_header = record.size == header.size && !memcmp(record.data, header.data, header.size);
        const bool is_whole = count_cells(record) == old_width;

        buffer_add(out, record.data, record.size);
        for (const struct column *column = table + old_width; is_whole && column->name; column++) {
            buffer_add_text(out, ",");
            buffer_add_text(out, is_header ? column->name : "");
        }
        buffer_add(out, line_end.data, line_end.size);
    }
}

bool csv_migrate(struct out_file *file, const struct column *table, struct error *error)
{
    char first_line[LONGEST_LINE];
    struct bytes header = read_header(file, first_line);
    struct buffer text = {0}, out = {0};

    if (!file->is_file || !file->end || !table[count_cells(header)].name)
        return true;

    bool ok = out_file_read_all(file, &text, error);

    if (ok) {
        header.data = text.data + ((const char *)header.data - first_line);
        widen(&out, buffer_bytes(&text), header, table);
        ok = out.failed ? out_of_memory(error)
                        : save_file(file->path, (const char *)out.data, out.size, error);
    }
    if (!ok)
        error_prefix(error, "%s needs the columns of this version: ", file->path);
    buffer_free(&text);
    buffer_free(&out);
    return ok;
}

/* A killed run may have left half a line, perhaps inside quotes. No cell of ours holds a line end. */
static void finish_torn_line(const struct out_file *file, const char *line_end, struct buffer *out)
{
    char tail[LONGEST_LINE];
    const int64_t from = max64(file->end - (int64_t)sizeof tail + 1, 0);
    bool quoted = false, open = false;

    out_file_read(file, from, tail, sizeof tail);
    for (int64_t i = 0; file->is_file && i < file->end - from; i++) {
        open = tail[i] != '\n';
        quoted = open && quoted != (tail[i] == '"');
    }
    buffer_add_text(out, quoted ? "\"" : "");
    buffer_add_text(out, open ? line_end : "");
}

/* Locks the file, and adds what must come before a row. Returns the file's line end, or NULL. */
static const char *begin_lines(struct out_file *file, const struct column *table, struct buffer *out,
                               struct error *error)
{
    if (!out_file_lock(file, error))
        return NULL;

    const char *line_end = line_end_of(file);

    finish_torn_line(file, line_end, out);
    if (!file->end) {
        add_header(out, table);
        buffer_add_text(out, line_end);
    }
    return line_end;
}

static bool write_row(struct out_file *file, struct bytes line, struct error *error)
{
    struct buffer out = {0};
    const char *line_end = begin_lines(file, columns, &out, error);

    if (!line_end)
        return false;
    buffer_add(&out, line.data, line.size);
    buffer_add_text(&out, line.size ? line_end : "");
    return out_file_write(file, 0, &out, error);
}

const struct row_format csv_format = {
    .add_line = add_row, .add_cell = add_cell, .find_cell = find_cell, .write_line = write_row};

bool csv_add_buckets(struct out_file *file, const struct row *row, const struct histogram *histogram,
                     struct error *error)
{
    struct buffer out = {0};
    const char *line_end = begin_lines(file, bucket_columns, &out, error);

    if (!line_end)
        return false;
    for (size_t i = 0; histogram && i < HISTOGRAM_BUCKETS; i++) {
        if (!histogram->buckets[i])
            continue;

        struct bucket_row bucket = {.point_number = row->point_number,
                                    .repeat = row->repeat,
                                    .count = (int64_t)histogram->buckets[i],
                                    .part = row->part,
                                    .low = histogram_low_ns(histogram, i),
                                    .high = histogram_high_ns(histogram, i)};

        text_copy(bucket.run_id, sizeof bucket.run_id, row->run_id);
        add_cells(&out, bucket_columns, &bucket);
        buffer_add_text(&out, line_end);
    }
    return out_file_write(file, 0, &out, error);
}
