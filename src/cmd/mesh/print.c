#include "cmd/mesh/print.h"

#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SHARES_SHOWN = 16, NAME_WIDTH = 24 };

static bool has_software_device(const struct rank_table *ranks)
{
    for (uint32_t rank = 0; rank < ranks->count; rank++)
        if (is_on(ranks->info[rank].is_software))
            return true;
    return false;
}

void print_job(const struct collector *collector, const struct mesh_schedule *schedule, double time)
{
    const struct rank_table *ranks = collector->ranks;
    const struct test_sweep *test = collector->request->test;

    fprintf(collector->out, "%s among %u ranks on %u host%s: %s",
            test->kind == TEST_LAT ? "Median round trips" : "Bandwidth", ranks->count, ranks->host_count,
            plural(ranks->host_count), mesh_pattern_names[schedule->pattern]);
    if (schedule->pattern == MESH_PAIRS)
        fprintf(collector->out, ", in %u round%s", schedule_rounds(schedule),
                plural(schedule_rounds(schedule)));
    if (schedule->pattern == MESH_INCAST)
        fprintf(collector->out, " to %s", rank_name(ranks, schedule->receiver).text);
    if (test->repeat > 1)
        fprintf(collector->out, ", medians of %" PRId64 " repeats", test->repeat);
    fputs(time >= 0 ? phrase("; at least %s\n", show_wait(time).text).text : "\n", collector->out);
    if (has_software_device(ranks))
        fputs("This is a software device: the figures are those of the CPUs, not of a NIC.\n",
              collector->out);
    fflush(collector->out);
}

static struct phrase show_rate(const struct collector *collector, double gbit_per_s, double msg_per_s)
{
    return collector_uses_gbit(collector) ? phrase("%s Gbit/s", show_figure(gbit_per_s).text)
                                          : phrase("%s msg/s", show_amount(msg_per_s).text);
}

static struct phrase show(const struct collector *collector, double figure)
{
    return collector->map.lower_is_better ? show_time(figure) : show_rate(collector, figure, figure);
}

static void print_settings(const struct collector *collector)
{
    const struct setting *const always[] = {SETTING_OF(op), SETTING_OF(transport), SETTING_OF(size),
                                            SETTING_OF(depth)};
    const struct point *point =
        row_has_traffic(&collector->first_row) ? &collector->first_row.point : &collector->point;
    const char *separator = "\n";

    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
        bool worth = setting->help && setting_get(setting, &collector->point) != UNSET;

        for (size_t i = 0; i < COUNT_OF(always); i++)
            worth |= setting == always[i];
        if (!worth || setting_get(setting, point) == UNSET)
            continue;
        fprintf(collector->out, "%s%s %s", separator, setting->name,
                setting_show(setting, setting_get(setting, point)).text);
        separator = ", ";
    }
    fputc('\n', collector->out);
}

static void print_totals(const struct collector *collector, const struct outliers *found)
{
    const size_t paths = schedule_paths(&collector->schedule);

    fprintf(collector->out, "  %zu of %zu path%s measured, %zu slow", found->measured, paths,
            plural((int64_t)paths), found->slow);
    for (enum status status = STATUS_UNSUPPORTED; status <= STATUS_FAILED; status++)
        if (collector->statuses[status])
            fprintf(collector->out, ", %zu %s", collector->statuses[status], status_names[status]);
    if (found->measured)
        fprintf(collector->out, ": worst %s, median %s, best %s", show(collector, found->worst).text,
                show(collector, found->median).text, show(collector, found->best).text);
    if (found->measured && collector->schedule.pattern != MESH_PAIRS && !collector->map.lower_is_better)
        fprintf(collector->out, "; together %s",
                show_rate(collector, collector->total_gbit_per_s, collector->total_msg_per_s).text);
    fputc('\n', collector->out);
    if (collector->schedule.pattern != MESH_PAIRS && collector->shortest < 0.8 * collector->longest)
        fprintf(collector->out,
                "  One path ran only %s%% as long as another, so they did not compete throughout.\n",
                show_figure(100 * collector->shortest / collector->longest).text);
}

static double usual_for(const struct outliers *found, bool within_a_host)
{
    return isnan(found->usual[within_a_host]) ? found->usual[!within_a_host] : found->usual[within_a_host];
}

