#include "results/io/csv_write.h"

#include "results/columns.h"

#include <inttypes.h>
#include <strings.h>

enum { LONGEST_LINE = 16384 };

typedef const char *name_at(size_t index);

struct shape {
    size_t cells;
    const char *line_end;
};

static const char *row_column(size_t index)
{
    return columns[index].name;
}

static const char *bucket_column(size_t index)
{
    static const char *const names[] = {"run_id",  "point", "repeat", "low_ns",
                                        "high_ns", "count", "part",   NULL};

    return names[index];
}

/* No version stopped before these columns, and rows cut off there would hold no result. */
static bool has_the_figures(name_at *name, size_t cells)
{
    for (size_t i = 0; i < cells; i++)
        if (!strcmp(name(i), "msg_per_s") || !strcmp(name(i), "count"))
            return true;
    return false;
}

/* An older version's header is a prefix of ours, and its file gets only the columns that it has. */
static bool read_shape(const struct out_file *file, name_at *name, struct shape *shape, struct error *error)
{
    char line[LONGEST_LINE], *rest = line;

    *shape = (struct shape){0, "\n"};
    if (!file->is_file || !file->keeps_content || !file->end) {
        while (name(shape->cells))
            shape->cells++;
        return true;
    }
    out_file_read(file, 0, line, sizeof line);
    const size_t length = strcspn(line, "\r\n");
    shape->line_end = line[length] == '\r' ? "\r\n" : "\n";
    line[length] = '\0';
    rest += strncmp(line, "\xef\xbb\xbf", 3) ? 0 : 3;
    for (; rest; shape->cells++) {
        char *cell = strsep(&rest, ",");

        cell += *cell == '"';
        cell[strcspn(cell, "\"")] = '\0';
        if (!name(shape->cells))
            return fail(error,
                        "cannot append to %s: it has a column '%.40s' that this version does not write",
                        file->path, cell);
        if (strcasecmp(text_trim(cell), name(shape->cells)) != 0)
            return fail(error,
                        "cannot append to %s: its first line has '%.40s' where rdmabench's header has '%s'; "
                        "give another file (report reads several, also as a spreadsheet saved them)",
                        file->path, cell, name(shape->cells));
    }
    if (!has_the_figures(name, shape->cells))
        return fail(error, "cannot append to %s: its header ends before the figures; give another file",
                    file->path);
    return true;
}

bool csv_takes_rows(const struct out_file *file, struct error *error)
{
    return read_shape(file, row_column, &(struct shape){0}, error);
}

bool csv_takes_buckets(const struct out_file *file, struct error *error)
{
    return read_shape(file, bucket_column, &(struct shape){0}, error);
}

/* A killed run may have left half a line, perhaps inside quotes. No cell of ours holds a line end. */
static void finish_torn_line(const struct out_file *file, const struct shape *shape, struct buffer *out)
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
    buffer_add_text(out, open ? shape->line_end : "");
}

static bool begin_row(struct out_file *file, name_at *name, struct shape *shape, struct buffer *out,
                      struct error *error)
{
    if (!out_file_begin_row(file, error))
        return false;
    if (!read_shape(file, name, shape, error)) {
        out_file_unlock(file);
        return false;
    }
    finish_torn_line(file, shape, out);
    for (size_t i = 0; !file->end && i < shape->cells; i++) {
        buffer_add_text(out, name(i));
        buffer_add_text(out, i + 1 < shape->cells ? "," : shape->line_end);
    }
    return true;
}

static bool end_row(struct out_file *file, struct buffer *out, struct error *error)
{
    const bool ok = out_file_write(file, 0, out->failed ? (struct bytes){0} : buffer_bytes(out), error);
    const bool lacked_memory = out->failed;

    buffer_free(out);
    if (ok && lacked_memory)
        return out_of_memory(error);
    return ok;
}

bool looks_like_a_formula(const char *text)
{
    const char first = text[strspn(text, " ")];

    return first && strchr("=+-@'", first);
}

static void add_cell(struct buffer *out, const struct column *column, const char *text)
{
    char plain[NOTES_SIZE + 1] = "";

    text_append(plain, sizeof plain, "%s%s",
                column->type == COLUMN_TEXT && looks_like_a_formula(text) ? "'" : "", text);
    if (!strpbrk(plain, ",\";")) {
        buffer_add_text(out, plain);
        return;
    }
    buffer_add_text(out, "\"");
    for (const char *c = plain; *c; c++) {
        if (*c == '"')
            buffer_add_text(out, "\"");
        buffer_add(out, c, 1);
    }
    buffer_add_text(out, "\"");
}

bool csv_add_row(struct out_file *file, const struct row *row, int64_t *knee_at, struct error *error)
{
    struct buffer out = {0};
    struct phrase scratch;
    struct shape shape;

    *knee_at = UNSET;
    if (!begin_row(file, row_column, &shape, &out, error))
        return false;
    for (size_t i = 0; i < shape.cells; i++) {
        if (columns[i].offset == offsetof(struct row, knee) && row->knee != UNSET)
            *knee_at = file->end + (int64_t)out.size;
        add_cell(&out, &columns[i], column_text(&columns[i], row, &scratch));
        buffer_add_text(&out, i + 1 < shape.cells ? "," : shape.line_end);
    }
    return end_row(file, &out, error);
}

bool csv_add_buckets(struct out_file *file, const struct row *row, const struct histogram *histogram,
                     struct error *error)
{
    struct buffer out = {0};
    struct shape shape;

    if (!begin_row(file, bucket_column, &shape, &out, error))
        return false;
    /* In an older file, without the last column, a part's buckets would pass for those of its point. */
    const bool is_left_out = row->part != UNSET && bucket_column(shape.cells);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS && !is_left_out; i++) {
        if (!histogram->buckets[i])
            continue;
        /* Not three decimals: 850.125 could be read as thousands. */
        const struct phrase cells[] = {
            phrase("%s", row->run_id),
            phrase("%" PRId64, row->point_number),
            phrase("%" PRId64, row->repeat),
            phrase("%.2f", histogram_low_ns(histogram, i)),
            phrase("%.2f", histogram_high_ns(histogram, i)),
            phrase("%" PRIu64, histogram->buckets[i]),
            row->part == UNSET ? (struct phrase){""} : phrase("%" PRId64, row->part),
        };
        for (size_t cell = 0; cell < shape.cells && cell < COUNT_OF(cells); cell++) {
            buffer_add_text(&out, cells[cell].text);
            buffer_add_text(&out, cell + 1 < shape.cells ? "," : shape.line_end);
        }
    }
    return end_row(file, &out, error);
}
