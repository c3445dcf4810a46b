/* Writes a copy of the paths' totals, and the ports' counters, in Prometheus' text format. */
#include "cmd/watch/metrics.h"

#include "results/io/prometheus.h"
#include "util/clock.h"
#include "verbs/port_counters.h"

#include <string.h>
#include <time.h>

struct path_sample {
    struct path_names names;
    struct path_totals totals;
    int64_t is_up;
    struct buffer labels;
};

struct port_sample {
    const struct watch_port *port;
    struct counters counters;
    struct buffer labels;
};

struct samples {
    LIST(struct path_sample) paths;
    LIST(struct port_sample) ports;
};

/* An int64_t in a sample. */
struct family {
    const char *name, *type, *help;
    size_t offset;
    double scale;
};

#define TOTAL(member) offsetof(struct path_sample, totals.member)

static const struct family path_families[] = {
    {"up", "gauge", "1 if the path is probed and none of its flows is in an outage.",
     offsetof(struct path_sample, is_up), 1},
    {"probes_total", "counter", "Probes sent.", TOTAL(probes), 1},
    {"lost_total", "counter", "Probes that were not answered.", TOTAL(lost), 1},
    {"forward_lost_total", "counter", "Probes that did not reach the server, known from a later answer.",
     TOTAL(forward_lost), 1},
    {"reverse_lost_total", "counter", "Answers that did not come back, known from a later one.",
     TOTAL(reverse_lost), 1},
    {"outages_total", "counter", "Blackouts that have ended.", TOTAL(outages), 1},
    {"outage_seconds_total", "counter", "Their lengths together.", TOTAL(outage_ns), 1e-9},
};

#define COUNTED(member) offsetof(struct port_sample, counters.member)

static const struct family port_families[] = {
    {"port_link_errors_total", "counter", "Symbol, receive and CRC errors, and link-downs.",
     COUNTED(link_errors), 1},
    {"port_link_downs_total", "counter", "Times that the link went down.", COUNTED(link_downs), 1},
    {"port_saturated_counters", "gauge", "Counters of link errors that are stuck at their maximum.",
     COUNTED(saturated_counters), 1},
    {"port_retransmits_total", "counter", "Retransmissions of all the port's users.", COUNTED(retransmits),
     1},
    {"port_congestion_total", "counter", "CNPs handled and packets that came marked by ECN.",
     COUNTED(congestion), 1},
    {"port_out_of_buffer_total", "counter", "Arrivals without a receive.", COUNTED(out_of_buffer), 1},
    {"port_transmit_wait_total", "counter", "Ticks spent waiting to transmit.", COUNTED(transmit_wait), 1},
    {"port_pause_frames_total", "counter", "Pause frames sent and received.", COUNTED(pause_frames), 1},
    {"port_pause_seconds_total", "counter", "Time paused, without PFC.", COUNTED(pause_us), 1e-6},
};

enum { PRIORITY_STRIDE = COUNTED(prio1_pause_frames) - COUNTED(prio0_pause_frames) };

static const struct family priority_families[] = {
    {"port_priority_pause_frames_total", "counter", "Pause frames of one priority.",
     COUNTED(prio0_pause_frames), 1},
    {"port_priority_pause_seconds_total", "counter", "Time for which one priority was paused.",
     COUNTED(prio0_pause_us), 1e-6},
};

static bool has_port(const struct samples *samples, const struct port_name *name)
{
    for (size_t i = 0; i < samples->ports.count; i++) {
        const struct port_name *listed = &samples->ports.items[i].port->ud.name;

        if (listed->number == name->number && !strcmp(listed->device, name->device))
            return true;
    }
    return false;
}

static bool copy_samples(struct samples *samples, struct prober *prober)
{
    const int64_t now = now_ns();

    pthread_mutex_lock(&prober->lock);
    const bool ok = list_reserve(&samples->paths, prober->paths.count) &&
                    list_reserve(&samples->ports, prober->port_count);
    for (size_t i = 0; ok && i < prober->paths.count; i++) {
        const struct watched_path *path = &prober->paths.items[i];

        samples->paths.items[samples->paths.count++] =
            (struct path_sample){.names = path->names,
                                 .totals = path->log.totals,
                                 .is_up = path->token && !path_log_has_outage(&path->log, now)};
    }
    for (size_t i = 0; ok && i < prober->port_count; i++)
        if (!has_port(samples, &prober->ports[i]->ud.name))
            samples->ports.items[samples->ports.count++] = (struct port_sample){.port = prober->ports[i]};
    pthread_mutex_unlock(&prober->lock);
    return ok;
}

static void complete_samples(struct samples *samples, const struct peers *peers)
{
    for (struct path_sample *s = samples->paths.items; s < samples->paths.items + samples->paths.count; s++) {
        prom_add_label(&s->labels, "server", peers->hosts.names[s->names.host]);
        prom_add_label(&s->labels, "rail", s->names.rail);
        prom_add_label(&s->labels, "device", s->names.device);
        prom_add_label(&s->labels, "server_device", s->names.server_device);
    }
    for (struct port_sample *s = samples->ports.items; s < samples->ports.items + samples->ports.count; s++) {
        struct counter_reading reading = {0};

        counters_read(&reading, s->port->sysfs_folder, s->port->ud.name.number, s->port->netdev);
        s->counters = reading.totals;
        prom_add_label(&s->labels, "device", port_name_show(&s->port->ud.name).text);
    }
}

