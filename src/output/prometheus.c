#include "output/prometheus.h"

#include "output/columns.h"
#include "output/out_file.h"
#include "util/save.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum family {
    SUCCESS,
    TIMESTAMP,
    BANDWIDTH,
    LINE_RATE,
    MESSAGE_RATE,
    MEDIAN,
    TAIL,
    MAXIMUM,
    LOST,
    RNR,
    RETRANSMITS,
    LINK_ERRORS,
    CLIENT_CPU,
    SERVER_CPU,
    LATENCY,
    FAMILIES
};

static const struct {
    const char *name, *help;
} families[FAMILIES] = {
    [SUCCESS] = {"success", "1 if the point was measured, else 0."},
    [TIMESTAMP] = {"last_run_timestamp_seconds", "When the point ended."},
    [BANDWIDTH] = {"bandwidth_bytes_per_second", "Payload that arrived."},
    [LINE_RATE] = {"line_rate_bytes_per_second", "The rate of the slower port."},
    [MESSAGE_RATE] = {"messages_per_second", "Messages that arrived."},
    [MEDIAN] = {"latency_p50_seconds", "Median latency."},
    [TAIL] = {"latency_p99_seconds", "99th percentile of the latency."},
    [MAXIMUM] = {"latency_max_seconds", "Longest latency."},
    [LOST] = {"lost_messages", "Messages that did not arrive."},
    [RNR] = {"rnr_naks", "RNR NAKs on the ports during the point."},
    [RETRANSMITS] = {"retransmits", "Retransmissions on the ports during the point."},
    [LINK_ERRORS] = {"link_errors", "Link errors on the ports during the point."},
    [CLIENT_CPU] = {"client_cpu_ratio", "CPU time of the client's measuring threads; 1 is one core."},
    [SERVER_CPU] = {"server_cpu_ratio", "CPU time of the server's measuring threads; 1 is one core."},
    [LATENCY] = {"latency_seconds", "Every latency sample of the last run."},
};

struct prom {
    const char *path;
    struct buffer samples[FAMILIES]; /* the format keeps each family together */
};

struct prom *prom_open(const char *path, struct error *error)
{
    char folder[PATH_MAX];
    struct stat status;
    const bool is_special = !stat(path, &status) && !S_ISREG(status.st_mode);

    text_copy(folder, sizeof folder, path);
    if (is_special && S_ISDIR(status.st_mode)) {
        fail(error, "cannot write %s: it is a folder; name a .prom file in it", path);
        return NULL;
    }
    if (!is_standard_output(path) && !is_special && access(dirname(folder), W_OK)) {
        fail(error, "cannot write %s: %s", path,
             errno == ENOENT ? "its folder does not exist" : strerror(errno));
        return NULL;
    }
    struct prom *prom = calloc(1, sizeof *prom);
    if (prom)
        prom->path = is_standard_output(path) ? "-" : path;
    else
        out_of_memory(error);
    return prom;
}

static bool is_label(const struct column *column)
{
    static const char *const facts[] = {"point", "label", "sweep", "server", "device", "server_device", NULL};

    return column->role == ROLE_KEY || word_index(facts, column->name) != UNSET;
}

static void list_labels(struct buffer *out, const struct row *row)
{
    struct phrase scratch;

    for (const struct column *column = columns; column->name; column++) {
        const char *text = column_text(column, row, &scratch);

        if (!*text || !is_label(column))
            continue;
        buffer_add_text(out, phrase("%s%s=\"", out->size ? "," : "", column->name).text);
        for (; *text; text++) {
            buffer_add_text(out, *text == '"' || *text == '\\' ? "\\" : "");
            buffer_add(out, text, 1);
        }
        buffer_add_text(out, "\"");
    }
}

struct series {
    struct buffer *out;
    const char *name;
    struct bytes labels;
};

static void add_sample(const struct series *series, const char *suffix, const char *bound, double value)
{
    buffer_add_text(series->out, phrase("rdmabench_%s%s{", series->name, suffix).text);
    buffer_add(series->out, series->labels.data, series->labels.size);
    buffer_add_text(series->out, phrase(*bound ? ",le=\"%s\"} %.15g\n" : "%s} %.15g\n", bound, value).text);
}

/* The bounds never change, so that runs and hosts can be added up. */
static void add_histogram(const struct series *series, const struct histogram *histogram)
{
    static const double steps[] = {1, 1.5, 2, 3, 5, 7};
    const double count = (double)histogram_count(histogram);
    uint64_t below = 0;
    size_t bucket = 0;

    for (int exponent = -7; exponent <= 0; exponent++)
        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            const double bound = steps[i] * pow(10, exponent);

            while (bucket < HISTOGRAM_BUCKETS && histogram_middle_ns(histogram, bucket) <= bound * SECOND)
                below += histogram->buckets[bucket++];
            add_sample(series, "_bucket", phrase("%g", bound).text, (double)below);
        }
    add_sample(series, "_bucket", "+Inf", count);
    add_sample(series, "_sum", "", (double)histogram->sum * histogram->ns_per_tick / SECOND);
    add_sample(series, "_count", "", count);
}

static double known(int64_t count)
{
    return count == UNSET ? NAN : (double)count;
}

void prom_add(struct prom *prom, const struct row *row, const struct histogram *histogram)
{
    const double values[LATENCY] = {
        [SUCCESS] = row->status == STATUS_OK,
        [TIMESTAMP] = (double)time(NULL),
        [BANDWIDTH] = row->gbit_per_s * 1e9 / 8,
        [LINE_RATE] = row->line_gbit_per_s * 1e9 / 8,
        [MESSAGE_RATE] = row->msg_per_s,
        [MEDIAN] = row->latency.p50 / SECOND,
        [TAIL] = row->latency.p99 / SECOND,
        [MAXIMUM] = row->latency.max / SECOND,
        [LOST] = known(row->lost),
        [RNR] = known(row->rnr_naks),
        [RETRANSMITS] = known(row->retransmits),
        [LINK_ERRORS] = known(row->link_errors),
        [CLIENT_CPU] = row->client_cpu_pct / 100,
        [SERVER_CPU] = row->server_cpu_pct / 100,
    };
    struct buffer labels = {0};

    list_labels(&labels, row);
    for (enum family family = SUCCESS; family < FAMILIES; family++) {
        const struct series series = {&prom->samples[family], families[family].name, buffer_bytes(&labels)};

        series.out->failed |= labels.failed;
        if (family < LATENCY && !isnan(values[family]))
            add_sample(&series, "", "", values[family]);
        else if (family == LATENCY && row->latency.samples > 0)
            add_histogram(&series, histogram);
    }
    buffer_free(&labels);
}

bool prom_close(struct prom *prom, struct error *error)
{
    struct buffer all = {0};

    if (!prom)
        return true;
    for (enum family family = SUCCESS; family < FAMILIES; family++) {
        struct buffer *samples = &prom->samples[family];
        const char *name = families[family].name;

        if (samples->size) {
            buffer_add_text(&all, phrase("# HELP rdmabench_%s ", name).text);
            buffer_add_text(&all, families[family].help);
            buffer_add_text(
                &all,
                phrase("\n# TYPE rdmabench_%s %s\n", name, family == LATENCY ? "histogram" : "gauge").text);
            buffer_add(&all, samples->data, samples->size);
        }
        all.failed |= samples->failed;
        buffer_free(samples);
    }
    const bool ok = all.failed ? out_of_memory(error)
                               : !all.size || save_file(prom->path, (const char *)all.data, all.size, error);
    buffer_free(&all);
    free(prom);
    return ok;
}
