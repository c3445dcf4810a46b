#include "results/figures.h"

#include "util/clock.h"
#include "util/units.h"

#include <math.h>
#include <string.h>

#define COLUMN(name, member) .column = (name), .offset = offsetof(struct row, member)
#define LATENCY(name, member) COLUMN(name, latency.member), .unit = UNIT_TIME, .decimals = 1

#define BANDWIDTH(name, member) \
    COLUMN(name, member), .unit = UNIT_GBIT, .decimals = 9, .combine = COMBINE_MEDIAN, .more_is_better = true
#define EVIDENCE(name, member) \
    COLUMN(name, member), .unit = UNIT_PERCENT, .decimals = 1, .combine = COMBINE_MEDIAN

/* clang-format off */
const struct figure_info figures[FIGURE_COUNT] = {
    [FIGURE_GBIT] = {
        COLUMN("gbit_per_s", gbit_per_s), .unit = UNIT_GBIT, .decimals = 9, .combine = COMBINE_MEDIAN,
        .more_is_better = true, .title = "Bandwidth", .name = "bandwidth", .heading = "Gbit/s", .width = 9,
        .metric = "bandwidth_bytes_per_second", .metric_help = "Payload that arrived."},
    [FIGURE_LINE_RATE] = {
        COLUMN("line_gbit_per_s", line_gbit_per_s), .unit = UNIT_GBIT, .decimals = 1,
        .combine = COMBINE_LATEST, .more_is_better = true, .title = "Line rate", .name = "line-rate",
        .metric = "line_rate_bytes_per_second", .metric_help = "The rate of the slower port, doubled for a two-way point."},
    [FIGURE_RATE] = {
        COLUMN("msg_per_s", msg_per_s), .unit = UNIT_RATE, .decimals = 6, .combine = COMBINE_MEDIAN,
        .more_is_better = true, .title = "Message rate", .name = "rate", .heading = "msg/s", .width = 7,
        .metric = "messages_per_second", .metric_help = "Messages that arrived."},
    [FIGURE_SECONDS] = {
        COLUMN("seconds", seconds), .unit = UNIT_SECONDS, .decimals = 9, .combine = COMBINE_LATEST,
        .title = "Seconds", .name = "seconds"},
    [FIGURE_MESSAGES] = {COLUMN("messages", messages), .title = "Messages", .name = "messages"},
    [FIGURE_SAMPLES] = {
        COLUMN("lat_samples", latency.samples), .title = "Latency samples", .name = "samples",
        .heading = "samples", .width = 9},
    [FIGURE_MIN] = {
        LATENCY("lat_min_ns", min), .combine = COMBINE_MIN,
        .title = "Lowest latency", .name = "min", .heading = "min", .width = 8},
    [FIGURE_MEAN] = {
        LATENCY("lat_mean_ns", mean), .combine = COMBINE_MEDIAN,
        .title = "Mean latency", .name = "mean", .heading = "mean", .width = 8},
    [FIGURE_STDEV] = {
        LATENCY("lat_stdev_ns", stdev), .combine = COMBINE_MEDIAN,
        .title = "Standard deviation of the latency", .name = "stdev", .heading = "stdev", .width = 8},
    [FIGURE_P50] = {
        LATENCY("lat_p50_ns", p50), .combine = COMBINE_MEDIAN,
        .title = "Median latency", .name = "p50", .heading = "p50", .width = 8,
        .metric = "latency_p50_seconds", .metric_help = "Median latency."},
    [FIGURE_P90] = {
        LATENCY("lat_p90_ns", p90), .combine = COMBINE_MEDIAN, .title = "p90 latency", .name = "p90"},
    [FIGURE_P99] = {
        LATENCY("lat_p99_ns", p99), .combine = COMBINE_MEDIAN,
        .title = "p99 latency", .name = "p99", .heading = "p99", .width = 8,
        .metric = "latency_p99_seconds", .metric_help = "99th percentile of the latency."},
    [FIGURE_P999] = {
        LATENCY("lat_p999_ns", p999), .combine = COMBINE_MEDIAN,
        .title = "p99.9 latency", .name = "p99.9", .heading = "p99.9", .width = 8},
    [FIGURE_P9999] = {
        LATENCY("lat_p9999_ns", p9999), .combine = COMBINE_MEDIAN,
        .title = "p99.99 latency", .name = "p99.99"},
    [FIGURE_MAX] = {
        LATENCY("lat_max_ns", max), .combine = COMBINE_MAX,
        .title = "Highest latency", .name = "max", .heading = "max", .width = 8,
        .metric = "latency_max_seconds", .metric_help = "Longest latency."},
    [FIGURE_LOST] = {
        COLUMN("lost", lost), .title = "Lost messages", .name = "lost",
        .metric = "lost_messages", .metric_help = "Messages that did not arrive."},
#define COUNTER(id, member, files, ...) \
    [FIGURE_##id] = {COLUMN(#member, counters.member), __VA_ARGS__},
#include "stats/counters.def"
    [FIGURE_CLIENT_CPU] = {
        COLUMN("client_cpu_pct", client_cpu_pct), .unit = UNIT_PERCENT, .decimals = 1,
        .combine = COMBINE_MEDIAN, .title = "CPU use of the client", .name = "client-cpu",
        .heading = "CPU%", .width = 8,
        .metric = "client_cpu_ratio", .metric_help = "CPU time of the client's measuring threads; 1 is one core."},
    [FIGURE_SERVER_CPU] = {
        COLUMN("server_cpu_pct", server_cpu_pct), .unit = UNIT_PERCENT, .decimals = 1,
        .combine = COMBINE_MEDIAN, .title = "CPU use of the server", .name = "server-cpu",
        .metric = "server_cpu_ratio", .metric_help = "CPU time of the server's measuring threads; 1 is one core."},
    [FIGURE_FORWARD_GBIT] = {
        BANDWIDTH("forward_gbit_per_s", forward_gbit_per_s), .title = "Forward bandwidth", .name = "forward",
        .heading = "forward", .width = 9},
    [FIGURE_REVERSE_GBIT] = {
        BANDWIDTH("reverse_gbit_per_s", reverse_gbit_per_s), .title = "Reverse bandwidth", .name = "reverse",
        .heading = "reverse", .width = 9},
    [FIGURE_BUS_GBIT] = {
        BANDWIDTH("bus_gbit_per_s", bus_gbit_per_s), .title = "Bus bandwidth", .name = "bus bandwidth"},
    [FIGURE_REJECTS] = {
        COLUMN("rejects", rejects), .title = "Rejected connections", .name = "rejects",
        .metric = "rejected_connections", .metric_help = "Connections that were rejected."},
    [FIGURE_RETRANSMIT_RATE] = {
        COLUMN("retransmits_per_message", retransmits_per_message), .unit = UNIT_RATIO, .decimals = 9,
        .combine = COMBINE_MEDIAN, .title = "Retransmissions for each message", .name = "retransmit-rate"},
    [FIGURE_QP_MIN_GBIT] = {
        BANDWIDTH("qp_min_gbit_per_s", qp_min_gbit_per_s), .title = "Bandwidth of the slowest QP",
        .name = "slowest-qp", .metric = "slowest_qp_bytes_per_second", .metric_help = "Payload of the slowest QP."},
    [FIGURE_QP_FAIRNESS] = {
        COLUMN("qp_fairness", qp_fairness), .unit = UNIT_RATIO, .decimals = 4, .combine = COMBINE_MEDIAN,
        .more_is_better = true, .title = "Fairness among the QPs", .name = "fairness"},
    [FIGURE_CLIENT_DESCHEDULED] = {
        EVIDENCE("client_descheduled_pct", ends[SIDE_CLIENT].descheduled_pct),
        .title = "Time that the client's thread was descheduled", .name = "client-descheduled"},
    [FIGURE_SERVER_DESCHEDULED] = {
        EVIDENCE("server_descheduled_pct", ends[SIDE_SERVER].descheduled_pct),
        .title = "Time that the server's thread was descheduled", .name = "server-descheduled"},
    [FIGURE_CLIENT_THROTTLED] = {
        EVIDENCE("client_throttled_pct", ends[SIDE_CLIENT].throttled_pct),
        .title = "Time that the client was throttled", .name = "client-throttled"},
    [FIGURE_SERVER_THROTTLED] = {
        EVIDENCE("server_throttled_pct", ends[SIDE_SERVER].throttled_pct),
        .title = "Time that the server was throttled", .name = "server-throttled"},
    [FIGURE_CLIENT_EMPTY_POLLS] = {
        EVIDENCE("client_empty_poll_pct", ends[SIDE_CLIENT].empty_poll_pct),
        .title = "Empty polls of the client", .name = "client-empty-polls"},
    [FIGURE_SERVER_EMPTY_POLLS] = {
        EVIDENCE("server_empty_poll_pct", ends[SIDE_SERVER].empty_poll_pct),
        .title = "Empty polls of the server", .name = "server-empty-polls"},
};
/* clang-format on */

double figure_get(enum figure figure, const struct row *row)
{
    const void *cell = (const char *)row + figures[figure].offset;

    if (figures[figure].unit != UNIT_COUNT)
        return *(const double *)cell;

    const int64_t count = *(const int64_t *)cell;

    return count == UNSET ? NAN : (double)count;
}

void figure_put(enum figure figure, struct row *row, double value)
{
    void *cell = (char *)row + figures[figure].offset;

    if (figures[figure].unit != UNIT_COUNT)
        *(double *)cell = value;
    else
        *(int64_t *)cell = isnan(value) ? UNSET : llround(fmin(value, 0x1p62));
}

struct phrase show_value(enum unit unit, double value)
{
    if (isnan(value))
        return phrase("-");
    if (rate_unit_name(unit))
        return phrase("%s %s", show_amount(value).text, rate_unit_name(unit));
    switch (unit) {
    case UNIT_SIZE:
        return show_bytes(value);
    case UNIT_TIME:
        return show_time(value);
    case UNIT_SECONDS:
        return phrase("%.6g s", value);
    case UNIT_GBIT:
        return phrase("%s Gbit/s", show_figure(value).text);
    case UNIT_PERCENT:
        return phrase("%s%%", show_figure(value).text);
    case UNIT_NINES:
        return phrase("p%.7g", 100 - 100 * pow(10, -value));
    case UNIT_DATE:
        return show_date(value, "%Y-%m-%d %H:%M UTC");
    default:
        return value < 1e5 ? phrase("%.6g", value) : show_amount(value);
    }
}

static struct phrase without_zeros(struct phrase shown)
{
    char *point = strchr(shown.text, '.');

    if (point) {
        char *const rest = point + 1 + strspn(point + 1, "0123456789"), *end = rest;

        while (end[-1] == '0')
            end--;
        memmove(end - 1 == point ? point : end, rest, strlen(rest) + 1);
    }
    return shown;
}

struct phrase show_tick(enum unit unit, double value)
{
    if (unit == UNIT_NINES)
        return show_value(unit, value);
    if (value == 0)
        return phrase("0");
    if (unit == UNIT_SIZE && value < 0x1p62)
        return show_size(llround(value));
    if (unit == UNIT_GBIT)
        return phrase("%.*g", value < 1000 ? 3 : 5, value);
    return without_zeros(rate_unit_name(unit) ? show_amount(value) : show_value(unit, value));
}

enum figure rate_figure(const struct point *point)
{
    return test_of(point)->is_about_bandwidth && point->size != 0 && !op_is_command(point->op) ? FIGURE_GBIT
                                                                                               : FIGURE_RATE;
}

struct phrase show_change(double percent)
{
    return isfinite(percent) ? phrase("%+.1f%%", percent) : phrase("-");
}

bool is_error_counter(enum figure figure)
{
    const size_t offset = figures[figure].offset, counters = offsetof(struct row, counters);

    return figure == FIGURE_LOST || (offset >= counters && offset < counters + sizeof(struct counters));
}

enum unit figure_unit(enum figure figure, const struct point *point)
{
    if (figure != FIGURE_RATE)
        return figures[figure].unit;
    if (point_times_setup(point))
        return test_of(point)->opens_connections ? UNIT_CONNECTIONS : UNIT_REGISTRATIONS;
    return op_is_command(point->op) ? UNIT_IOPS : UNIT_RATE;
}

const char *figure_title(enum figure figure, const struct point *point)
{
    static const char *const titles[] = {[UNIT_IOPS] = "Command rate",
                                         [UNIT_CONNECTIONS] = "Connection rate",
                                         [UNIT_REGISTRATIONS] = "Registration rate"};
    const enum unit unit = figure_unit(figure, point);

    return unit == figures[figure].unit ? figures[figure].title : titles[unit];
}

const char *rate_unit_name(enum unit unit)
{
    static const char *const names[] = {[UNIT_RATE] = "msg/s",
                                        [UNIT_IOPS] = "IOPS",
                                        [UNIT_CONNECTIONS] = "conn/s",
                                        [UNIT_REGISTRATIONS] = "reg/s"};

    return unit < COUNT_OF(names) ? names[unit] : NULL;
}

struct phrase show_figure_of(enum figure figure, const struct point *point, double value)
{
    return show_value(figure_unit(figure, point), value);
}
