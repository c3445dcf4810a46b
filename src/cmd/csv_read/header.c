#include "cmd/csv_read/header.h"

#include <ctype.h>
#include <string.h>

/* Fewer could be a title that happens to use our words. */
enum { NAMES_THAT_MAKE_A_HEADER = 5 };

#define BUCKET(title, its_type, member)                                                                   \
    .name = (title), .type = (its_type), .role = ROLE_KEY, .offset = offsetof(struct bucket_row, member), \
    .text_size = sizeof((struct bucket_row *)0)->member

static const struct column bucket_columns[] = {
    {BUCKET("low_ns", COLUMN_DECIMAL, low)},
    {BUCKET("high_ns", COLUMN_DECIMAL, high)},
    {BUCKET("count", COLUMN_WHOLE, count)},
    {BUCKET("run_id", COLUMN_TEXT, run_id)},
    {BUCKET("point", COLUMN_WHOLE, point_number)},
    {BUCKET("repeat", COLUMN_WHOLE, repeat)},
    {.name = "part", .type = COLUMN_WHOLE, .offset = offsetof(struct bucket_row, part)},
    {0},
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

bool header_is_ours(const struct csv_record *record)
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

bool header_read(struct csv_header *header, const struct csv_record *record, struct error *error)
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

bool header_repeats(const struct csv_header *header, const struct csv_record *record)
{
    for (size_t i = 0; i < record->count; i++)
        if (header->at[i] && column_is_number(header->at[i]))
            return spells(record->cells[i], header->at[i]->name) && header_is_ours(record);
    return false;
}
