#include "results/io/csv_read.h"

#include "results/io/cell_text.h"

#include <csv.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_SIZE = 64 * 1024, MAX_RECORD_SIZE = 256 * 1024, MAX_LINES = 50 * 1000 * 1000 };

/* Fewer could be a title that happens to use our words. */
enum { NAMES_THAT_MAKE_A_HEADER = 5 };

struct csv_record {
    char *cells[MAX_CELLS];
    size_t count;
    uint32_t line;
    char delimiter;
    bool torn; /* the file ends inside its quotes */
};

/* Letter case, spaces and punctuation do not count: "Size Bytes" is size_bytes. */
static bool spells(const char *cell, const char *name)
{
    for (;; cell++, name++) {
        while (*cell && !isalnum((unsigned char)*cell))
            cell++;
        name += *name == '_';
        if (tolower((unsigned char)*cell) != *name)
            return false;
        if (!*name)
            return true;
    }
}

static const struct column *column_named(const struct column *table, const char *cell)
{
    for (; table->name; table++)
        if (spells(cell, table->name))
            return table;
    return NULL;
}

static size_t count_names(const struct column *table, const struct csv_record *record)
{
    size_t count = 0;

    for (size_t i = 0; i < record->count; i++)
        count += column_named(table, record->cells[i]) != NULL;
    return count;
}

static bool is_histogram(const struct csv_record *record)
{
    return count_names(bucket_columns, record) >= NAMES_THAT_MAKE_A_HEADER;
}

static bool header_is_ours(const struct csv_record *record)
{
    return is_histogram(record) || count_names(columns, record) >= NAMES_THAT_MAKE_A_HEADER;
}

bool header_has(const struct csv_header *header, const struct column *column)
{
    for (size_t i = 0; i < header->width; i++)
        if (header->at[i] == column)
            return true;
    return false;
}

static bool check_has(const struct csv_header *header, const struct column *column, struct error *error)
{
    if (!header_has(header, column))
        return fail(error,
                    "the header has no column %s; give the file with all the columns that rdmabench wrote",
                    column->name);
    return true;
}

/* Without one of its settings, different points would pass for repeats. Those after the figures came later.
 */
static bool check_complete(const struct csv_header *header, struct error *error)
{
    static const char *const needed[] = {"run_id",     "point",     "repeat", "status",
                                         "gbit_per_s", "msg_per_s", NULL};

    for (const struct column *column = header->histogram ? bucket_columns : columns; column->name; column++) {
        if ((column->role == ROLE_KEY || word_index(needed, column->name) != UNSET) &&
            !check_has(header, column, error))
            return false;
        if (!strcmp(column->name, "msg_per_s"))
            break;
    }
    return true;
}

static bool header_read(struct csv_header *header, const struct csv_record *record, struct error *error)
{
    *header = (struct csv_header){.histogram = is_histogram(record)};
    for (size_t i = 0; i < record->count; i++) {
        const struct column *column =
            column_named(header->histogram ? bucket_columns : columns, record->cells[i]);

        if (column && header_has(header, column))
            return fail(error, "the header has the column %s twice; remove one", column->name);
        header->at[i] = column;
        if (*record->cells[i])
            header->width = i + 1;
    }
    return check_complete(header, error);
}

/* Files that were joined with cat have a header in the middle. */
static bool header_repeats(const struct csv_header *header, const struct csv_record *record)
{
    for (size_t i = 0; i < record->count; i++)
        if (header->at[i] && column_is_number(header->at[i]))
            return spells(record->cells[i], header->at[i]->name) && header_is_ours(record);
    return false;
}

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

/* Before version 0.3.0, only the column rail named the ends of a mesh's path, as HOST/RANK>HOST/RANK. */
static void migrate_mesh_ends(struct row *row)
{
    char sender[NAME_SIZE], receiver[NAME_SIZE], ranks[2][NAME_SIZE];

    if (sscanf(row->rail, "%63[^/>]/%5[0-9]>%63[^/>]/%5[0-9]", sender, ranks[0], receiver, ranks[1]) != 4)
        return;
    text_copy(row->sender, sizeof row->sender, sender);
    text_copy(row->receiver, sizeof row->receiver, receiver);
    row->sender_rank = strtoll(ranks[0], NULL, 10);
    row->receiver_rank = strtoll(ranks[1], NULL, 10);
}

