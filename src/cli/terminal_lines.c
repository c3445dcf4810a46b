#include "cli/terminal_lines.h"

#include "results/figures.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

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

/* Of the figure that the test is about. */
static struct phrase show_spread(const struct row *row, const struct summary *summary)
{
    if (!summary || summary->measured < 2)
        return phrase("-");
    const struct spread *spread = point_times_round_trips(&row->point) ? &summary->p50 : &summary->rate;
    return phrase("+-%.1f%%", 100 * (spread->high - spread->low) / 2 / spread->mean);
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
            test->kind != TEST_CONNECT) ||
           (setting == SETTING_OF(op) && sweep_axis(&test->sweep, SETTING_OF(mix))->count) ||
           (setting == SETTING_OF(step) && test_traits[test->kind].only_settings) ||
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
        return phrase("%s", point->test == TEST_CONNECT ? "connect" : "-");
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
    for (const enum figure *figure = shown_figures(test); *figure != FIGURE_COUNT; figure++)
        fprintf(out, " %*s", figures[*figure].width, figures[*figure].heading);
    if (test->repeat > 1)
        fprintf(out, " %*s", SPREAD_WIDTH, "95% CI");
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
    if (!row_has_traffic(row))
        return;
    for (const enum figure *figure = shown_figures(test); *figure != FIGURE_COUNT; figure++)
        fprintf(out, " %*s", figures[*figure].width, show(*figure, row).text);
    if (test->repeat > 1)
        fprintf(out, " %*s", SPREAD_WIDTH, show_spread(row, summary).text);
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
    fputs(test->repeat > 1 ? phrase("; medians of %" PRId64 " repeats\n", test->repeat).text : "\n", out);
}

void line_title(FILE *out, const struct test_sweep *test, const struct result *first, size_t rails)
{
    const char *title = test_traits[test->kind].title;
    const struct capabilities *ends = first->session->ends;
    const struct row *row = &first->row;

    if (*test->name)
        fprintf(out, "[%s] ", test->name);
    if (test->kind == TEST_REGISTER)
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
    else if (ends_share_a_port(ends) && test->kind != TEST_REGISTER)
        fprintf(out, "Both ends are on one port, so the traffic does not cross a cable.\n");
}

void line_name_qp(FILE *out, const struct row *row)
{
    fprintf(out, "  QP %#" PRIx64, row->qpn);
    if (row->udp_sport != UNSET)
        fprintf(out, ", UDP source port %" PRId64, row->udp_sport);
}
