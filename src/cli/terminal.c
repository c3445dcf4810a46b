#include "cli/terminal.h"

#include "cli/chart.h"
#include "config/validate.h"
#include "results/conclude/conclude.h"
#include "results/figures.h"
#include "util/clock.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { RAIL_WIDTH = 18, SPREAD_WIDTH = 8, MIX_WIDTH = 30 };

/* Each list ends with FIGURE_COUNT. The client's CPU use stands for that of both ends. */
static const enum figure *shown_figures(const struct test_sweep *test)
{
    static const enum figure lists[][FIGURE_COUNT] = {
        [SHOW_RATES] = {FIGURE_GBIT, FIGURE_RATE, FIGURE_P50, FIGURE_P99, FIGURE_MAX, FIGURE_CLIENT_CPU,
                        FIGURE_COUNT},
        [SHOW_LATENCIES] = {FIGURE_SAMPLES, FIGURE_MIN, FIGURE_P50, FIGURE_P99, FIGURE_P999, FIGURE_MAX,
                            FIGURE_MEAN, FIGURE_STDEV, FIGURE_COUNT},
        [SHOW_RNR_STALLS] = {FIGURE_RATE, FIGURE_P50, FIGURE_P99, FIGURE_MAX, FIGURE_RNR_NAKS, FIGURE_COUNT},
        [SHOW_LOADED_LATENCIES] = {FIGURE_RATE, FIGURE_GBIT, FIGURE_P50, FIGURE_P99, FIGURE_P999, FIGURE_MAX,
                                   FIGURE_COUNT},
        [SHOW_SETUP_TIMES] = {FIGURE_SAMPLES, FIGURE_RATE, FIGURE_MIN, FIGURE_P50, FIGURE_P99, FIGURE_MAX,
                              FIGURE_COUNT},
    };
    const enum shown_figures shown = test_traits[test->kind].shown;
    const bool is_paced = sweep_axis(&test->sweep, SETTING_OF(rate))->count;

    static const enum figure two_way[] = {FIGURE_GBIT, FIGURE_FORWARD_GBIT, FIGURE_REVERSE_GBIT,
                                          FIGURE_RATE, FIGURE_P50,          FIGURE_P99,
                                          FIGURE_MAX,  FIGURE_CLIENT_CPU,   FIGURE_COUNT};
    const struct axis *directions = sweep_axis(&test->sweep, SETTING_OF(bidirectional));

    if (shown == SHOW_RATES && directions->count && is_on(directions->values[directions->count - 1]))
        return two_way;
    return lists[shown == SHOW_LATENCIES && is_paced ? SHOW_LOADED_LATENCIES : shown];
}

static struct phrase show_spread(const struct summary *summary)
{
    return summary && summary->measured.count > 1 ? phrase("+-%.1f%%", spread_margin_pct(summary->spread))
                                                  : phrase("-");
}

static struct phrase show(enum figure figure, const struct row *row)
{
    const double value = figure_get(figure, row);

    if (isnan(value))
        return phrase("-");
    switch (figures[figure].unit) {
    case UNIT_GBIT:
        return value < 1 ? show_figure(value) : phrase("%.2f", value);
    case UNIT_RATE:
        return show_amount(value);
    case UNIT_TIME:
        return show_time(value);
    case UNIT_PERCENT:
        return isnan(row->server_cpu_pct) ? phrase("-") : phrase("%.0f/%.0f", value, row->server_cpu_pct);
    default:
        return phrase("%.0f", value);
    }
}

static bool has_column(const struct test_sweep *test, const struct setting *setting)
{
    return test_sweep_varies(test, setting) ||
           (setting == SETTING_OF(size) && test_traits[test->kind].shown != SHOW_RNR_STALLS &&
            test_takes(&test_traits[test->kind], setting->name)) ||
           (setting == SETTING_OF(op) && sweep_axis(&test->sweep, SETTING_OF(mix))->count) ||
           (setting == SETTING_OF(step) && test_traits[test->kind].step_count) ||
           (setting == SETTING_OF(rate) && sweep_axis(&test->sweep, setting)->count);
}

static const char *column_title(const struct setting *setting)
{
    return setting == SETTING_OF(rate) ? "offered" : setting->name;
}

