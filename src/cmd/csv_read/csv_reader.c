#include "cmd/csv_read/csv_reader.h"

#include "util/text.h"

#include <csv.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_SIZE = 64 * 1024, MAX_RECORD_SIZE = 256 * 1024, MAX_LINES = 50 * 1000 * 1000 };

static const char byte_order_mark[] = "\xef\xbb\xbf";

struct sheet {
    const struct sheet_handler *handler;
    struct error *error;
    struct csv_parser parser;
    struct record record;
    size_t used;
    uint32_t line;
    bool probing, below_header, filled, after_cr, failed;
    char text[MAX_RECORD_SIZE], chunk[CHUNK_SIZE];
};

static void refuse_long_record(struct sheet *sheet)
{
    if (!sheet->probing && !sheet->failed)
        error_set(sheet->error, STATUS_FAILED,
                  "line %u: a row of over %d cells or %d KiB; is a quote left open?", sheet->record.line,
                  MAX_CELLS, MAX_RECORD_SIZE / 1024);
    sheet->failed = true;
}

static void take_cell(void *bytes, size_t size, void *context)
{
    struct sheet *sheet = context;
    const char *from = bytes;

    if (sheet->record.count == MAX_CELLS || size >= MAX_RECORD_SIZE - sheet->used) {
        refuse_long_record(sheet);
        return;
    }
    char *cell = sheet->text + sheet->used;
    uint32_t breaks = 0;
    for (size_t i = 0; i < size; i++) {
        breaks += from[i] == '\n';
        cell[i] = from[i];
    }
    sheet->line += breaks;
    cell[size] = '\0';
    sheet->used += size + 1;
    if (size && ((unsigned char)cell[0] <= ' ' || (unsigned char)cell[size - 1] <= ' '))
        cell = text_trim(cell);
    sheet->filled |= *cell != '\0';
    sheet->record.cells[sheet->record.count++] = cell;
}

static void hand_over(struct sheet *sheet)
{
    sheet->below_header = sheet->below_header || sheet->handler->is_header(&sheet->record);
    if (sheet->below_header && !sheet->probing)
        sheet->failed = !sheet->handler->take(sheet->handler->context, &sheet->record, sheet->error);
}

static void end_record(int terminator, void *context)
{
    struct sheet *sheet = context;

    if (sheet->filled && !sheet->failed)
        hand_over(sheet);
    sheet->line += !(terminator == '\n' && sheet->after_cr && !sheet->record.count);
    sheet->after_cr = terminator == '\r';
    sheet->record.line = sheet->line;
    sheet->record.count = sheet->used = 0;
    sheet->filled = false;
}

static void start(struct sheet *sheet, char delimiter, bool probing)
{
    csv_free(&sheet->parser);
    csv_init(&sheet->parser, CSV_REPALL_NL);
    csv_set_delim(&sheet->parser, (unsigned char)delimiter);
    csv_set_blk_size(&sheet->parser, 4096);
    sheet->record = (struct record){.line = 1, .delimiter = delimiter};
    sheet->line = 1;
    sheet->used = 0;
    sheet->probing = probing;
    sheet->below_header = sheet->filled = sheet->after_cr = sheet->failed = false;
}

static void finish(struct sheet *sheet)
{
    /* libcsv tells of an open quote only in strict mode, by refusing to finish. */
    csv_set_opts(&sheet->parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&sheet->parser, take_cell, end_record, sheet) == 0)
        return;
    sheet->record.torn = true;
    csv_set_opts(&sheet->parser, 0);
    csv_fini(&sheet->parser, take_cell, end_record, sheet);
}

static bool choose_delimiter(struct sheet *sheet, const char *head, size_t size)
{
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        start(sheet, *delimiter, true);
        csv_parse(&sheet->parser, head, size, take_cell, end_record, sheet);
        finish(sheet);
        if (sheet->below_header) {
            start(sheet, *delimiter, false);
            return true;
        }
    }
    return fail(sheet->error, "no rdmabench header; give a file that --csv wrote, saved as UTF-8 text");
}

static bool parse(struct sheet *sheet, const char *bytes, size_t size)
{
    if (csv_parse(&sheet->parser, bytes, size, take_cell, end_record, sheet) != size)
        return out_of_memory(sheet->error);
    if (csv_get_buffer_size(&sheet->parser) > MAX_RECORD_SIZE)
        refuse_long_record(sheet);
    if (sheet->line > MAX_LINES)
        return fail(sheet->error, "more than %d lines; split the file", MAX_LINES);
    return !sheet->failed;
}

static bool read_stream(struct sheet *sheet, FILE *file)
{
    size_t size = fread(sheet->chunk, 1, CHUNK_SIZE, file);
    const size_t mark = strncmp(sheet->chunk, byte_order_mark, 3) ? 0 : 3;

    if (ferror(file))
        return fail(sheet->error, "%s", strerror(errno));
    if (!size)
        return fail(sheet->error, "the file is empty");
    if (!choose_delimiter(sheet, sheet->chunk + mark, size - mark) ||
        !parse(sheet, sheet->chunk + mark, size - mark))
        return false;
    while ((size = fread(sheet->chunk, 1, CHUNK_SIZE, file)) > 0)
        if (!parse(sheet, sheet->chunk, size))
            return false;
    if (ferror(file))
        return fail(sheet->error, "%s", strerror(errno));
    finish(sheet);
    return !sheet->failed;
}

bool sheet_read(const char *path, const struct sheet_handler *handler, struct error *error)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return fail(error, "%s", strerror(errno));
    struct sheet *sheet = calloc(1, sizeof *sheet);
    if (!sheet) {
        fclose(file);
        return out_of_memory(error);
    }
    sheet->handler = handler;
    sheet->error = error;
    const bool done = read_stream(sheet, file);
    csv_free(&sheet->parser);
    free(sheet);
    fclose(file);
    return done;
}