static void name_suspect(const struct collector *collector, const struct outliers *found,
                         const struct suspect *suspect)
{
    const struct rank_info *info = &collector->ranks->info[suspect->rank];

    if (suspect->whole_host)
        fprintf(collector->out, "  suspect %s (every rank)", info->host);
    else
        fprintf(collector->out, "  suspect %s (%s)", rank_name(collector->ranks, suspect->rank).text,
                *info->device ? info->device : "no device");
    fprintf(collector->out, ": of its %zu paths", suspect->paths);
    if (suspect->failed)
        fprintf(collector->out, " %zu failed%s", suspect->failed, suspect->slow ? " and" : "");
    if (suspect->slow)
        fprintf(collector->out, " %zu %s slow, at %s against %s", suspect->slow,
                suspect->slow == 1 ? "is" : "are", show(collector, suspect->slow_mean).text,
                show(collector, usual_for(found, false)).text);
    fputs(!suspect->received ? ", all from it\n" : !suspect->sent ? ", all to it\n" : "\n", collector->out);
}

static void name_stray(const struct collector *collector, const struct outliers *found,
                       const struct path_result *path)
{
    const struct rank_table *ranks = collector->ranks;

    fprintf(collector->out, "  %s %s>%s", isnan(path->figure) ? "failed" : "slow",
            rank_name(ranks, path->from).text, rank_name(ranks, path->to).text);
    if (!isnan(path->figure))
        fprintf(collector->out, ": %s against %s", show(collector, path->figure).text,
                show(collector, usual_for(found, ranks->hosts[path->from] == ranks->hosts[path->to])).text);
    fputc('\n', collector->out);
}

static void name_outliers(const struct collector *collector, const struct outliers *found)
{
    for (size_t i = 0; i < found->suspect_count; i++)
        name_suspect(collector, found, &found->suspects[i]);
    for (size_t i = 0; i < found->stray_count; i++)
        name_stray(collector, found, &found->strays[i]);
    if (found->unexplained > found->stray_count)
        fprintf(collector->out, "  and %zu more, slow or failed\n", found->unexplained - found->stray_count);
}

static struct phrase show_count(int64_t count)
{
    return count == UNSET ? phrase("-") : phrase("%" PRId64, count);
}

static void end_share_line(FILE *out, const struct counters *counters)
{
    fprintf(out, " %11s %11s %13s\n", show_count(counters->congestion).text,
            show_count(counters->retransmits).text, show_count(counters->transmit_wait).text);
}

static int smallest_first(const void *first, const void *second)
{
    const struct incast_share *a = first, *b = second;

    return (a->msg_per_s > b->msg_per_s) - (a->msg_per_s < b->msg_per_s);
}

static void list_shares(const struct collector *collector)
{
    FILE *out = collector->out;
    const size_t count = collector->share_count;

    fprintf(out, "\n  %-*s %14s %7s %9s %11s %11s %13s\n", NAME_WIDTH, "sender", "rate", "share", "p99",
            "congestion", "retransmits", "transmit-wait");
    for (size_t i = 0; i < count; i++) {
        const struct incast_share *share = &collector->shares[i];

        if (i == MAX_SHARES_SHOWN / 2 && count > MAX_SHARES_SHOWN) {
            fprintf(out, "  (%zu more)\n", count - MAX_SHARES_SHOWN);
            i += count - MAX_SHARES_SHOWN - 1;
            continue;
        }
        fprintf(out, "  %-*s %14s %6s%% %9s", NAME_WIDTH, rank_name(collector->ranks, share->rank).text,
                show_rate(collector, share->gbit_per_s, share->msg_per_s).text,
                show_figure(100 * share->msg_per_s / collector->total_msg_per_s).text,
                isnan(share->p99) ? "-" : show_time(share->p99).text);
        end_share_line(out, &share->counters);
    }
    fprintf(out, "  %-*s %14s %17s", NAME_WIDTH, "the receiver",
            show_rate(collector, collector->total_gbit_per_s, collector->total_msg_per_s).text, "");
    end_share_line(out, &collector->receiver_counters);
}

static void print_incast(const struct collector *collector)
{
    const double count = (double)collector->share_count;
    double squares = 0;

    qsort(collector->shares, collector->share_count, sizeof *collector->shares, smallest_first);
    list_shares(collector);
    for (size_t i = 0; i < collector->share_count; i++)
        squares += collector->shares[i].msg_per_s * collector->shares[i].msg_per_s;
    fprintf(collector->out, "  Jain's fairness is %.3f: 1 is equal shares, and %.3g is one sender alone.\n",
            collector->total_msg_per_s * collector->total_msg_per_s / (count * squares), 1 / count);
}

void print_point(const struct collector *collector, const struct outliers *found)
{
    print_settings(collector);
    print_totals(collector, found);
    if (found->measured)
        name_outliers(collector, found);
    if (collector->share_count)
        print_incast(collector);
    fflush(collector->out);
}
