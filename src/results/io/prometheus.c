#include "results/io/prometheus.h"

#include "config/settings.h"
#include "results/columns.h"
#include "results/figures.h"
#include "results/io/out_file.h"
#include "results/io/replace.h"
#include "util/intern.h"
#include "util/save.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

/* A family for each figure, between those that are not figures. */
enum {
    SUCCESS,
    TIMESTAMP,
    FAILED,
    LINE_RATIO,
    SLOWER_DIRECTION_RATIO,
    FIRST_FIGURE,
    LATENCY = FIRST_FIGURE + FIGURE_COUNT,
    VERDICT,
    EXIT_STATUS,
    FAMILIES
};

/* 1 MiB in flight fills a link of 400 Gbit/s up to a round trip of 20 us. */
enum { FILLING_SIZE = 32 * 1024, FILLING_MESSAGES = 4, FILLING_BYTES = MIB };

enum { MOST_POINTS_SAVED_OFTEN = 256 };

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
    case SLOWER_DIRECTION_RATIO:
        return (struct family){.name = "slower_direction_line_rate_ratio",
                               .help = "The same for the slower direction of a two-way point."};
    case EXIT_STATUS:
        return (struct family){.name = "exit_status",
                               .help = "Of the whole run, with the labels of its first point."};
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

/* The bounds of the buckets never change, so that runs and hosts can be added up. */
static const double bound_steps[] = {1, 1.5, 2, 3, 5, 7};
enum { LOWEST_EXPONENT = -7, BOUNDS = (1 - LOWEST_EXPONENT) * COUNT_OF(bound_steps) };

/* The samples that share one set of labels. NAN stands for one that is left out. */
struct prom_point {
    double values[FAMILIES]; /* for LATENCY, the number of samples */
    double latency_sum, buckets[BOUNDS];
};

struct prom {
    const char *path;
    struct intern_table labels; /* an id is an index into points */
    LIST(struct prom_point) points;
    bool is_file, lacks_memory;
};

struct prom *prom_open(const char *path, struct error *error)
{
    struct stat status;

    if (!output_may_replace(path, &prom_format, error) || !output_may_be_saved(path, error))
        return NULL;

    struct prom *prom = calloc(1, sizeof *prom);

