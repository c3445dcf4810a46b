#include "cli/terminal.h"

#include "cli/terminal_lines.h"
#include "output/chart.h"
#include "util/clock.h"
#include "util/units.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#define PROGRESS_PERIOD (200 * MILLISECOND)

static void begin(void *context, const struct study *study, size_t rails)
{
    struct table *table = context;

    if (table->has_header)
        fputc('\n', table->out);
    table->study = study;
    table->rails = rails;
    table->has_title = table->has_header = false;
    table->notes.count = 0;
    *table->last_reason = '\0';
    row_clear(&table->worst_interval);
    histogram_clear(&table->histogram, 1);
}

static void show_progress(void *context, const struct progress *progress)
{
    struct table *table = context;

    if (!table->on_terminal || now_ns() < table->progress_at + PROGRESS_PERIOD)
        return;
    fprintf(stderr, "\rrun %zu of %zu%s\033[K", progress->done + 1, progress->runs,
            progress->left == UNSET ? "; Ctrl-C ends it"
                                    : phrase(", %s left", show_wait((double)progress->left).text).text);
    table->progress_at = now_ns();
    table->shows_progress = true;
}

static void clear_progress(void *context)
{
    struct table *table = context;

    if (table->shows_progress)
        fputs("\r\033[K", stderr);
    table->shows_progress = false;
}

static void print_row(struct table *table, const struct row *row, const struct summary *summary)
{
    const bool has_reason = row->status == STATUS_UNSUPPORTED || row->status == STATUS_RNR_EXCEEDED;

    if (!table->has_header)
        line_header(table->out, table->study, table->rails);
    table->has_header = true;
    line_row(table->out, table->study, table->rails, row, summary);
    if (row->status != STATUS_OK)
        fprintf(table->out, "  %s%s",
                summary && summary->measured && row->status != STATUS_INTERRUPTED ? "a repeat was " : "",
                status_names[row->status]);
    if (has_reason && strcmp(row->error, table->last_reason) != 0) {
        fprintf(table->out, ": %s", row->error);
        text_copy(table->last_reason, sizeof table->last_reason, row->error);
    }
    fputc('\n', table->out);
    fflush(table->out);
}

/* A round trip that hangs ends in a later interval, so there the longest latency tells more than the rate. */
static bool is_worse(const struct row *row, const struct row *worst)
{
    return !row_has_traffic(worst) ||
           (point_times_round_trips(&row->point)
                ? row->latency.max > worst->latency.max || isnan(worst->latency.max)
                : row->msg_per_s < worst->msg_per_s);
}

static void take_result(void *context, const struct result *result)
{
    struct table *table = context;
    const struct row *row = &result->row;

    if (!table->has_title && result->session) {
        line_title(table->out, table->study, result, table->rails);
        table->has_title = true;
    }
    if (row->kind != KIND_INTERVAL)
        return;
    print_row(table, row, NULL);
    /* The last is only what was left over. */
    if (row->seconds * SECOND * 2 > (double)table->study->interval && is_worse(row, &table->worst_interval))
        table->worst_interval = *row;
}

static void keep_notes(struct table *table, const struct row *row)
{
    const struct description where = study_locate(table->study, &row->point, row->rail);

    for (const char *note = row->notes; *note;) {
        const char *end = strstr(note, NOTE_SEPARATOR);
        char text[ERROR_SIZE] = "";

        text_append(text, sizeof text, "%.*s", (int)(end ? (size_t)(end - note) : strlen(note)), note);
        digest_add(&table->notes, where.text, text);
        note = end ? end + strlen(NOTE_SEPARATOR) : "";
    }
}

static void name_worst_interval(struct table *table)
{
    const struct row *row = &table->worst_interval;

    if (!row_has_traffic(row))
        return;
    fprintf(table->out, "The worst interval ended at %s%s%s: %s Gbit/s, %s msg/s", row->time,
            *row->rail ? " on " : "", row->rail, show_figure(row->gbit_per_s).text,
            show_amount(row->msg_per_s).text);
    fputs(row->latency.samples > 0 ? phrase(", latency up to %s.\n", show_time(row->latency.max).text).text
                                   : ".\n",
          table->out);
    row_clear(&table->worst_interval);
}

static void take_summary(void *context, const struct summary *summary)
{
    struct table *table = context;

    /* A run that never met its server has nothing to show but its message. */
    if (!table->has_title && table->rails == 1)
        return;
    print_row(table, &summary->row, summary);
    keep_notes(table, &summary->row);
    if (table->rails == 1 || summary->row.kind == KIND_TOTAL)
        name_worst_interval(table);
    if (table->study->test == TEST_LAT && study_size(table->study) == 1 && summary->measured) {
        table->histogram = summary->histogram;
        table->drawn = summary->row.point;
    }
}

static void end(void *context, const char *conclusions)
{
    struct table *table = context;

    if (histogram_count(&table->histogram)) {
        fputc('\n', table->out);
        chart_histogram(table->out, &table->histogram);
        if (point_echoes(&table->drawn))
            fprintf(table->out, "Half of the median round trip, as perftest would give it, is %s.\n",
                    show_time(histogram_summary(&table->histogram).p50 / 2).text);
    }
    if (table->notes.count)
        fputc('\n', table->out);
    digest_print(&table->notes, table->out, "note: ", 1);
    fputs(conclusions, table->out);
    fflush(table->out);
}

struct screen table_screen(struct table *table, FILE *out)
{
    *table = (struct table){.out = out, .on_terminal = isatty(STDERR_FILENO)};
    return (struct screen){table,        begin, show_progress, clear_progress, NULL, take_result,
                           take_summary, end,   NULL};
}
