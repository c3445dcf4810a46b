#include "results/row.h"

#include "results/columns.h"
#include "util/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void row_clear(struct row *row)
{
    memset(row, 0, sizeof *row);
    for (const struct column *column = columns; column->name; column++) {
        void *cell = (char *)row + column->offset;

        if (column->type == COLUMN_WHOLE)
            *(int64_t *)cell = UNSET;
        else if (column->type == COLUMN_DECIMAL)
            *(double *)cell = NAN;
    }
    row->point = point_unset();
    row->schema = SCHEMA;
    row->verdict = UNSET;
}

void row_set_traffic(struct row *row, int64_t messages, int64_t window_ns)
{
    if (window_ns <= 0)
        return;
    row->messages = messages;
    row->seconds = (double)window_ns / SECOND;
    row->msg_per_s = (double)messages / row->seconds;
    if (row->point.size != UNSET)
        row->gbit_per_s = row->msg_per_s * (double)point_payload(&row->point) * 8 / 1e9;
}

static void add_to_list(char *list, size_t size, const char *note)
{
    text_append(list, size, "%s%s", *list ? NOTE_SEPARATOR : "", note);
    text_clean(list);
}

void row_add_note(struct row *row, const char *format, ...)
{
    char note[ERROR_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    add_to_list(row->notes, sizeof row->notes, note);
}

void row_add_warning(struct row *row, const char *format, ...)
{
    char note[ERROR_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    add_to_list(row->notes, sizeof row->notes, note);
    add_to_list(row->warnings, sizeof row->warnings, note);
}

int64_t row_errors(const struct row *row)
{
    return add_known(add_known(row->counters.retransmits, row->counters.link_errors),
                     add_known(row->lost, row->rejects));
}

double row_severity(const struct row *row)
{
    return isnan(row->threshold_ratio) ? INFINITY : row->threshold_ratio;
}

bool row_is_unconfirmed(const struct row *row, const char *setting_name)
{
    return text_has_word(row->unconfirmed, setting_name);
}
