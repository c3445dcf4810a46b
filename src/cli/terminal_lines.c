#include "cli/terminal_lines.h"

#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { RAIL_WIDTH = 18 };

enum figure {
    GBIT,
    RATE,
    SAMPLES,
    MINIMUM,
    MEAN,
    DEVIATION,
    P50,
    P99,
    P999,
    MAXIMUM,
    NAKS,
    CPU,
    SPREAD,
    END
};

static const struct {
    const char *title;
    int width;
} figures[END] = {
    {"Gbit/s", 9}, {"msg/s", 7}, {"samples", 9}, {"min", 8},  {"mean", 8}, {"stdev", 8},  {"p50", 8},
    {"p99", 8},    {"p99.9", 8}, {"max", 8},     {"NAKs", 7}, {"CPU%", 8}, {"95% CI", 8},
};

static const enum figure *figures_of(const struct test_sweep *test)
{
    static const enum figure stream[] = {GBIT, RATE, P50, P99, MAXIMUM, CPU, SPREAD, END};
    static const enum figure trips[] = {SAMPLES, MINIMUM, P50,       P99,    P999,
                                        MAXIMUM, MEAN,    DEVIATION, SPREAD, END};
    static const enum figure stalls[] = {RATE, P50, P99, MAXIMUM, NAKS, SPREAD, END};
    static const enum figure loaded[] = {RATE, GBIT, P50, P99, P999, MAXIMUM, SPREAD, END};

    if (test->kind == TEST_LOAD ||
        (test->kind == TEST_LAT && sweep_axis(&test->sweep, SETTING_OF(rate))->count))
        return loaded;
    return test->kind == TEST_LAT ? trips : test->kind == TEST_RNR ? stalls : stream;
}

static struct phrase show_latency(double ns)
{
    return isnan(ns) ? phrase("-") : show_time(ns);
}

static struct phrase show_count(int64_t count)
{
    return count == UNSET ? phrase("-") : phrase("%" PRId64, count);
}

/* Of the figure that the test is about. */
static struct phrase show_spread(const struct row *row, const struct summary *summary)
{
    if (!summary || summary->measured < 2)
        return phrase("-");
    const struct spread *spread = point_times_round_trips(&row->point) ? &summary->p50 : &summary->rate;
    return phrase("+-%.1f%%", 100 * (spread->high - spread->low) / 2 / spread->mean);
}

static struct phrase show(enum figure figure, const struct row *row, const struct summary *summary)
{
    const struct latency *l = &row->latency;
    const double latencies[] = {[MINIMUM] = l->min, [MEAN] = l->mean, [DEVIATION] = l->stdev, [P50] = l->p50,
                                [P99] = l->p99,     [P999] = l->p999, [MAXIMUM] = l->max};

    switch (figure) {
    case GBIT:
        return row->gbit_per_s < 1 ? show_figure(row->gbit_per_s) : phrase("%.2f", row->gbit_per_s);
    case RATE:
        return show_amount(row->msg_per_s);
    case SAMPLES:
        return show_count(l->samples);
    case NAKS:
        return show_count(row->rnr_naks);
    case CPU:
        return isnan(row->client_cpu_pct + row->server_cpu_pct)
                   ? phrase("-")
                   : phrase("%.0f/%.0f", row->client_cpu_pct, row->server_cpu_pct);
    case SPREAD:
        return show_spread(row, summary);
    default:
        return show_latency(latencies[figure]);
    }
}

static bool has_column(const struct test_sweep *test, const struct setting *setting)
{
    return test_sweep_varies(test, setting) || (setting == SETTING_OF(size) && test->kind != TEST_RNR) ||
           (setting == SETTING_OF(rate) && sweep_axis(&test->sweep, setting)->count);
}

static const char *column_title(const struct setting *setting)
{
    return setting == SETTING_OF(rate) ? "offered" : setting->name;
}

static int column_width(const struct setting *setting)
{
    return (int)max64((int64_t)strlen(column_title(setting)), setting->kind == VALUE_WORD ? 9 : 6);
}

static struct phrase show_setting(const struct setting *setting, const struct point *point)
{
    const int64_t value = setting_get(setting, point);

    if (setting == SETTING_OF(rate))
        return value == UNSET ? phrase("peak") : show_amount((double)value / RATE_UNIT);
    return setting_tell(setting, value);
}

void line_header(FILE *out, const struct test_sweep *test, size_t rails)
{
    fprintf(out, "\n%-*s", rails > 1 ? RAIL_WIDTH : 0, rails > 1 ? "rail" : "");
    if (test->interval > 0)
        fprintf(out, "%-9s", "UTC");
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (has_column(test, setting))
            fprintf(out, " %*s", column_width(setting), column_title(setting));
    for (const enum figure *figure = figures_of(test); *figure != END; figure++)
        if (*figure != SPREAD || test->repeat > 1)
            fprintf(out, " %*s", figures[*figure].width, figures[*figure].title);
    fputc('\n', out);
}

void line_row(FILE *out, const struct test_sweep *test, size_t rails, const struct row *row,
              const struct summary *summary)
{
    fprintf(out, "%-*s", rails > 1 ? RAIL_WIDTH : 0, row->kind == KIND_TOTAL ? "total" : row->rail);
    if (test->interval > 0)
        fprintf(out, "%-9.8s", summary ? "overall" : row->time + strlen("YYYY-MM-DDT"));
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (has_column(test, setting))
            fprintf(out, " %*s", column_width(setting), show_setting(setting, &row->point).text);
    for (const enum figure *figure = figures_of(test); *figure != END && row_has_traffic(row); figure++)
        if (*figure != SPREAD || test->repeat > 1)
            fprintf(out, " %*s", figures[*figure].width, show(*figure, row, summary).text);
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
        worth |= setting == always[i] && (setting != SETTING_OF(rnr_retry) || test->kind == TEST_RNR);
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
    fputs(test->repeat > 1 ? phrase("; medians of %" PRId64 " repeats\n", test->repeat).text : "\n", out);
}

void line_title(FILE *out, const struct test_sweep *test, const struct result *first, size_t rails)
{
    static const char *const titles[] = {"Bandwidth", "Round-trip latency", "Queue depth", "RNR",
                                         "Latency under load"};
    const struct capabilities *ends = first->session->ends;
    const struct row *row = &first->row;

    if (*test->name)
        fprintf(out, "[%s] ", test->name);
    if (rails > 1)
        fprintf(out, "%s from %s on %zu rails\n", titles[test->kind], row->client, rails);
    else
        fprintf(out, "%s from %s (%s%s%s) to %s (%s%s%s) over %s\n", titles[test->kind], row->client,
                row->device, *row->client_cpus ? ", CPU " : "", row->client_cpus, row->server,
                row->server_device, *row->server_cpus ? ", CPU " : "", row->server_cpus,
                link_layer_titles[ends->link_layer]);
    name_settings(out, test, &row->point);
    if (*row->gpu)
        fprintf(out, "The client's buffers are on GPU %s\n", row->gpu);
    if (*row->server_gpu)
        fprintf(out, "The server's buffers are on GPU %s\n", row->server_gpu);
    if (is_on(ends[SIDE_CLIENT].is_software) || is_on(ends[SIDE_SERVER].is_software))
        fprintf(out, "This is a software device: the figures are those of the CPUs, not of a NIC.\n");
    else if (ends_share_a_port(ends))
        fprintf(out, "Both ends are on one port, so the traffic does not cross a cable.\n");
}
