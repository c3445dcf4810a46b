#include "results/io/row_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FLUSH_SIZE = 1 << 20 };

bool row_file_add(struct row_file *file, const struct row *row, struct error *error)
{
    struct buffer line = {0};
    bool ok = true;

    if (!file->file.path)
        return true;
    file->rows++;
    file->format->add_line(&line, row);
    if (file->is_held && !file->file.is_file) {
        buffer_add(&file->held_lines, line.data, line.size);
        buffer_add_text(&file->held_lines, "\n");
    } else if (!line.failed) {
        ok = file->format->write_line(&file->file, buffer_bytes(&line), error);
    }
    if (line.failed || file->held_lines.failed)
        ok = out_of_memory(error);
    buffer_free(&line);
    return ok;
}

void row_file_hold(struct row_file *file)
{
    if (file->is_held)
        return;
    file->is_held = true;
    file->first_held = file->rows;
    file->held_from = max64(file->file.end - MAX_REPLACED, 0);
}

/* Without its quotes. Empty for JSON's null. */
static struct phrase cell_text(const struct row_file *file, struct bytes line, const struct column *column)
{
    const struct bytes cell = file->format->find_cell(line, column);
    const size_t quote = cell.size > 1 && *cell.data == '"';

    if (!cell.data || (cell.size == strlen("null") && !memcmp(cell.data, "null", cell.size)))
        return (struct phrase){""};
    return phrase("%.*s", (int)(cell.size - 2 * quote), (const char *)cell.data + quote);
}

/* Goes through the lines of a file, of which other runs may have written some. */
struct reviser {
    const struct row_file *file;
    const char *run_id;
    const struct revision *next, *end;
    size_t place;
    const struct column *run_id_column, *revised[4]; /* in the order of the files */
    struct buffer out;
};

static void revise_line(struct reviser *reviser, struct bytes line)
{
    const struct row_format *format = reviser->file->format;
    const bool is_ours =
        !strcmp(cell_text(reviser->file, line, reviser->run_id_column).text, reviser->run_id);
    const uint8_t *copied = line.data;

    if (is_ours && reviser->next < reviser->end && reviser->next->place == reviser->place) {
        const struct revision *revision = reviser->next++;
        struct row row = {.knee = 1, .verdict = revision->verdict, .threshold_ratio = revision->ratio};
        struct phrase scratch;

        text_copy(row.missed, sizeof row.missed, revision->missed);
        for (size_t i = revision->is_knee ? 0 : 1; i < COUNT_OF(reviser->revised); i++) {
            const struct column *column = reviser->revised[i];
            const struct bytes cell = format->find_cell(line, column);

            if (!cell.data)
                break;
            buffer_add(&reviser->out, copied, (size_t)(cell.data - copied));
            format->add_cell(&reviser->out, column, column_text(column, &row, &scratch));
            copied = cell.data + cell.size;
        }
    }
    reviser->place += is_ours;
    buffer_add(&reviser->out, copied, line.size - (size_t)(copied - line.data));
}

static bool release_to_pipe(struct row_file *file, struct reviser *reviser, struct error *error)
{
    struct bytes lines = buffer_bytes(&file->held_lines);
    bool ok = true;

    while (ok && lines.size && !file->held_lines.failed) {
        const uint8_t *end = memchr(lines.data, '\n', lines.size);

        reviser->out.size = 0;
        revise_line(reviser, bytes_take(&lines, (size_t)(end - lines.data)));
        bytes_take(&lines, 1);
        ok = reviser->out.failed ? out_of_memory(error)
                                 : file->format->write_line(&file->file, buffer_bytes(&reviser->out), error);
    }
    buffer_free(&file->held_lines);
    return ok;
}

/* The next line, with its line end. Its size is 0 at the end of the file. */
static struct bytes read_line(FILE *in, char **text, size_t *room)
{
    const ssize_t size = getline(text, room, in);

    return (struct bytes){(const uint8_t *)*text, (size_t)max64(size, 0), false};
}

/*
 * In place, so that the cost is that of the held rows and not of the whole file. It never writes over a line
 * that it has not read.
 */
static bool rewrite_from(struct out_file *file, FILE *in, int64_t at, struct reviser *reviser)
{
    struct buffer *out = &reviser->out;
    int64_t read_to = at;
    char *text = NULL;
    size_t room = 0;
    bool ok = !fseeko(in, at, SEEK_SET);

    for (struct bytes line; ok && (line = read_line(in, &text, &room)).size;) {
        read_to += (int64_t)line.size;
        revise_line(reviser, line);

        const size_t size = (size_t)min64((int64_t)out->size, read_to - at);

        ok = !out->failed;
        if (!ok || size < FLUSH_SIZE)
            continue;
        ok = out_file_write_at(file, at, (struct bytes){out->data, size, false});
        at += (int64_t)size;
        buffer_drop(out, size);
    }
    free(text);
    ok = ok && !ferror(in);
    /* Lengthening the file comes first, since that is what a full disk refuses. */
    const size_t inside = (size_t)min64((int64_t)out->size, read_to - at);
    if (ok && inside < out->size &&
        !out_file_write_at(file, read_to, (struct bytes){out->data + inside, out->size - inside, false})) {
        const int cause = errno;

        if (!ftruncate(file->fd, read_to))
            errno = cause;
        return false;
    }
    file->end = at + (int64_t)out->size;
    return ok && out_file_write_at(file, at, (struct bytes){out->data, inside, false}) &&
           !ftruncate(file->fd, file->end);
}

