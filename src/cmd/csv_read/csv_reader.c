#include "cmd/csv_read/csv_reader.h"

#include "util/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_SIZE = 64 * 1024, MAX_RECORD_SIZE = 256 * 1024, MAX_LINES = 50 * 1000 * 1000 };

static const char byte_order_mark[] = "\xef\xbb\xbf";

/* RFC 4180, read as spreadsheets do: a quote opens only at the start of a cell, and is text elsewhere. */
enum cell_state { CELL_START, CELL_PLAIN, CELL_QUOTED, CELL_AFTER_QUOTE };

/* text holds the cells of the current record, each ending in a zero byte, and then the unfinished cell. */
struct csv_reader {
    const struct csv_handler *handler;
    struct error *error;
    struct csv_record record;
    enum cell_state state;
    size_t cell_start, used; /* in text */
    uint32_t line;
    bool probing; /* only looks for the header, and hands nothing over */
    bool below_header, has_text, after_cr, failed;
    char text[MAX_RECORD_SIZE], chunk[CHUNK_SIZE];
};

static void refuse_long_record(struct csv_reader *reader)
{
    if (!reader->probing)
        error_set(reader->error, STATUS_FAILED,
                  "line %u: a row of over %d cells or %d KiB; is a quote left open?", reader->record.line,
                  MAX_CELLS, MAX_RECORD_SIZE / 1024);
    reader->failed = true;
}

static void add_byte(struct csv_reader *reader, char byte)
{
    if (reader->used == MAX_RECORD_SIZE)
        refuse_long_record(reader);
    else
        reader->text[reader->used++] = byte;
}

static void end_cell(struct csv_reader *reader)
{
    char *cell = reader->text + reader->cell_start;
    const size_t size = reader->used - reader->cell_start;

    add_byte(reader, '\0');
    if (reader->record.count == MAX_CELLS)
        refuse_long_record(reader);
    if (reader->failed)
        return;
    if (size && ((unsigned char)cell[0] <= ' ' || (unsigned char)cell[size - 1] <= ' '))
        cell = text_trim(cell);
    reader->has_text |= *cell != '\0';
    reader->record.cells[reader->record.count++] = cell;
    reader->cell_start = reader->used;
    reader->state = CELL_START;
}

static void end_record(struct csv_reader *reader)
{
    end_cell(reader);
    if (reader->has_text && !reader->failed) {
        if (!reader->below_header)
            reader->below_header = reader->handler->is_header(&reader->record);
        if (reader->below_header && !reader->probing)
            reader->failed = !reader->handler->take(reader->handler->context, &reader->record, reader->error);
    }
    reader->record.line = reader->line;
    reader->record.count = 0;
    reader->cell_start = 0;
    reader->used = 0;
    reader->has_text = false;
}

static void take_byte(struct csv_reader *reader, char byte)
{
    const bool ends_line = byte == '\r' || byte == '\n';

    if (ends_line && !(byte == '\n' && reader->after_cr))
        reader->line++;
    reader->after_cr = byte == '\r';
    if (reader->state == CELL_QUOTED) {
        if (byte == '"')
            reader->state = CELL_AFTER_QUOTE;
        else
            add_byte(reader, byte);
    } else if (byte == reader->record.delimiter) {
        end_cell(reader);
    } else if (ends_line) {
        end_record(reader);
    } else if (byte == '"' && reader->state != CELL_PLAIN) {
        if (reader->state == CELL_AFTER_QUOTE)
            add_byte(reader, byte);
        reader->state = CELL_QUOTED;
    } else if (reader->state != CELL_START || (byte != ' ' && byte != '\t')) {
        add_byte(reader, byte);
        reader->state = CELL_PLAIN;
    }
}

static bool take_bytes(struct csv_reader *reader, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size && !reader->failed; i++)
        take_byte(reader, bytes[i]);
    if (reader->line > MAX_LINES)
        return fail(reader->error, "more than %d lines; split the file", MAX_LINES);
    return !reader->failed;
}

static void start(struct csv_reader *reader, char delimiter, bool probing)
{
    memset(&reader->record, 0, offsetof(struct csv_reader, text) - offsetof(struct csv_reader, record));
    reader->record.delimiter = delimiter;
    reader->record.line = 1;
    reader->line = 1;
    reader->probing = probing;
}

static void finish(struct csv_reader *reader)
{
    reader->record.torn = reader->state == CELL_QUOTED;
    end_record(reader);
}

static bool choose_delimiter(struct csv_reader *reader, const char *head, size_t size)
{
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        start(reader, *delimiter, true);
        take_bytes(reader, head, size);
        finish(reader);
        if (reader->below_header) {
            start(reader, *delimiter, false);
            return true;
        }
    }
    return fail(reader->error, "no rdmabench header; give a file that --csv wrote, saved as UTF-8 text");
}

static bool read_stream(struct csv_reader *reader, FILE *file)
{
    size_t size = fread(reader->chunk, 1, CHUNK_SIZE, file);
    size_t skipped = strncmp(reader->chunk, byte_order_mark, 3) ? 0 : 3;

    if (ferror(file))
        return fail(reader->error, "%s", strerror(errno));
    if (!size)
        return fail(reader->error, "the file is empty");
    if (!choose_delimiter(reader, reader->chunk + skipped, size - skipped))
        return false;
    while (size) {
        if (!take_bytes(reader, reader->chunk + skipped, size - skipped))
            return false;
        skipped = 0;
        size = fread(reader->chunk, 1, CHUNK_SIZE, file);
    }
    if (ferror(file))
        return fail(reader->error, "%s", strerror(errno));
    finish(reader);
    return !reader->failed;
}

bool csv_read_file(const char *path, const struct csv_handler *handler, struct error *error)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return fail(error, "%s", strerror(errno));
    struct csv_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        fclose(file);
        return out_of_memory(error);
    }
    reader->handler = handler;
    reader->error = error;
    const bool done = read_stream(reader, file);
    free(reader);
    fclose(file);
    return done;
}