static bool take_row(struct row_reader *reader, struct error *error)
{
    struct row *row = &reader->row;

    row->sender_rank = row->receiver_rank = UNSET;

    const bool understood = read_cells(reader, row, error);

    /* A later schema is the real cause of a cell that makes no sense. */
    if (row->schema > SCHEMA)
        return fail(error, "schema %" PRId64 " is from a newer rdmabench; this one reads schema %d",
                    row->schema, SCHEMA);
    if (!understood)
        return false;
    if (row->kind == UNSET || row->status == UNSET)
        return skip(reader, "a row without a kind or a status");
    if (!row_is_mesh(row))
        migrate_mesh_ends(row);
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

static bool take_record(struct row_reader *reader, const struct csv_record *record, struct error *error)
{
    reader->record = record;
    const bool is_header = !reader->header.width || header_repeats(&reader->header, record);
    if (is_header ? take_header(reader, error) : take_data(reader, error))
        return true;
    error_prefix(error, "line %u: ", record->line);
    return false;
}

/* Gathers libcsv's cells into records, and counts the lines. */
struct scanner {
    struct csv_parser parser;
    struct row_reader *reader; /* NULL while it only looks for the header */
    struct error *error;
    struct csv_record record;
    size_t used, fed; /* of text; and the bytes of this record that libcsv has had */
    uint32_t line;
    bool below_header, has_text, after_cr, failed;
    char text[MAX_RECORD_SIZE + MAX_CELLS], chunk[CHUNK_SIZE];
};

static void refuse_long_record(struct scanner *scanner)
{
    if (!scanner->failed)
        error_set(scanner->error, STATUS_FAILED,
                  "line %u: a row of over %d cells or %d KiB; is a quote left open?", scanner->record.line,
                  MAX_CELLS, MAX_RECORD_SIZE / 1024);
    scanner->failed = true;
}

static void end_cell(void *data, size_t size, void *context)
{
    struct scanner *scanner = context;
    char *cell = scanner->text + scanner->used;

    if (scanner->record.count == MAX_CELLS || size >= sizeof scanner->text - scanner->used)
        refuse_long_record(scanner);
    if (scanner->failed)
        return;
    if (size)
        memcpy(cell, data, size);
    cell[size] = '\0';
    scanner->used += size + 1;
    scanner->record.cells[scanner->record.count++] = size ? text_trim(cell) : cell;
    scanner->has_text |= *scanner->record.cells[scanner->record.count - 1] != '\0';
}

static void end_record(int line_end, void *context)
{
    struct scanner *scanner = context;

    (void)line_end;
    if (scanner->has_text && !scanner->failed) {
        scanner->below_header = scanner->below_header || header_is_ours(&scanner->record);
        if (scanner->below_header && scanner->reader)
            scanner->failed = !take_record(scanner->reader, &scanner->record, scanner->error);
    }
    scanner->record.line = scanner->line;
    scanner->record.count = scanner->used = scanner->fed = 0;
    scanner->has_text = false;
}

/* One line at a time, so that a record knows on which it starts. */
static bool scan(struct scanner *scanner, const char *bytes, size_t size)
{
    for (size_t start = 0, end = 0; start < size && !scanner->failed; start = ++end) {
        while (end + 1 < size && bytes[end] != '\r' && bytes[end] != '\n')
            end++;
        scanner->line += bytes[end] == '\r' || (bytes[end] == '\n' && !(scanner->after_cr && end == start));
        scanner->after_cr = bytes[end] == '\r';
        scanner->fed += end + 1 - start;
        if (scanner->fed > MAX_RECORD_SIZE)
            refuse_long_record(scanner);
        else if (csv_parse(&scanner->parser, bytes + start, end + 1 - start, end_cell, end_record, scanner) <=
                 end - start)
            return out_of_memory(scanner->error);
    }
    if (scanner->line > MAX_LINES)
        return fail(scanner->error, "more than %d lines; split the file", MAX_LINES);
    return !scanner->failed;
}

/* A line end closes the last record, unless that is inside quotes. */
static bool finish_scan(struct scanner *scanner)
{
    const bool ok = scan(scanner, "\n", 1);

    scanner->record.torn = scanner->fed > 0;
    csv_fini(&scanner->parser, end_cell, end_record, scanner);
    return ok && !scanner->failed;
}

static void start_scan(struct scanner *scanner, char delimiter, struct row_reader *reader)
{
    csv_set_delim(&scanner->parser, (unsigned char)delimiter);
    scanner->reader = reader;
    scanner->record = (struct csv_record){.delimiter = delimiter, .line = 1};
    scanner->used = scanner->fed = 0;
    scanner->line = 1;
    scanner->below_header = scanner->has_text = scanner->after_cr = scanner->failed = false;
}

/* The first under which the start of the file has our header, or 0. */
static char find_delimiter(struct scanner *scanner, const char *head, size_t size)
{
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        start_scan(scanner, *delimiter, NULL);
        scan(scanner, head, size);
        finish_scan(scanner);
        if (scanner->below_header)
            return *delimiter;
    }
    return 0;
}

static bool scan_file(struct scanner *scanner, FILE *file, struct row_reader *reader, struct error *error)
{
    size_t size = fread(scanner->chunk, 1, CHUNK_SIZE, file);
    size_t skipped =
        strncmp(scanner->chunk, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? 0 : strlen(BYTE_ORDER_MARK);

    if (ferror(file))
        return fail(error, "%s", strerror(errno));
    if (!size)
        return fail(error, "the file is empty");
    scanner->error = &(struct error){0};

    const char delimiter = find_delimiter(scanner, scanner->chunk + skipped, size - skipped);

    scanner->error = error;
    if (!delimiter)
        return fail(error, "no rdmabench header; give a file that --csv wrote, saved as UTF-8 text");
    start_scan(scanner, delimiter, reader);
    for (; size; size = fread(scanner->chunk, 1, CHUNK_SIZE, file), skipped = 0)
        if (!scan(scanner, scanner->chunk + skipped, size - skipped))
            return false;
    if (ferror(file))
        return fail(error, "%s", strerror(errno));
    return finish_scan(scanner);
}

bool read_rows(const char *path, const struct row_handler *handler, struct error *error)
{
    struct row_reader reader = {.path = path, .handler = handler};
    FILE *file = fopen(path, "re");

    if (!file)
        return fail(error, "%s", strerror(errno));

    struct scanner *scanner = calloc(1, sizeof *scanner);
    const bool ok = scanner && !csv_init(&scanner->parser, CSV_REPALL_NL)
                        ? scan_file(scanner, file, &reader, error)
                        : out_of_memory(error);

    if (scanner)
        csv_free(&scanner->parser);
    free(scanner);
    fclose(file);
    if (ok && reader.skipped > MAX_WARNINGS)
        print_error("%s: skipped %u rows in all", path, reader.skipped);
    return ok && check_guess(&reader, error);
}
