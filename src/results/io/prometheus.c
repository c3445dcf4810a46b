#include "results/io/prometheus.h"

#include "config/settings.h"
#include "results/columns.h"
#include "results/figures.h"
#include "results/io/out_file.h"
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

/* A family for each figure, between those that are not figures. */
enum {
    SUCCESS,
    TIMESTAMP,
    FAILED,
    LINE_RATIO,
    FIRST_FIGURE,
    LATENCY = FIRST_FIGURE + FIGURE_COUNT,
    VERDICT,
    FAMILIES
};

/* 1 MiB in flight fills a link of 400 Gbit/s up to a round trip of 20 us. */
enum { FILLING_SIZE = 32 * 1024, FILLING_MESSAGES = 4, FILLING_BYTES = MIB };

struct family {
    const char *name, *help; /* NULL for a figure that has no metric */
};

static struct family family_at(size_t index)
{
    switch (index) {
    case SUCCESS:
        return (struct family){.name = "success", .help = "1 if the point was measured, else 0."};
    case TIMESTAMP:
        return (struct family){.name = "last_run_timestamp_seconds", .help = "When the point ended."};
    case FAILED:
        return (struct family){.name = "failed", .help = "1 if the point ended in an error, else 0."};
    case LINE_RATIO:
        return (struct family){.name = "line_rate_ratio",
                               .help = "Bandwidth over line rate, for a point that should fill its link."};
    case LATENCY:
        return (struct family){.name = "latency_seconds", .help = "Every latency sample of the last run."};
    case VERDICT:
        return (struct family){.name = "thresholds_met",
                               .help = "1 if the point met its thresholds, else 0."};
    default:
        return (struct family){figures[index - FIRST_FIGURE].metric,
                               figures[index - FIRST_FIGURE].metric_help};
    }
}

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

/* A series of a released command line keeps its identity, so a later setting shows only if it was asked for.
 */
static bool is_chosen_setting(const struct setting *setting, const struct point *point)
{
    return !setting->automatic && setting_get(setting, point) != or_default(setting->default_value, 0);
}

static bool is_label(const struct column *column, const struct row *row)
{
    static const char *const facts[] = {"point", "label", "sweep", "server", "device", "server_device", NULL};

    if (column->role != ROLE_KEY)
        return word_index(facts, column->name) != UNSET;
    return column < columns + FIRST_COLUMNS || is_chosen_setting(column->setting, &row->point);
}

static void list_labels(struct buffer *out, const struct row *row)
{
    struct phrase scratch;

    for (const struct column *column = columns; column->name; column++) {
        const char *text = column_text(column, row, &scratch);

        if (!*text || !is_label(column, row))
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

/* The bandwidth of a two-way point is the sum of both directions, so its line rate is too. */
static double line_gbit_per_s(const struct row *row)
{
    return row->line_gbit_per_s * (is_on(row->point.bidirectional) ? 2 : 1);
}

/* Would a healthy link be full? The paths of a mesh, whose rail has an arrow, may share a port. */
static bool should_fill_link(const struct row *row)
{
    const struct point *point = &row->point;
    const double in_flight = (double)point->depth * (double)point->qps;

    if (row->kind != KIND_POINT || strchr(row->rail, '>') || !test_of(point)->aims_at_line_rate)
        return false;
    if (point_is_paced(point) || is_on(point->verify) || point->background > 0 || point->recv_delay > 0)
        return false;
    return point->size >= FILLING_SIZE && in_flight >= FILLING_MESSAGES &&
           in_flight * (double)point->size >= FILLING_BYTES;
}

/* Prometheus takes bytes, seconds and ratios. */
static double in_base_units(enum figure figure, const struct row *row)
{
    const double value = figure == FIGURE_LINE_RATE ? line_gbit_per_s(row) : figure_get(figure, row);

    switch (figures[figure].unit) {
    case UNIT_GBIT:
        return value * 1e9 / 8;
    case UNIT_TIME:
        return value / SECOND;
    case UNIT_PERCENT:
        return value / 100;
    default:
        return value;
    }
}

void prom_add(struct prom *prom, const struct row *row, const struct histogram *histogram)
{
    double values[LATENCY] = {
        [SUCCESS] = row->status == STATUS_OK,
        [TIMESTAMP] = (double)time(NULL),
        [FAILED] = row->status == STATUS_FAILED,
        [LINE_RATIO] = should_fill_link(row) ? row->gbit_per_s / line_gbit_per_s(row) : NAN,
    };
    struct buffer labels = {0};

    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        values[FIRST_FIGURE + figure] = figures[figure].metric ? in_base_units(figure, row) : NAN;

    list_labels(&labels, row);
    for (size_t family = SUCCESS; family < FAMILIES; family++) {
        const struct series series = {&prom->samples[family], family_at(family).name, buffer_bytes(&labels)};

        series.out->failed |= labels.failed;
        if (family < LATENCY && !isnan(values[family]))
            add_sample(&series, "", "", values[family]);
        else if (family == LATENCY && row->latency.samples > 0)
            add_histogram(&series, histogram);
    }
    buffer_free(&labels);
}

void prom_add_verdict(struct prom *prom, const struct row *row)
{
    struct buffer labels = {0};

    if (row->verdict == UNSET)
        return;
    list_labels(&labels, row);

    const struct series series = {&prom->samples[VERDICT], family_at(VERDICT).name, buffer_bytes(&labels)};

    series.out->failed |= labels.failed;
    add_sample(&series, "", "", row->verdict == ROW_PASSES);
    buffer_free(&labels);
}

bool prom_close(struct prom *prom, struct error *error)
{
    struct buffer all = {0};

    if (!prom)
        return true;
    for (size_t family = SUCCESS; family < FAMILIES; family++) {
        struct buffer *samples = &prom->samples[family];
        const char *name = family_at(family).name;

        if (samples->size) {
            buffer_add_text(&all, phrase("# HELP rdmabench_%s ", name).text);
            buffer_add_text(&all, family_at(family).help);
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
