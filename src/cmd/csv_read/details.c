#include "cmd/csv_read/details.h"

#include <string.h>

static bool is_detail(const struct column *column)
{
    static const char *const kept_elsewhere[] = {"schema", "time",  "run_id", "point", "repeat", "status",
                                                 "error",  "sweep", "notes",  "label", NULL};

    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (figures[figure].offset == column->offset)
            return false;
    return column->role == ROLE_FACT && word_index(kept_elsewhere, column->name) == UNSET;
}

void details_list_columns(struct results *results)
{
    for (const struct column *column = columns; column->name; column++)
        if (is_detail(column) && results->detail_count < MAX_DETAILS)
            results->detail_columns[results->detail_count++] = column;
}

/* A number, whole or decimal, is kept among the texts as its eight bytes. */
bool details_add(struct results *results, const struct row *row, uint32_t cells[MAX_DETAILS], uint32_t *id)
{
    for (size_t i = 0; i < results->detail_count; i++) {
        const struct column *column = results->detail_columns[i];
        const void *cell = (const char *)row + column->offset;
        const size_t size = column->type == COLUMN_TEXT ? strlen(cell) : sizeof(int64_t);

        if (size == results->texts.entries.items[cells[i]].size &&
            !memcmp(cell, text_of(results, cells[i]), size))
            continue;
        if (!intern_add(&results->texts, cell, size, &cells[i]))
            return false;
    }
    return intern_add(&results->details, cells, results->detail_count * sizeof *cells, id);
}

uint32_t detail_of(const struct results *results, const struct csv_row *saved, size_t offset)
{
    const uint32_t *cells = intern_value(&results->details, saved->details);

    for (size_t i = 0; i < results->detail_count; i++)
        if (results->detail_columns[i]->offset == offset)
            return cells[i];
    return NO_TEXT;
}

static void restore_details(const struct results *results, const struct csv_row *saved, struct row *row)
{
    const uint32_t *cells = intern_value(&results->details, saved->details);

    for (size_t i = 0; i < results->detail_count; i++) {
        const struct column *column = results->detail_columns[i];
        void *cell = (char *)row + column->offset;

        if (column->type == COLUMN_TEXT)
            text_copy(cell, column->text_size, text_of(results, cells[i]));
        else
            memcpy(cell, text_of(results, cells[i]), sizeof(int64_t));
    }
}

void csv_row_restore(const struct results *results, const struct csv_row *saved, struct row *row)
{
    const struct saved_run *run = &results->runs.items[saved->run];

    row_clear(row);
    row->point = *point_of(results, saved->point);
    row->point_number = saved->number;
    row->repeat = saved->repeat;
    row->kind = saved->kind;
    row->status = saved->status;
    text_copy(row->time, sizeof row->time, text_of(results, run->time_text));
    text_copy(row->run_id, sizeof row->run_id, text_of(results, run->id));
    text_copy(row->rail, sizeof row->rail, text_of(results, saved->rail));
    if (saved->peer != NO_TEXT)
        text_append(row->rail, sizeof row->rail, ">%s", text_of(results, saved->peer));
    text_copy(row->label, sizeof row->label, text_of(results, saved->label));
    text_copy(row->sweep, sizeof row->sweep, text_of(results, saved->sweep));
    text_copy(row->error, sizeof row->error, text_of(results, saved->error));
    text_copy(row->notes, sizeof row->notes, text_of(results, saved->notes));
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        figure_put(figure, row, saved->figures[figure]);
    restore_details(results, saved, row);
}
