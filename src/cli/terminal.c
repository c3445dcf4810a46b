#include "cli/terminal.h"

#include "cli/chart.h"
#include "cli/terminal_lines.h"
#include "results/conclude/conclude.h"
#include "util/clock.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define PROGRESS_PERIOD (200 * MILLISECOND)
#define FAR_SLOWER 1.5

static void begin(void *context, const struct test_sweep *test, size_t rails)
{
    struct terminal *terminal = context;

    if (terminal->has_header)
        fputc('\n', terminal->out);
    terminal->test = test;
    terminal->rails = rails;
    terminal->has_title = terminal->has_header = false;
    terminal->notes.count = 0;
    *terminal->last_reason = '\0';
    row_clear(&terminal->worst_interval);
    histogram_clear(&terminal->histogram, 1);
}

static void show_progress(void *context, const struct progress *progress)
{
    struct terminal *terminal = context;

    if (!terminal->on_terminal || now_ns() < terminal->progress_at + PROGRESS_PERIOD)
        return;
    fprintf(stderr, "\rrun %zu of %zu%s\033[K", progress->done + 1, progress->runs,
            progress->left == UNSET ? "; Ctrl-C ends it"
                                    : phrase(", %s left", show_wait((double)progress->left).text).text);
    terminal->progress_at = now_ns();
    terminal->shows_progress = true;
}

static void clear_progress(struct terminal *terminal)
{

    if (terminal->shows_progress)
        fputs("\r\033[K", stderr);
    terminal->shows_progress = false;
}

static void print_sample(void *context, double ns)
{
    struct terminal *terminal = context;

    clear_progress(terminal);
    fprintf(terminal->out, "sample %.1f ns\n", ns);
}

static void print_row(struct terminal *terminal, const struct row *row, const struct summary *summary)
{
    const bool has_reason = row->status == STATUS_UNSUPPORTED || row->status == STATUS_RNR_EXCEEDED;

    if (!terminal->has_header)
        line_header(terminal->out, terminal->test, terminal->rails);
    terminal->has_header = true;
    line_row(terminal->out, terminal->test, terminal->rails, row, summary);
    if (row->kind == KIND_QP)
        line_name_qp(terminal->out, row);
    if (row->status != STATUS_OK)
        fprintf(terminal->out, "  %s%s",
                summary && summary->measured && row->status != STATUS_INTERRUPTED ? "a repeat was " : "",
                status_names[row->status]);
    if (has_reason && strcmp(row->error, terminal->last_reason) != 0) {
        fprintf(terminal->out, ": %s", row->error);
        text_copy(terminal->last_reason, sizeof terminal->last_reason, row->error);
    }
    fputc('\n', terminal->out);
    fflush(terminal->out);
}

/* A round trip that hangs ends in a later interval, so there the longest latency tells more than the rate. */
static bool is_worse(const struct row *row, const struct row *worst)
{
    return !row_has_traffic(worst) ||
           (point_times_round_trips(&row->point)
                ? row->latency.max > worst->latency.max || isnan(worst->latency.max)
                : row->msg_per_s < worst->msg_per_s);
}

static struct description locate(const struct terminal *terminal, const struct row *row)
{
    struct description where = test_sweep_locate(terminal->test, &row->point, row->rail);

    if (terminal->test->repeat > 1)
        text_append(where.text, sizeof where.text, "%srepeat %" PRId64, *where.text ? ", " : "", row->repeat);
    return where;
}

static void take_result(void *context, const struct result *result)
{
    struct terminal *terminal = context;
    const struct row *row = &result->row;

    clear_progress(terminal);
    if (row->part != UNSET)
        return; /* its summary is shown below that of its point */
    if (!terminal->has_title && result->session) {
        line_title(terminal->out, terminal->test, result, terminal->rails);
        terminal->has_title = true;
    }
    if (row->kind == KIND_QP) {
        print_row(terminal, row, NULL);
        return;
    }
    if (row->kind != KIND_INTERVAL) {
        message_counts_add_notes(&terminal->notes, locate(terminal, row).text, row->notes);
        return;
    }
    print_row(terminal, row, NULL);
    /* The last is only what was left over. */
    if (row->seconds * SECOND * 2 > (double)terminal->test->interval &&
        is_worse(row, &terminal->worst_interval))
        terminal->worst_interval = *row;
}