static int column_width(const struct setting *setting)
{
    if (setting->kind == VALUE_MIX)
        return MIX_WIDTH;
    if (setting == SETTING_OF(step) || setting == SETTING_OF(access))
        return 10;
    return (int)max64((int64_t)strlen(column_title(setting)), setting->kind == VALUE_WORD ? 9 : 6);
}

static struct phrase show_setting(const struct setting *setting, const struct point *point)
{
    const int64_t value = setting_get(setting, point);

    if (setting == SETTING_OF(rate))
        return value == UNSET ? phrase("peak") : show_amount((double)value / RATE_UNIT);
    if (setting == SETTING_OF(step) && value == UNSET)
        return phrase("%s", test_names[point->test]);
    return setting_tell(setting, value);
}

static const char *rate_heading(const struct test_sweep *test)
{
    struct point first = test_sweep_point(test, 0, 0);

    point_fill_defaults(&first);
    return test_sweep_varies(test, SETTING_OF(op)) ? figures[FIGURE_RATE].heading : point_rate_unit(&first);
}

static void line_header(FILE *out, const struct test_sweep *test, size_t rails)
{
    fprintf(out, "%-*s", rails > 1 ? RAIL_WIDTH : 0, rails > 1 ? "rail" : "");
    if (test->interval > 0)
        fprintf(out, "%-9s", "UTC");
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (has_column(test, setting))
            fprintf(out, " %*s", column_width(setting), column_title(setting));
    for (const enum figure *figure = shown_figures(test); *figure != FIGURE_COUNT; figure++)
        fprintf(out, " %*s", figures[*figure].width,
                *figure == FIGURE_RATE ? rate_heading(test) : figures[*figure].heading);
    if (test->repeat > 1)
        fprintf(out, " %*s", SPREAD_WIDTH, "95% CI");
    fputc('\n', out);
}

/* The summary is NULL for an interval. The line is not ended. */
static void line_row(FILE *out, const struct test_sweep *test, size_t rails, const struct row *row,
                     const struct summary *summary)
{
    if (rails > 1)
        fprintf(out, "%-*s", RAIL_WIDTH, row->kind == KIND_TOTAL ? "total" : row->rail);
    if (test->interval > 0)
        fprintf(out, "%-9.8s", summary ? "overall" : row->time + strlen("YYYY-MM-DDT"));
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (has_column(test, setting))
            fprintf(out, " %*s", column_width(setting), show_setting(setting, &row->point).text);
    if (!row_has_traffic(row))
        return;
    for (const enum figure *figure = shown_figures(test); *figure != FIGURE_COUNT; figure++)
        fprintf(out, " %*s", figures[*figure].width, show(*figure, row).text);
    if (test->repeat > 1)
        fprintf(out, " %*s", SPREAD_WIDTH, show_spread(summary).text);
}

/* One that is chosen for each point is shared only if there is just one point. */
static bool is_worth_naming(const struct test_sweep *test, const struct setting *setting,
                            const struct point *point)
{
    const struct setting *const always[] = {SETTING_OF(op),       SETTING_OF(transport), SETTING_OF(size),
                                            SETTING_OF(depth),    SETTING_OF(verbs),     SETTING_OF(mtu),
                                            SETTING_OF(duration), SETTING_OF(rnr_retry)};
    const struct setting *const tuned[] = {SETTING_OF(batch), SETTING_OF(signal_every),
                                           SETTING_OF(inline_bytes), SETTING_OF(rx_depth),
                                           SETTING_OF(read_depth)};
    bool worth = sweep_axis(&test->sweep, setting)->count && setting->help;

    for (size_t i = 0; i < COUNT_OF(always); i++)
        worth |= setting == always[i] &&
                 (setting != SETTING_OF(rnr_retry) || test_traits[test->kind].shown == SHOW_RNR_STALLS);
    for (size_t i = 0; i < COUNT_OF(tuned); i++)
        worth |= setting == tuned[i] && sweep_count(&test->sweep) == 1;
    return worth && !has_column(test, setting) && setting_get(setting, point) != UNSET;
}

