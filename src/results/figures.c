#include "results/figures.h"

#include <math.h>

#define COLUMN(name, place, member) \
    .column = (name), .position = (place), .offset = offsetof(struct row, member)
#define LATENCY(name, place, member) COLUMN(name, place, latency.member), .unit = UNIT_TIME, .decimals = 1

#define BANDWIDTH(name, place, member)                                                        \
    COLUMN(name, place, member), .unit = UNIT_GBIT, .decimals = 9, .combine = COMBINE_MEDIAN, \
                                 .more_is_better = true
#define EVIDENCE(name, place, member) \
    COLUMN(name, place, member), .unit = UNIT_PERCENT, .decimals = 1, .combine = COMBINE_MEDIAN

/* clang-format off */
const struct figure_info figures[FIGURE_COUNT] = {
    [FIGURE_GBIT] = {
        COLUMN("gbit_per_s", 49, gbit_per_s), .unit = UNIT_GBIT, .decimals = 9, .combine = COMBINE_MEDIAN,
        .more_is_better = true, .title = "Bandwidth", .name = "bandwidth", .heading = "Gbit/s", .width = 9,
        .metric = "bandwidth_bytes_per_second", .metric_help = "Payload that arrived."},
    [FIGURE_LINE_RATE] = {
        COLUMN("line_gbit_per_s", 79, line_gbit_per_s), .unit = UNIT_GBIT, .decimals = 1,
        .combine = COMBINE_LATEST, .more_is_better = true, .title = "Line rate", .name = "line-rate",
        .metric = "line_rate_bytes_per_second", .metric_help = "The rate of the slower port, doubled for a two-way point."},
    [FIGURE_RATE] = {
        COLUMN("msg_per_s", 50, msg_per_s), .unit = UNIT_RATE, .decimals = 6, .combine = COMBINE_MEDIAN,
        .more_is_better = true, .title = "Message rate", .name = "rate", .heading = "msg/s", .width = 7,
        .metric = "messages_per_second", .metric_help = "Messages that arrived."},
    [FIGURE_SECONDS] = {
        COLUMN("seconds", 47, seconds), .unit = UNIT_SECONDS, .decimals = 9, .combine = COMBINE_LATEST,
        .title = "Seconds", .name = "seconds"},
    [FIGURE_MESSAGES] = {COLUMN("messages", 48, messages), .title = "Messages", .name = "messages"},
    [FIGURE_SAMPLES] = {
        COLUMN("lat_samples", 51, latency.samples), .title = "Latency samples", .name = "samples",
        .heading = "samples", .width = 9},
    [FIGURE_MIN] = {
        LATENCY("lat_min_ns", 52, min), .combine = COMBINE_MIN,
        .title = "Lowest latency", .name = "min", .heading = "min", .width = 8},
    [FIGURE_MEAN] = {
        LATENCY("lat_mean_ns", 53, mean), .combine = COMBINE_MEDIAN,
        .title = "Mean latency", .name = "mean", .heading = "mean", .width = 8},
    [FIGURE_STDEV] = {
        LATENCY("lat_stdev_ns", 54, stdev), .combine = COMBINE_MEDIAN,
        .title = "Standard deviation of the latency", .name = "stdev", .heading = "stdev", .width = 8},
    [FIGURE_P50] = {
        LATENCY("lat_p50_ns", 55, p50), .combine = COMBINE_MEDIAN,
        .title = "Median latency", .name = "p50", .heading = "p50", .width = 8,
        .metric = "latency_p50_seconds", .metric_help = "Median latency."},
    [FIGURE_P90] = {
        LATENCY("lat_p90_ns", 56, p90), .combine = COMBINE_MEDIAN, .title = "p90 latency", .name = "p90"},
    [FIGURE_P99] = {
        LATENCY("lat_p99_ns", 57, p99), .combine = COMBINE_MEDIAN,
        .title = "p99 latency", .name = "p99", .heading = "p99", .width = 8,
        .metric = "latency_p99_seconds", .metric_help = "99th percentile of the latency."},
    [FIGURE_P999] = {
        LATENCY("lat_p999_ns", 58, p999), .combine = COMBINE_MEDIAN,
        .title = "p99.9 latency", .name = "p99.9", .heading = "p99.9", .width = 8},
    [FIGURE_P9999] = {
        LATENCY("lat_p9999_ns", 59, p9999), .combine = COMBINE_MEDIAN,
        .title = "p99.99 latency", .name = "p99.99"},
    [FIGURE_MAX] = {
        LATENCY("lat_max_ns", 60, max), .combine = COMBINE_MAX,
        .title = "Highest latency", .name = "max", .heading = "max", .width = 8,
        .metric = "latency_max_seconds", .metric_help = "Longest latency."},
    [FIGURE_LOST] = {
        COLUMN("lost", 61, lost), .title = "Lost messages", .name = "lost",
        .metric = "lost_messages", .metric_help = "Messages that did not arrive."},
#define COUNTER(id, member, place, wire_name, files, ...) \
    [FIGURE_##id] = {COLUMN(#member, place, counters.member), __VA_ARGS__},
#include "stats/counters.def"
    [FIGURE_CLIENT_CPU] = {
        COLUMN("client_cpu_pct", 64, client_cpu_pct), .unit = UNIT_PERCENT, .decimals = 1,
        .combine = COMBINE_MEDIAN, .title = "CPU use of the client", .name = "client-cpu",
        .heading = "CPU%", .width = 8,
        .metric = "client_cpu_ratio", .metric_help = "CPU time of the client's measuring threads; 1 is one core."},
    [FIGURE_SERVER_CPU] = {
        COLUMN("server_cpu_pct", 65, server_cpu_pct), .unit = UNIT_PERCENT, .decimals = 1,
        .combine = COMBINE_MEDIAN, .title = "CPU use of the server", .name = "server-cpu",
        .metric = "server_cpu_ratio", .metric_help = "CPU time of the server's measuring threads; 1 is one core."},
    [FIGURE_FORWARD_GBIT] = {
        BANDWIDTH("forward_gbit_per_s", 109, forward_gbit_per_s), .title = "Forward bandwidth", .name = "forward",
        .heading = "forward", .width = 9},
    [FIGURE_REVERSE_GBIT] = {
        BANDWIDTH("reverse_gbit_per_s", 110, reverse_gbit_per_s), .title = "Reverse bandwidth", .name = "reverse",
        .heading = "reverse", .width = 9},
    [FIGURE_REJECTS] = {
        COLUMN("rejects", 156, rejects), .title = "Rejected connections", .name = "rejects",
        .metric = "rejected_connections", .metric_help = "Connections that were rejected."},
    [FIGURE_RETRANSMIT_RATE] = {
        COLUMN("retransmits_per_message", 111, retransmits_per_message), .unit = UNIT_RATIO, .decimals = 9,
        .combine = COMBINE_MEDIAN, .title = "Retransmissions for each message", .name = "retransmit-rate"},
    [FIGURE_QP_MIN_GBIT] = {
        BANDWIDTH("qp_min_gbit_per_s", 128, qp_min_gbit_per_s), .title = "Bandwidth of the slowest QP",
        .name = "slowest-qp", .metric = "slowest_qp_bytes_per_second", .metric_help = "Payload of the slowest QP."},
    [FIGURE_QP_FAIRNESS] = {
        COLUMN("qp_fairness", 129, qp_fairness), .unit = UNIT_RATIO, .decimals = 4, .combine = COMBINE_MEDIAN,
        .more_is_better = true, .title = "Fairness among the QPs", .name = "fairness"},
    [FIGURE_CLIENT_DESCHEDULED] = {
        EVIDENCE("client_descheduled_pct", 112, ends[SIDE_CLIENT].descheduled_pct),
        .title = "Time that the client's thread was descheduled", .name = "client-descheduled"},
    [FIGURE_SERVER_DESCHEDULED] = {
        EVIDENCE("server_descheduled_pct", 113, ends[SIDE_SERVER].descheduled_pct),
        .title = "Time that the server's thread was descheduled", .name = "server-descheduled"},
    [FIGURE_CLIENT_THROTTLED] = {
        EVIDENCE("client_throttled_pct", 114, ends[SIDE_CLIENT].throttled_pct),
        .title = "Time that the client was throttled", .name = "client-throttled"},
    [FIGURE_SERVER_THROTTLED] = {
        EVIDENCE("server_throttled_pct", 115, ends[SIDE_SERVER].throttled_pct),
        .title = "Time that the server was throttled", .name = "server-throttled"},
    [FIGURE_CLIENT_EMPTY_POLLS] = {
        EVIDENCE("client_empty_poll_pct", 116, ends[SIDE_CLIENT].empty_poll_pct),
        .title = "Empty polls of the client", .name = "client-empty-polls"},
    [FIGURE_SERVER_EMPTY_POLLS] = {
        EVIDENCE("server_empty_poll_pct", 117, ends[SIDE_SERVER].empty_poll_pct),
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