static void name_worst_interval(struct terminal *terminal)
{
    const struct row *row = &terminal->worst_interval;

    if (!row_has_traffic(row))
        return;
    fprintf(terminal->out, "The worst interval ended at %s%s%s: %s Gbit/s, %s msg/s", row->time,
            *row->rail ? " on " : "", row->rail, show_figure(row->gbit_per_s).text,
            show_amount(row->msg_per_s).text);
    fputs(row->latency.samples > 0 ? phrase(", latency up to %s.\n", show_time(row->latency.max).text).text
                                   : ".\n",
          terminal->out);
    row_clear(&terminal->worst_interval);
}

/* The table shows medians, which hide a repeat that collapsed. */
static void note_slowest_repeat(struct terminal *terminal, const struct summary *summary)
{
    const struct row *slowest = &summary->slowest, *median = &summary->row;
    char text[ERROR_SIZE] = "";

    if (summary->measured < 2)
        return;
    if (point_times_round_trips(&median->point) && slowest->latency.p50 > FAR_SLOWER * median->latency.p50)
        text_append(text, sizeof text, "the worst repeat had a p50 of %s, against a median of %s",
                    show_time(slowest->latency.p50).text, show_time(median->latency.p50).text);
    else if (!point_times_round_trips(&median->point) && FAR_SLOWER * slowest->msg_per_s < median->msg_per_s)
        text_append(text, sizeof text, "the worst repeat gave %s Gbit/s, %s%% of the median",
                    show_figure(slowest->gbit_per_s).text,
                    show_figure(100 * slowest->msg_per_s / median->msg_per_s).text);
    if (*text)
        message_counts_add(&terminal->notes, locate(terminal, slowest).text, text);
}

static void take_summary(void *context, const struct summary *summary)
{
    struct terminal *terminal = context;

    /* A run that never met its server has nothing to show but its message. */
    if (!terminal->has_title && terminal->rails == 1)
        return;
    print_row(terminal, &summary->row, summary);
    if (summary->row.part != UNSET)
        return;
    note_slowest_repeat(terminal, summary);
    if (terminal->rails == 1 || summary->row.kind == KIND_TOTAL)
        name_worst_interval(terminal);
    if (test_traits[terminal->test->kind].shown == SHOW_LATENCIES && test_sweep_size(terminal->test) == 1 &&
        summary->measured) {
        terminal->histogram = summary->histogram;
        terminal->drawn = summary->row.point;
    }
}

static void end(void *context, const struct answers *answers)
{
    struct terminal *terminal = context;

    clear_progress(terminal);
    if (histogram_count(&terminal->histogram)) {
        fputc('\n', terminal->out);
        chart_histogram(terminal->out, &terminal->histogram);
        if (point_is_pingpong(&terminal->drawn) && !op_is_command(terminal->drawn.op) &&
            terminal->drawn.reply_size == UNSET)
            fprintf(terminal->out, "Half of the median round trip, as perftest would give it, is %s.\n",
                    show_time(histogram_summary(&terminal->histogram).p50 / 2).text);
    }
    if (terminal->notes.count)
        fputc('\n', terminal->out);
    message_counts_print(&terminal->notes, terminal->out, "note: ", 1);
    for (size_t i = 0; i < answers->count; i++)
        fprintf(terminal->out, "\n%s%s", answers->list[i].chart, answers->list[i].text);
    fflush(terminal->out);
}

struct observer terminal_observer(struct terminal *terminal, FILE *out)
{
    *terminal = (struct terminal){.out = out, .on_terminal = isatty(STDERR_FILENO)};
    return (struct observer){.context = terminal,
                             .on_test_begin = begin,
                             .on_progress = show_progress,
                             .on_sample = print_sample,
                             .on_row = take_result,
                             .on_summary = take_summary,
                             .on_test_end = end};
}
