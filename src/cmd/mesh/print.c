/* Prints the heading of a mesh, and a few lines for each point. */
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
        if (ranks->info[rank].is_software)
            return true;
    return false;
}

void print_job(const struct collector *collector, const struct mesh_schedule *schedule, double time)
{
    const struct rank_table *ranks = collector->ranks;
    const struct test_sweep *test = &collector->test;

    if (collector->request->quiet)
        return;
    fprintf(collector->out, "%s among %u ranks on %u host%s: %s",
            test->kind == TEST_LAT ? "Median round trips" : "Bandwidth", ranks->count, ranks->host_count,
            plural(ranks->host_count), collector_traffic_name(collector));
    if (!schedule_is_one_step(schedule))
        fprintf(collector->out, ", in %u round%s", schedule_rounds(schedule),
                plural(schedule_rounds(schedule)));
    if (schedule->pattern == MESH_INCAST)
        fprintf(collector->out, " to %s", rank_port_name(ranks, schedule->receiver).text);
    if (test->repeat > 1)
        fprintf(collector->out, ", medians of %" PRId64 " repeats", test->repeat);
    fputs(time >= 0 ? phrase("; at least %s\n", show_wait(time).text).text : "\n", collector->out);
    if (schedule_idle_ranks(schedule))
        fprintf(collector->out, "Left out: %u rank%s whose rail no other host has.\n",
                schedule_idle_ranks(schedule), plural(schedule_idle_ranks(schedule)));
    if (*ranks->left_out)
        fprintf(collector->out, "%s\n", ranks->left_out);
    if (has_software_device(ranks))
        fputs("This is a software device: the figures are those of the CPUs, not of a NIC.\n",
              collector->out);
    fflush(collector->out);
}

static struct phrase show_rate(const struct collector *collector, double gbit_per_s, double msg_per_s)
{
    if (collector->map.point.size >= KIB)
        return phrase("%s Gbit/s", show_figure(gbit_per_s).text);
    return phrase("%s msg/s", show_amount(msg_per_s).text);
}

static struct phrase show(const struct collector *collector, double figure)
{
    return mesh_figure_show(&collector->map.point, figure);
}

static void print_settings(const struct collector *collector)
{
    const struct setting *const always[] = {SETTING_OF(op), SETTING_OF(transport), SETTING_OF(size),
                                            SETTING_OF(depth)};
    const struct point *point = &collector->map.point;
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

static void print_sum(const struct collector *collector)
{
    const struct mesh_schedule *schedule = &collector->schedule;
    const double steps = schedule_steps(schedule);
    const struct phrase sum =
        show_rate(collector, collector->total_gbit_per_s / steps, collector->total_msg_per_s / steps);

    if (schedule_is_one_step(schedule))
        fprintf(collector->out, "; together %s", sum.text);
    else if (schedule->pattern == MESH_BISECTION)
        fprintf(collector->out, "; between the halves %s %s", sum.text,
                schedule->two_way ? "both ways together" : "each way");
}

static void print_totals(const struct collector *collector, const struct mesh_finding *found)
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
    if (found->measured && collector->test.kind != TEST_LAT)
        print_sum(collector);
    fputc('\n', collector->out);
    if (schedule_is_one_step(&collector->schedule) && collector->shortest < 0.8 * collector->longest)
        fprintf(collector->out,
                "  One path ran only %s%% as long as another, so they did not compete throughout.\n",
                show_figure(100 * collector->shortest / collector->longest).text);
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
        fprintf(out, "  %-*s %14s %6s%% %9s", NAME_WIDTH, rank_port_name(collector->ranks, share->rank).text,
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

static void print_collective(const struct collector *collector)
{
    const double bus_gbit_per_s = collector->slowest.bus_gbit_per_s;
    const double gbyte_per_s = (double)collector->slowest.transfer / collector->slowest.time;

    if (!isnan(bus_gbit_per_s))
        fprintf(collector->out,
                "  %s of %s takes %s on the slowest rail: bus bandwidth %s Gbit/s, or as nccl-tests puts it, "
                "algbw %s and busbw %s GB/s\n",
                collector_traffic_name(collector), show_size(collector->slowest.transfer).text,
                show_time(collector->slowest.time).text, show_figure(bus_gbit_per_s).text,
                show_figure(gbyte_per_s).text, show_figure(bus_gbit_per_s / 8).text);
    for (uint32_t rank = 0; rank < collector->ranks->count; rank++) {
        const struct rank_waiting *waiting = &collector->waiting[rank];

        if (waiting->is_awaited)
            fprintf(collector->out,
                    "  the others wait for %s, or for the path that it sends on: they wait for data for "
                    "%.0f%% of the time, and it for %.0f%%\n",
                    mesh_end_name(&collector->map, rank).text, 100 * waiting->others,
                    100 * waiting->sum / waiting->count);
    }
}

void print_point(const struct collector *collector, const struct mesh_finding *found)
{
    print_settings(collector);
    print_totals(collector, found);
    mesh_finding_print(&collector->map, found, "  ", collector->out);
    if (collector->waiting)
        print_collective(collector);
    if (collector->share_count)
        print_incast(collector);
    fflush(collector->out);
}