static void name_settings(FILE *out, const struct test_sweep *test, const struct point *point)
{
    const char *separator = "";

    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
        if (!is_worth_naming(test, setting, point))
            continue;
        if (setting->kind == VALUE_SWITCH)
            fprintf(out, "%s%s%s", separator, is_on(setting_get(setting, point)) ? "" : "no ", setting->name);
        else
            fprintf(out, "%s%s %s", separator, setting->name, show_setting(setting, point).text);
        separator = ", ";
    }
    fputs(test->repeat > 1 ? phrase("; medians of %s%" PRId64 " repeats\n",
                                    test->precision > 0 ? "up to " : "", test->repeat)
                                 .text
                           : "\n",
          out);
}

/* What is measured, between which ends, and the settings that all the sweep's points share. */
static void line_title(FILE *out, const struct test_sweep *test, const struct result *first, size_t rails)
{
    const char *title = test_traits[test->kind].title;
    const struct capabilities *ends = first->session->ends;
    const struct row *row = &first->row;

    if (*test->name)
        fprintf(out, "[%s] ", test->name);
    if (test_traits[test->kind].is_local)
        fprintf(out, "%s on %s (%s)\n", title, row->client, row->device);
    else if (rails > 1)
        fprintf(out, "%s from %s on %zu rails\n", title, row->client, rails);
    else
        fprintf(out, "%s from %s (%s%s%s) to %s (%s%s%s) over %s\n", title, row->client, row->device,
                *row->client_cpus ? ", CPU " : "", row->client_cpus, row->server, row->server_device,
                *row->server_cpus ? ", CPU " : "", row->server_cpus, link_layer_titles[ends->link_layer]);
    name_settings(out, test, &row->point);
    if (*row->gpu)
        fprintf(out, "The client's buffers are on GPU %s\n", row->gpu);
    if (*row->server_gpu)
        fprintf(out, "The server's buffers are on GPU %s\n", row->server_gpu);
    if (*row->mmap)
        fprintf(out, "The client's buffers are in %s\n", row->mmap);
    if (*row->server_mmap)
        fprintf(out, "The server's buffers are in %s\n", row->server_mmap);
    if (is_on(ends[SIDE_CLIENT].is_software) || is_on(ends[SIDE_SERVER].is_software))
        fprintf(out, "This is a software device: the figures are those of the CPUs, not of a NIC.\n");
    else if (ends_share_a_port(ends) && !test_traits[test->kind].is_local)
        fprintf(out, "Both ends are on one port, so the traffic does not cross a cable.\n");
}

/* Ends the line of a QP's row. */
static void line_name_qp(FILE *out, const struct row *row)
{
    fprintf(out, "  QP %#" PRIx64, row->qpn);
    if (row->udp_sport != UNSET)
        fprintf(out, ", UDP source port %" PRId64, row->udp_sport);
}

#define PROGRESS_PERIOD (200 * MILLISECOND)
#define FAR_SLOWER 1.5