static void add_heading(struct buffer *out, const struct family *family)
{
    buffer_add_text(out, phrase("# HELP rdmabench_watch_%s ", family->name).text);
    buffer_add_text(out, family->help);
    buffer_add_text(out, phrase("\n# TYPE rdmabench_watch_%s %s\n", family->name, family->type).text);
}

/* The further label is empty, or starts with its comma. */
static void add_series(struct buffer *out, const char *name, const struct buffer *labels, const char *further,
                       double value)
{
    buffer_add_text(out, "rdmabench_watch_");
    buffer_add_text(out, name);
    buffer_add_text(out, "{");
    buffer_add(out, labels->data, labels->size);
    buffer_add_text(out, phrase("%s} %.15g\n", further, value).text);
    out->failed |= labels->failed;
}

static void add_member(struct buffer *out, const struct family *family, const void *sample,
                       const struct buffer *labels, const char *further)
{
    int64_t value;

    memcpy(&value, (const char *)sample + family->offset, sizeof value);
    if (value != UNSET)
        add_series(out, family->name, labels, further, (double)value * family->scale);
}

static void add_histograms(struct buffer *out, const struct samples *samples)
{
    struct phrase bounds[RTT_BOUNDS + 1] = {[RTT_BOUNDS] = {",le=\"+Inf\""}};

    for (size_t i = 0; i < RTT_BOUNDS; i++)
        bounds[i] = phrase(",le=\"%g\"", (double)rtt_bounds[i] / SECOND);
    add_heading(out, &(struct family){.name = "round_trip_seconds",
                                      .type = "histogram",
                                      .help = "Of the probes, with the time that each end takes to wake."});
    for (const struct path_sample *s = samples->paths.items; s < samples->paths.items + samples->paths.count;
         s++) {
        int64_t below = 0;

        for (size_t i = 0; i <= RTT_BOUNDS; i++) {
            below += s->totals.rtt_buckets[i];
            add_series(out, "round_trip_seconds_bucket", &s->labels, bounds[i].text, (double)below);
        }
        add_series(out, "round_trip_seconds_sum", &s->labels, "", s->totals.rtt_sum_ns / SECOND);
        add_series(out, "round_trip_seconds_count", &s->labels, "", (double)below);
    }
}

static void add_ports(struct buffer *out, const struct samples *samples)
{
    const struct port_sample *const end = samples->ports.items + samples->ports.count;

    for (size_t i = 0; i < COUNT_OF(port_families); i++) {
        add_heading(out, &port_families[i]);
        for (const struct port_sample *s = samples->ports.items; s < end; s++)
            add_member(out, &port_families[i], s, &s->labels, "");
    }
    for (size_t i = 0; i < COUNT_OF(priority_families); i++) {
        struct family family = priority_families[i];

        add_heading(out, &family);
        for (int priority = 0; priority < PRIORITIES; priority++, family.offset += PRIORITY_STRIDE)
            for (const struct port_sample *s = samples->ports.items; s < end; s++)
                add_member(out, &family, s, &s->labels, phrase(",priority=\"%d\"", priority).text);
    }
}

static void add_hosts(struct buffer *out, const struct peers *peers)
{
    add_heading(out, &(struct family){.name = "timestamp_seconds",
                                      .type = "gauge",
                                      .help = "When these metrics were written."});
    buffer_add_text(out, phrase("rdmabench_watch_timestamp_seconds{} %lld\n", (long long)time(NULL)).text);
    add_heading(out,
                &(struct family){.name = "registered",
                                 .type = "gauge",
                                 .help = "1 if the latest attempt registered every rail with the server."});
    for (size_t i = 0; i < peers->hosts.count; i++) {
        struct buffer labels = {0};

        prom_add_label(&labels, "server", peers->hosts.names[i]);
        add_series(out, "registered", &labels, "", peers->list[i].is_registered);
        buffer_free(&labels);
    }
}

void watch_metrics(struct buffer *out, const struct peers *peers)
{
    struct samples samples = {0};

    if (copy_samples(&samples, peers->prober)) {
        complete_samples(&samples, peers);
        add_hosts(out, peers);
        for (size_t i = 0; i < COUNT_OF(path_families); i++) {
            add_heading(out, &path_families[i]);
            for (size_t k = 0; k < samples.paths.count; k++)
                add_member(out, &path_families[i], &samples.paths.items[k], &samples.paths.items[k].labels,
                           "");
        }
        add_histograms(out, &samples);
        add_ports(out, &samples);
    } else {
        out->failed = true;
    }
    for (size_t i = 0; i < samples.paths.count; i++)
        buffer_free(&samples.paths.items[i].labels);
    for (size_t i = 0; i < samples.ports.count; i++)
        buffer_free(&samples.ports.items[i].labels);
    list_free(&samples.paths);
    list_free(&samples.ports);
}
