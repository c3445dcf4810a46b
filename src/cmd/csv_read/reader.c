#include "cmd/csv_read/reader.h"

#include "cmd/csv_read/number.h"
#include "results/io/csv_write.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MAX_WARNINGS = 10 };

/* A number such as 1,234 that was read before the file had shown its decimal mark. */
struct guess {
    char mark;
    struct error doubt;
};

struct row_reader {
    const char *path;
    const struct row_handler *handler;
    const struct csv_record *record;
    struct csv_header header;
    struct row row;
    struct guess guess;
    char mark;
    char delimiter;
    uint32_t skipped;
    bool told_of_rounding;
};

static char mark_in_record(const struct row_reader *reader)
{
    for (size_t i = 0; i < reader->header.width; i++) {
        const struct column *column = reader->header.at[i];
        struct cell_number number;

        if (column && column_is_number(column) && number_read(reader->record->cells[i], &number) &&
            number.mark)
            return number.mark;
    }
    return 0;
}

static char decimal_mark(struct row_reader *reader, const struct column *column, const char *cell,
                         char separator)
{
    /* The row's own mark comes first: it may have been appended after a spreadsheet saved the rest. */
    const char own = (char)(reader->mark == separator ? separator : mark_in_record(reader));

    if (!reader->mark)
        reader->mark = own;
    if (own)
        return own;
    if (reader->mark)
        return reader->mark;
    if (reader->guess.mark)
        return reader->guess.mark;
    reader->guess.mark = (char)(column->type == COLUMN_WHOLE ? other_mark(separator) : separator);
    error_set(&reader->guess.doubt, STATUS_FAILED,
              "line %u: %s is \"%s\", where '%c' could mark decimals or thousands; save the file without "
              "thousands separators",
              reader->record->line, column->name, cell, separator);
    return reader->guess.mark;
}

static bool check_guess(const struct row_reader *reader, struct error *error)
{
    const bool usual = !reader->mark && reader->delimiter == ',' && reader->guess.mark == '.';

    if (!reader->guess.mark || reader->guess.mark == reader->mark || usual)
        return true;
    *error = reader->guess.doubt;
    return false;
}

static void warn_of_rounding(struct row_reader *reader, const struct column *column, const char *cell)
{
    if (!reader->told_of_rounding)
        print_error(
            "%s: line %u: %s is \"%s\", which a spreadsheet may have rounded; save it with all its digits",
            reader->path, reader->record->line, column->name, cell);
    reader->told_of_rounding = true;
}

static bool read_number(struct row_reader *reader, const struct column *column, const char *cell, void *to,
                        struct error *error)
{
    struct cell_number number = {.value = NAN};

    if (*cell && !number_read(cell, &number))
        return fail(error, "%s is \"%.40s\", which is not a number from 0 up", column->name, cell);
    if (!reader->mark)
        reader->mark = number.mark;
    if (number.doubtful && decimal_mark(reader, column, cell, number.doubtful) != number.doubtful)
        number.value = round(number.value * 1000);
    if (number.rounded && column->role == ROLE_KEY && !reader->header.histogram)
        warn_of_rounding(reader, column, cell);
    for (int i = 0; column->type == COLUMN_SCALED && i < column->decimals; i++)
        number.value *= 10;
    if (number.value >= 0x1p63)
        return fail(error, "%s is \"%.40s\", which is too large", column->name, cell);
    if (column->type == COLUMN_WHOLE && number.value > floor(number.value))
        return fail(error, "%s is \"%.40s\", which is not a whole number", column->name, cell);
    if (column->type == COLUMN_DECIMAL)
        *(double *)to = number.value;
    else
        *(int64_t *)to = isnan(number.value) ? UNSET : llround(number.value);
    return true;
}

static bool read_word(const char *name, const char *const *words, const char *cell, int64_t *index,
                      struct error *error)
{
    char known[ERROR_SIZE / 2];

    *index = *cell ? word_index(words, cell) : UNSET;
    if (*index != UNSET || !*cell)
        return true;
    *known = '\0';
    for (size_t i = 0; words[i]; i++)
        text_append(known, sizeof known, "%s%s", i ? ", " : "", words[i]);
    return fail(error, "%s is \"%.40s\", which is none of %s", name, cell, known);
}

static bool read_direction(const struct column *column, const char *cell, struct point *point,
                           struct error *error)
{
    const char *const words[] = {point_direction(&(struct point){0}),
                                 point_direction(&(struct point){.reverse = 1}),
                                 point_direction(&(struct point){.bidirectional = 1}), NULL};
    int64_t index;

