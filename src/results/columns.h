/* The table of columns, which CSV, JSON and Prometheus labels are all written from. */
#ifndef RESULTS_COLUMNS_H
#define RESULTS_COLUMNS_H

#include "results/row.h"
#include "util/text.h"

enum column_type {
    COLUMN_TEXT,
    COLUMN_WORD,      /* an index into words */
    COLUMN_DIRECTION, /* a word made of two switches */
    COLUMN_MIX,       /* a number from config/mix.h */
    COLUMN_WHOLE,
    COLUMN_DECIMAL,
    COLUMN_SCALED, /* a whole number shown as a decimal, divided by ten to the power of decimals */
};

/* Whether a column tells one measurement from another. */
enum column_role {
    ROLE_FACT,
    ROLE_KEY,
    ROLE_LENGTH, /* how long it ran: a key only within a run that sweeps it */
};

struct column {
    const char *name;
    enum column_type type;
    enum column_role role;
    size_t offset;
    int decimals;
    const char *const *words;
    size_t text_size;                 /* of a text column's array in struct row */
    const struct setting *setting;    /* NULL unless it shows one */
    const struct figure_info *figure; /* likewise */
};

/* Those of the first release. Their keys are Prometheus labels in every series. */
enum { FIRST_COLUMNS = 84 };

/* In file order, ending with a NULL name. It is filled before main starts. */
extern const struct column *const columns;
extern const size_t column_count;
extern const char *const kind_names[];

/* The column that shows this member of struct row. */
#define COLUMN_OF(member) column_at(offsetof(struct row, member))
const struct column *column_at(size_t offset);

/* How many of the columns that version of rdmabench wrote. */
size_t columns_of_version(const char *version);

static inline bool column_is_number(const struct column *column)
{
    return column->type >= COLUMN_WHOLE;
}

/* The cell as text, empty if it was not measured. It may point into the row or into scratch. */
const char *column_text(const struct column *column, const void *row, struct phrase *scratch);

#endif