    if (!prom) {
        out_of_memory(error);
        return NULL;
    }
    prom->path = is_standard_output(path) ? "-" : path;
    prom->is_file = !is_standard_output(path) && (stat(path, &status) || S_ISREG(status.st_mode));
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

void prom_add_label(struct buffer *labels, const char *name, const char *text)
{
    buffer_add_text(labels, phrase("%s%s=\"", labels->size ? "," : "", name).text);
    for (; *text; text++) {
        buffer_add_text(labels, *text == '"' || *text == '\\' ? "\\" : "");
        buffer_add(labels, text, 1);
    }
    buffer_add_text(labels, "\"");
}

static void list_labels(struct buffer *out, const struct row *row)
{
    struct phrase scratch;

    for (const struct column *column = columns; column->name; column++) {
        const char *text = column_text(column, row, &scratch);

        if (!*text || !is_label(column, row))
            continue;
        prom_add_label(out, column->name, text);
    }
}

static double bound_at(size_t index)
{
    const size_t decade = index / COUNT_OF(bound_steps);

    return bound_steps[index % COUNT_OF(bound_steps)] * pow(10, LOWEST_EXPONENT + (double)decade);
}

static void take_histogram(struct prom_point *point, const struct histogram *histogram)
{
    uint64_t below = 0;
    size_t bucket = 0;

    for (size_t i = 0; i < BOUNDS; i++) {
        while (bucket < HISTOGRAM_BUCKETS && histogram_middle_ns(histogram, bucket) <= bound_at(i) * SECOND)
            below += histogram->buckets[bucket++];
        point->buckets[i] = (double)below;
    }
    point->values[LATENCY] = (double)histogram_count(histogram);
    point->latency_sum = (double)histogram->sum * histogram->ns_per_tick / SECOND;
}

/* Would a healthy link be full? The paths of a mesh may share a port. */
static bool should_fill_link(const struct row *row)
{
    const struct point *point = &row->point;
    const double in_flight = (double)point->depth * (double)point->qps;

    if (row->kind != KIND_POINT || row_is_mesh(row) || !test_of(point)->aims_at_line_rate)
        return false;
    if (point_is_paced(point) || is_on(point->verify) || point->background > 0 || point->recv_delay > 0)
        return false;
    return point->size >= FILLING_SIZE && in_flight >= FILLING_MESSAGES &&
           in_flight * (double)point->size >= FILLING_BYTES;
}

/* Prometheus takes bytes, seconds and ratios. */
static double in_base_units(enum figure figure, const struct row *row)
{
    const double value = figure == FIGURE_LINE_RATE ? row_line_rate(row) : figure_get(figure, row);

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

static struct prom_point samples_of(const struct row *row, const struct histogram *histogram)
{
    const bool is_two_way = is_on(row->point.bidirectional);
    const double slower = fmin(row->forward_gbit_per_s, row->reverse_gbit_per_s);
    struct prom_point point = {
        .values = {
            [SUCCESS] = row->status == STATUS_OK,
            [TIMESTAMP] = (double)time(NULL),
            [FAILED] = row->status == STATUS_FAILED,
            [LINE_RATIO] = should_fill_link(row) ? row->gbit_per_s / row_line_rate(row) : NAN,
            [SLOWER_DIRECTION_RATIO] =
                should_fill_link(row) && is_two_way ? slower / row->line_gbit_per_s : NAN,
            [LATENCY] = NAN,
            [VERDICT] = NAN,
            [EXIT_STATUS] = NAN,
        }};

    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        point.values[FIRST_FIGURE + figure] = figures[figure].metric ? in_base_units(figure, row) : NAN;
    if (histogram && row->latency.samples > 0)
        take_histogram(&point, histogram);
    return point;
}

size_t prom_add(struct prom *prom, const struct row *row, const struct histogram *histogram)
{
    struct buffer labels = {0};
    uint32_t id;

    list_labels(&labels, row);

    const bool ok = !labels.failed && list_reserve(&prom->points, 1) &&
                    intern_add(&prom->labels, labels.data, labels.size, &id);

    buffer_free(&labels);
    prom->lacks_memory |= !ok;
    if (!ok)
        return SIZE_MAX;
    prom->points.count += id == prom->points.count;
    prom->points.items[id] = samples_of(row, histogram);
    return id;
}

void prom_add_verdict(struct prom *prom, size_t series, int64_t verdict)
{
    if (series < prom->points.count && verdict != UNSET)
        prom->points.items[series].values[VERDICT] = verdict == ROW_PASSES;
}

static void add_sample(struct buffer *out, const char *name, const char *suffix, const char *labels,
                       const char *bound, double value)
{
    buffer_add_text(out, phrase("rdmabench_%s%s{", name, suffix).text);
    buffer_add_text(out, labels);
    buffer_add_text(out, phrase(*bound ? ",le=\"%s\"} %.15g\n" : "%s} %.15g\n", bound, value).text);
}

/* The format keeps the samples of a family together. */
static void add_family(struct buffer *out, const struct prom *prom, size_t family)
{
    const char *name = family_at(family).name;
    bool has_heading = false;

    for (uint32_t id = 0; id < prom->points.count; id++) {
        const struct prom_point *point = &prom->points.items[id];
        const char *labels = intern_value(&prom->labels, id);

        if (isnan(point->values[family]))
            continue;
        if (!has_heading) {
            buffer_add_text(out, phrase("# HELP rdmabench_%s ", name).text);
            buffer_add_text(out, family_at(family).help);
            buffer_add_text(
                out,
                phrase("\n# TYPE rdmabench_%s %s\n", name, family == LATENCY ? "histogram" : "gauge").text);
        }
        has_heading = true;
        if (family != LATENCY) {
            add_sample(out, name, "", labels, "", point->values[family]);
            continue;
        }
        for (size_t i = 0; i < BOUNDS; i++)
            add_sample(out, name, "_bucket", labels, phrase("%g", bound_at(i)).text, point->buckets[i]);
        add_sample(out, name, "_bucket", labels, "+Inf", point->values[LATENCY]);
        add_sample(out, name, "_sum", labels, "", point->latency_sum);
        add_sample(out, name, "_count", labels, "", point->values[LATENCY]);
    }
}

static bool save(const struct prom *prom, struct error *error)
{
    struct buffer text = {0};

    for (size_t family = SUCCESS; family < FAMILIES; family++)
        add_family(&text, prom, family);

    const bool ok = text.failed || prom->lacks_memory
                        ? out_of_memory(error)
                        : !text.size || save_file(prom->path, (const char *)text.data, text.size, error);

    buffer_free(&text);
    return ok;
}

bool prom_add_interval(struct prom *prom, const struct row *row, const struct histogram *histogram,
                       struct error *error)
{
    struct row as_point = *row;

    /* Each save costs the whole file, and a stream can take it only once. */
    if (!prom->is_file || prom->points.count > MOST_POINTS_SAVED_OFTEN)
        return true;
    as_point.kind = KIND_POINT;
    prom_add_verdict(prom, prom_add(prom, &as_point, histogram), row->verdict);
    return save(prom, error);
}

bool prom_close(struct prom *prom, enum exit_code code, struct error *error)
{
    if (!prom)
        return true;
    if (prom->points.count)
        prom->points.items->values[EXIT_STATUS] = code;

    const bool ok = save(prom, error);

    intern_free(&prom->labels);
    list_free(&prom->points);
    free(prom);
    return ok;
}