    if (!read_word(column->name, words, cell, &index, error))
        return false;
    point->reverse = index == 1;
    point->bidirectional = index == 2;
    return true;
}

static bool read_mix(const char *cell, int64_t *id, struct error *error)
{
    if (*cell)
        return mix_parse(cell, id, error);
    *id = UNSET;
    return true;
}

static void read_text(const char *cell, char *to, size_t size)
{
    /* The writer puts a ' before whatever a spreadsheet would take for a formula. */
    cell += cell[0] == '\'' && looks_like_a_formula(cell + 1);
    if (!strcmp(to, cell))
        return;
    text_copy(to, size, cell);
    text_clean(to);
}

static bool read_cells(struct row_reader *reader, void *row, struct error *error)
{
    for (size_t i = 0; i < reader->header.width; i++) {
        const struct column *column = reader->header.at[i];
        const char *cell = reader->record->cells[i];
        bool understood = true;

        if (!column)
            continue;
        void *to = (char *)row + column->offset;
        if (column->type == COLUMN_TEXT)
            read_text(cell, to, column->text_size);
        else if (column->type == COLUMN_WORD)
            understood = read_word(column->name, column->words, cell, to, error);
        else if (column->type == COLUMN_MIX)
            understood = read_mix(cell, to, error);
        else if (column->type == COLUMN_DIRECTION)
            understood = read_direction(column, cell, to, error);
        else
            understood = read_number(reader, column, cell, to, error);
        if (!understood)
            return false;
    }
    return true;
}

static bool take_header(struct row_reader *reader, struct error *error)
{
    if (!header_read(&reader->header, reader->record, error))
        return false;
    reader->delimiter = reader->record->delimiter;
    row_clear(&reader->row);
    return reader->handler->header(reader->handler->context, &reader->header, error);
}

static bool skip(struct row_reader *reader, const char *cause)
{
    if (++reader->skipped <= MAX_WARNINGS)
        print_error("%s: line %u: skipped %s", reader->path, reader->record->line, cause);
    return true;
}

static bool take_bucket(struct row_reader *reader, struct error *error)
{
    struct bucket_row bucket = {.part = UNSET};

    if (!read_cells(reader, &bucket, error))
        return false;
    if (bucket.count == UNSET || isnan(bucket.low) || isnan(bucket.high))
        return skip(reader, "a bucket without its bounds or its count");
    if (bucket.high < bucket.low)
        return fail(error, "high_ns %g is below low_ns %g", bucket.high, bucket.low);
    return reader->handler->bucket(reader->handler->context, &bucket, error);
}

static bool take_row(struct row_reader *reader, struct error *error)
{
    const struct row *row = &reader->row;
    const bool understood = read_cells(reader, &reader->row, error);

    /* A later schema is the real cause of a cell that makes no sense. */
    if (row->schema > SCHEMA)
        return fail(error, "schema %" PRId64 " is from a newer rdmabench; this one reads schema %d",
                    row->schema, SCHEMA);
    if (!understood)
        return false;
    if (row->kind == UNSET || row->status == UNSET)
        return skip(reader, "a row without a kind or a status");
    return reader->handler->row(reader->handler->context, row, reader->record->line, error);
}

static bool take_data(struct row_reader *reader, struct error *error)
{
    const struct csv_record *record = reader->record;
    const size_t width = reader->header.width;

    if (record->torn)
        return skip(reader, "a half-written row: its quote is never closed");
    if (record->count < width)
        return skip(reader, phrase("a half-written row: %zu of %zu cells", record->count, width).text);
    for (size_t i = width; i < record->count; i++)
        if (*record->cells[i])
            return fail(error,
                        "%zu cells under a header of %zu, the first extra one \"%.40s\"; put quotes around "
                        "a cell that holds the delimiter",
                        record->count, width, record->cells[i]);
    return reader->header.histogram ? take_bucket(reader, error) : take_row(reader, error);
}

static bool take_record(void *context, const struct csv_record *record, struct error *error)
{
    struct row_reader *reader = context;

    reader->record = record;
    const bool is_header = !reader->header.width || header_repeats(&reader->header, record);
    if (is_header ? take_header(reader, error) : take_data(reader, error))
        return true;
    error_prefix(error, "line %u: ", record->line);
    return false;
}

bool read_rows(const char *path, const struct row_handler *handler, struct error *error)
{
    struct row_reader reader = {.path = path, .handler = handler};
    const struct csv_handler sheet = {header_is_ours, take_record, &reader};

    if (!csv_read_file(path, &sheet, error))
        return false;
    if (reader.skipped > MAX_WARNINGS)
        print_error("%s: skipped %u rows in all", path, reader.skipped);
    return check_guess(&reader, error);
}
