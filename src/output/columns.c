#include "output/columns.h"

#include <inttypes.h>
#include <math.h>

const char *const kind_names[] = {"point", "interval", "total", NULL};

#define AT(member) offsetof(struct row, member)
#define TEXT(name, member) name, COLUMN_TEXT, ROLE_FACT, AT(member), 0, NULL
#define WHOLE(name, member) name, COLUMN_WHOLE, ROLE_FACT, AT(member), 0, NULL
#define DECIMAL(name, member, decimals) name, COLUMN_DECIMAL, ROLE_FACT, AT(member), decimals, NULL
#define KEY(name, member) name, COLUMN_WHOLE, ROLE_KEY, AT(point.member), 0, NULL
#define KEY_WORD(name, member, words) name, COLUMN_WORD, ROLE_KEY, AT(member), 0, words
#define KEY_THOUSANDTHS(name, member) name, COLUMN_SCALED, ROLE_KEY, AT(point.member), 3, NULL

const struct column columns[] = {
    {WHOLE("schema", schema)},
    {TEXT("time", time)},
    {TEXT("run_id", run_id)},
    {WHOLE("point", point_number)},
    {WHOLE("repeat", repeat)},
    {KEY_WORD("kind", kind, kind_names)},
    {"rail", COLUMN_TEXT, ROLE_KEY, AT(rail), 0, NULL},
    {TEXT("label", label)},
    {"status", COLUMN_WORD, ROLE_FACT, AT(status), 0, status_names},
    {TEXT("error", error)},
    {TEXT("version", version)},
    {TEXT("kernel", kernel)},
    {TEXT("firmware", firmware)},
    {TEXT("client", client)},
    {TEXT("server", server)},
    {TEXT("device", device)},
    {TEXT("server_device", server_device)},
    {TEXT("link", link)},
    {KEY("mtu_bytes", mtu)},
    {KEY_WORD("test", point.test, test_names)},
    {KEY_WORD("op", point.op, op_names)},
    {KEY_WORD("transport", point.transport, transport_names)},
    {"direction", COLUMN_DIRECTION, ROLE_KEY, AT(point), 0, NULL},
    {KEY("size_bytes", size)},
    {KEY("depth", depth)},
    {KEY("rx_depth", rx_depth)},
    {KEY("read_depth", read_depth)},
    {KEY("qps", qps)},
    {KEY("threads", threads)},
    {KEY("batch", batch)},
    {KEY("signal_every", signal_every)},
    {KEY("inline_bytes", inline_bytes)},
    {KEY_WORD("verbs", point.verbs, verbs_names)},
    {KEY("srq", srq)},
    {KEY("events", events)},
    {KEY("verify", verify)},
    {KEY("hugepages", hugepages)},
    {KEY("working_set_bytes", working_set)},
    {KEY("tos", tos)},
    {KEY("sl", sl)},
    {KEY("qp_timeout", qp_timeout)},
    {KEY_THOUSANDTHS("rnr_timer_us", rnr_timer)},
    {KEY("rnr_retry", rnr_retry)},
    {KEY_THOUSANDTHS("recv_delay_us", recv_delay)},
    {KEY_THOUSANDTHS("offered_per_s", rate)},
    {KEY_WORD("arrivals", point.arrivals, arrivals_names)},
    {KEY("background_bytes", background)},
    {DECIMAL("seconds", seconds, 9)},
    {WHOLE("messages", messages)},
    {DECIMAL("gbit_per_s", gbit_per_s, 9)},
    {DECIMAL("msg_per_s", msg_per_s, 6)},
    {WHOLE("lat_samples", latency.samples)},
    {DECIMAL("lat_min_ns", latency.min, 1)},
    {DECIMAL("lat_mean_ns", latency.mean, 1)},
    {DECIMAL("lat_stdev_ns", latency.stdev, 1)},
    {DECIMAL("lat_p50_ns", latency.p50, 1)},
    {DECIMAL("lat_p90_ns", latency.p90, 1)},
    {DECIMAL("lat_p99_ns", latency.p99, 1)},
    {DECIMAL("lat_p999_ns", latency.p999, 1)},
    {DECIMAL("lat_p9999_ns", latency.p9999, 1)},
    {DECIMAL("lat_max_ns", latency.max, 1)},
    {WHOLE("lost", lost)},
    {WHOLE("rnr_naks", rnr_naks)},
    {WHOLE("retransmits", retransmits)},
    {DECIMAL("client_cpu_pct", client_cpu_pct, 1)},
    {DECIMAL("server_cpu_pct", server_cpu_pct, 1)},
    {TEXT("client_cpus", client_cpus)},
    {TEXT("server_cpus", server_cpus)},
    {WHOLE("numa_node", numa_node)},
    {WHOLE("knee", knee)},
    {"iters", COLUMN_WHOLE, ROLE_LENGTH, AT(point.iters), 0, NULL},
    {"duration_s", COLUMN_SCALED, ROLE_LENGTH, AT(point.duration), 9, NULL},
    {"warmup_s", COLUMN_SCALED, ROLE_LENGTH, AT(point.warmup), 9, NULL},
    {KEY("numa", numa)},
    {WHOLE("server_numa_node", server_numa_node)},
    {WHOLE("congestion", congestion)},
    {WHOLE("link_errors", link_errors)},
    {WHOLE("out_of_buffer", out_of_buffer)},
    {WHOLE("transmit_wait", transmit_wait)},
    {DECIMAL("line_gbit_per_s", line_gbit_per_s, 1)},
    {TEXT("sweep", sweep)},
    {TEXT("gpu", gpu)},
    {TEXT("server_gpu", server_gpu)},
    {TEXT("notes", notes)},
    {0},
};

static struct phrase number_text(const struct column *column, const void *cell)
{
    if (column->type == COLUMN_DECIMAL) {
        const double value = *(const double *)cell;
        return isfinite(value) ? phrase("%.*f", column->decimals, value) : (struct phrase){""};
    }
    const int64_t value = *(const int64_t *)cell;
    if (value == UNSET)
        return (struct phrase){""};
    if (column->type == COLUMN_WHOLE)
        return phrase("%" PRId64, value);
    return phrase("%.*f", column->decimals, (double)value / pow(10, column->decimals));
}

const char *column_text(const struct column *column, const struct row *row, struct phrase *scratch)
{
    const void *cell = (const char *)row + column->offset;

    switch (column->type) {
    case COLUMN_TEXT:
        return cell;
    case COLUMN_WORD:
        return *(const int64_t *)cell == UNSET ? "" : column->words[*(const int64_t *)cell];
    case COLUMN_DIRECTION:
        return point_direction(cell);
    default:
        *scratch = number_text(column, cell);
        return scratch->text;
    }
}
