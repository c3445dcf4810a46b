#include "results/row.h"

#include "config.h"
#include "results/columns.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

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

void row_start(struct row *row, enum row_kind kind)
{
    struct utsname system;

    row_clear(row);
    row->kind = kind;
    text_copy(row->time, sizeof row->time, utc_now().text);
    text_copy(row->version, sizeof row->version, PACKAGE_VERSION);
    uname(&system);
    text_copy(row->kernel, sizeof row->kernel, system.release);
    text_copy(row->client, sizeof row->client, system.nodename);
    text_clean(row->client);
}

void row_name_host(struct row *row, const char *host)
{
    text_copy(row->host, sizeof row->host, host);
    text_clean(row->host);
    if (!*row->server)
        text_copy(row->server, sizeof row->server, row->host);
    text_clean(row->server);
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

static bool are_too_many(const struct row *row, int64_t retransmits)
{
    enum { FEWEST_RETRANSMITS = 5, PACKETS_FOR_ONE = 1000, SMALLEST_USUAL_MTU = 1024 };
    const double bytes = (double)max64(point_payload(&row->point), 1);
    const double packets =
        (double)row->messages * ceil(bytes / (double)or_default(row->point.mtu, SMALLEST_USUAL_MTU));

    return retransmits >= FEWEST_RETRANSMITS && row_has_traffic(row) &&
           (double)retransmits * PACKETS_FOR_ONE > packets;
}

bool row_may_be_lossy(const struct row *row)
{
    return are_too_many(row, row->counters.retransmits);
}

/*
 * The counters count events, not packets. An RNR NAK can bring two about: a sequence error for the packets
 * behind the refused one, and an ACK timeout during the wait. Soft-RoCE counts one.
 */
bool row_is_lossy(const struct row *row)
{
    enum { RETRANSMITS_FOR_A_NAK = 2 };
    const int64_t naks = min64(max64(row->counters.rnr_naks, 0), INT64_MAX / RETRANSMITS_FOR_A_NAK);

    return are_too_many(row, row->counters.retransmits - RETRANSMITS_FOR_A_NAK * naks);
}

bool row_has_faults(const struct row *row)
{
    return row->lost > 0 || row->rejects > 0 || row->counters.link_errors > 0 || row_is_lossy(row);
}

double row_line_rate(const struct row *row)
{
    return row->line_gbit_per_s * (is_on(row->point.bidirectional) ? 2 : 1);
}

bool row_is_unconfirmed(const struct row *row, const char *setting_name)
{
    return text_has_word(row->unconfirmed, setting_name);
}