/* Another run that shares the file may have moved the held rows, by revising its own. */
static bool held_rows_stayed(const struct row_file *file, FILE *in, const struct reviser *reviser)
{
    char *text = NULL;
    size_t room = 0, found = 0;

    if (fseeko(in, file->held_from, SEEK_SET))
        return false;
    for (struct bytes line; (line = read_line(in, &text, &room)).size;)
        found += !strcmp(cell_text(file, line, reviser->run_id_column).text, reviser->run_id);
    free(text);
    return found == file->rows - file->first_held;
}

static bool revise_in_file(struct row_file *file, struct reviser *reviser, struct error *error)
{
    if (!out_file_lock(&file->file, error))
        return false;

    FILE *in = fopen(file->file.path, "re");

    if (in && !held_rows_stayed(file, in, reviser)) {
        file->held_from = 0;
        reviser->place = 0;
    }

    const bool ok = in && rewrite_from(&file->file, in, file->held_from, reviser);

    if (!ok)
        error_set(error, STATUS_FAILED, "cannot write the verdicts to %s: %s", file->file.path,
                  strerror(errno));
    if (in)
        fclose(in);
    out_file_unlock(&file->file);
    return ok;
}

bool row_file_revise(struct row_file *file, const char *run_id, const struct revision *revisions,
                     size_t count, struct error *error)
{
    struct reviser reviser = {
        .file = file,
        .run_id = run_id,
        .next = revisions,
        .end = count ? revisions + count : revisions,
        .place = file->first_held,
        .run_id_column = COLUMN_OF(run_id),
        .revised = {COLUMN_OF(knee), COLUMN_OF(verdict), COLUMN_OF(missed), COLUMN_OF(threshold_ratio)},
    };
    bool ok = true;

    if (file->is_held && file->file.path && !file->file.is_file)
        ok = release_to_pipe(file, &reviser, error);
    else if (file->is_held && file->file.path && count)
        ok = revise_in_file(file, &reviser, error);
    file->is_held = false;
    buffer_free(&reviser.out);
    return ok;
}

/* The rows of one run, as far as they have been read. */
struct found_run {
    struct phrase id;
    int64_t planned, done;
    bool has_failure, has_figures;
};

static bool is_whole(const struct found_run *run)
{
    return run->has_figures && !run->has_failure && run->done >= run->planned;
}

static void note_row(struct found_run *run, const struct row_file *file, struct bytes line)
{
    const int64_t status = word_index(status_names, cell_text(file, line, COLUMN_OF(status)).text);
    const int64_t repeat = strtoll(cell_text(file, line, COLUMN_OF(repeat)).text, NULL, 10);

    run->has_figures |= *cell_text(file, line, COLUMN_OF(messages)).text || status == STATUS_RNR_EXCEEDED;
    run->planned = strtoll(cell_text(file, line, COLUMN_OF(planned)).text, NULL, 10);
    if (strcmp(cell_text(file, line, COLUMN_OF(kind)).text, kind_names[KIND_POINT]) != 0)
        return;
    run->has_failure |= status == STATUS_FAILED || status == STATUS_INTERRUPTED;
    run->done += repeat == strtoll(cell_text(file, line, COLUMN_OF(planned_repeats)).text, NULL, 10);
}

enum holding row_file_holding(const struct row_file *file)
{
    FILE *in = file->file.is_file ? fopen(file->file.path, "re") : NULL;
    struct found_run run = {0};
    bool has_figures = false, is_foreign = false, has_several = false;
    char *text = NULL;
    size_t room = 0, lines = 0;

    for (struct bytes line; in && !is_foreign && (line = read_line(in, &text, &room)).size; lines++) {
        const struct phrase id = cell_text(file, line, COLUMN_OF(run_id));

        if (word_index(status_names, cell_text(file, line, COLUMN_OF(status)).text) == UNSET) {
            is_foreign = lines && text[strspn(text, "] \r\n")] && strchr(text, '\n');
            continue;
        }
        has_several = strcmp(id.text, run.id.text) != 0 && is_whole(&run);
        if (has_several)
            break;
        if (strcmp(id.text, run.id.text) != 0)
            run = (struct found_run){.id = id};
        note_row(&run, file, line);
        has_figures |= run.has_figures;
    }
    free(text);
    if (in)
        fclose(in);
    if (has_several)
        return HOLDS_SEVERAL_RUNS;
    if (is_foreign || is_whole(&run))
        return HOLDS_A_WHOLE_RUN;
    return has_figures ? HOLDS_PART_OF_A_RUN : HOLDS_NO_FIGURES;
}