static void begin(void *context, const struct test_sweep *test, size_t rails)
{
    struct terminal *terminal = context;

    if (terminal->has_header && !terminal->quiet)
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

    if (terminal->quiet &&
        (test_traits[terminal->test->kind].conclusion != CONCLUDE_NOTHING || terminal->test->is_searched))
        return;
    if (!terminal->has_header && !terminal->quiet)
        fputc('\n', terminal->out);
    if (!terminal->has_header)
        line_header(terminal->out, terminal->test, terminal->rails);
    terminal->has_header = true;
    line_row(terminal->out, terminal->test, terminal->rails, row, summary);
    if (row->kind == KIND_QP)
        line_name_qp(terminal->out, row);
    if (row->status != STATUS_OK)
        fprintf(terminal->out, "  %s%s",
                summary && summary->measured.count && row->status != STATUS_INTERRUPTED ? "a repeat was "
                                                                                        : "",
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

static struct description locate(const struct terminal *terminal, const struct row *row, int64_t repeat)
{
    struct description where = test_sweep_locate(terminal->test, &row->point, row->rail);

    if (terminal->test->repeat > 1)
        text_append(where.text, sizeof where.text, "%srepeat %" PRId64, *where.text ? ", " : "", repeat);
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
        if (!terminal->quiet)
            line_title(terminal->out, terminal->test, result, terminal->rails);
        terminal->has_title = true;
    }
    if (row->kind == KIND_QP) {
        print_row(terminal, row, NULL);
        return;
    }
    if (row->kind != KIND_INTERVAL) {
        if (!terminal->quiet || row_has_faults(row))
            message_counts_add_notes(&terminal->notes, locate(terminal, row, row->repeat).text, row->notes);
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
    const struct row *median = &summary->row;
    char text[ERROR_SIZE] = "";

    if (summary->measured.count < 2 || terminal->quiet)
        return;

    const double *slowest = summary->slowest->figures;

    if (point_times_round_trips(&median->point) && slowest[FIGURE_P50] > FAR_SLOWER * median->latency.p50)
        text_append(text, sizeof text, "the worst repeat had a p50 of %s, against a median of %s",
                    show_time(slowest[FIGURE_P50]).text, show_time(median->latency.p50).text);
    else if (!point_times_round_trips(&median->point) &&
             FAR_SLOWER * slowest[FIGURE_RATE] < median->msg_per_s)
        text_append(
            text, sizeof text, "the worst repeat gave %s, %s%% of the median",
            show_figure_of(rate_figure(&median->point), &median->point, slowest[rate_figure(&median->point)])
                .text,
            show_figure(100 * slowest[FIGURE_RATE] / median->msg_per_s).text);
    if (*text)
        message_counts_add(&terminal->notes, locate(terminal, median, summary->slowest->number).text, text);
}

static void take_summary(void *context, const struct summary *summary)
{
    struct terminal *terminal = context;

    /* A run that never met its server has nothing to show but its message. */
    if (!terminal->has_title && terminal->rails == 1)
        return;
    /* The point of `register` is its first step, which is not shown again. */
    if (summary->row.point.step != STEP_REGISTER)
        print_row(terminal, &summary->row, summary);
    if (summary->row.part != UNSET)
        return;
    note_slowest_repeat(terminal, summary);
    if (terminal->rails == 1 || summary->row.kind == KIND_TOTAL)
        name_worst_interval(terminal);
    if (test_traits[terminal->test->kind].shown == SHOW_LATENCIES && test_sweep_size(terminal->test) == 1 &&
        summary->histogram) {
        terminal->histogram = *summary->histogram;
        terminal->drawn = summary->row.point;
    }
}

static void end(void *context, const struct answers *answers)
{
    struct terminal *terminal = context;

    clear_progress(terminal);
    if (histogram_count(&terminal->histogram) && !terminal->quiet) {
        fputc('\n', terminal->out);
        chart_histogram(terminal->out, &terminal->histogram);
        if (point_is_pingpong(&terminal->drawn) && !op_is_command(terminal->drawn.op) &&
            terminal->drawn.reply_size == UNSET)
            fprintf(terminal->out, "Half of the median round trip, as perftest would give it, is %s.\n",
                    show_time(histogram_summary(&terminal->histogram).p50 / 2).text);
    }
    /* The notes of a search are mostly about settings that it has left behind. */
    if (terminal->test->is_searched)
        terminal->notes.count = 0;
    if (terminal->notes.count)
        fputc('\n', terminal->out);
    message_counts_print(&terminal->notes, terminal->out, "note: ", 1);
    for (size_t i = 0; i < answers->count; i++)
        fprintf(terminal->out, "%s%s%s%s", terminal->quiet ? answers->list[i].title : "\n",
                terminal->quiet && *answers->list[i].title ? ": " : "",
                terminal->quiet ? "" : answers->list[i].chart, answers->list[i].text);
    fflush(terminal->out);
}

struct observer terminal_observer(struct terminal *terminal, FILE *out, bool quiet)
{
    *terminal = (struct terminal){.out = out, .quiet = quiet, .on_terminal = !quiet && isatty(STDERR_FILENO)};
    return (struct observer){.context = terminal,
                             .on_test_begin = begin,
                             .on_progress = show_progress,
                             .on_sample = print_sample,
                             .on_row = take_result,
                             .on_summary = take_summary,
                             .on_test_end = end};
}
