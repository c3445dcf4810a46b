#include "cmd/report/charts.h"

#include "cmd/report/plot.h"
#include "cmd/report/scale.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_SHOWN = 6, BINS = 64, MAX_NINES = 6, STEPS_PER_NINE = 10 };

/* The buckets of one point, from all its repeats, in rising order. */
struct distribution {
    const struct repeat_set *set;
    const struct saved_bucket *buckets;
    size_t count;
    double samples;
};

static int point_order(const struct saved_bucket *a, const struct saved_bucket *b)
{
    if (a->run_id != b->run_id)
        return ORDER(a->run_id, b->run_id);
    return a->number != b->number ? ORDER(a->number, b->number) : ORDER(a->part, b->part);
}

static int by_point_then_time(const void *first, const void *second)
{
    const struct saved_bucket *a = first, *b = second;

    return point_order(a, b) ? point_order(a, b) : ORDER(a->low, b->low);
}

void sort_buckets(struct results *results)
{
    if (results->buckets.count)
        qsort(results->buckets.items, results->buckets.count, sizeof(struct saved_bucket),
              by_point_then_time);
}

/* The first bucket that is of a later point, or with or_same of this one. */
static size_t bound(const struct results *results, const struct repeat_set *set, bool or_same)
{
    const struct saved_bucket wanted = {.run_id = results->runs.items[set->rows->run].id,
                                        .number = set->rows->number,
                                        .part = set->rows->part};
    size_t low = 0, high = results->buckets.count;

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (point_order(&results->buckets.items[middle], &wanted) + or_same > 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The bucket's count if its repeat is among those measured, else 0. */
static double weight(const struct distribution *distribution, const struct saved_bucket *bucket)
{
    const struct repeat_set *set = distribution->set;
    const size_t usual = (size_t)bucket->repeat - 1;

    for (size_t i = 0; i < set->count; i++) {
        const struct csv_row *row = &set->rows[(usual + i) % set->count];

        if (row->repeat == bucket->repeat)
            return csv_row_is_measured(row) ? bucket->count : 0;
    }
    return 0;
}

static struct distribution distribution_of(const struct results *results, const struct repeat_set *set)
{
    const size_t start = bound(results, set, true), count = bound(results, set, false) - start;
    struct distribution distribution = {set, count ? &results->buckets.items[start] : NULL, count, 0};

    for (size_t i = 0; i < count; i++)
        distribution.samples += weight(&distribution, &distribution.buckets[i]);
    return distribution;
}

static double middle_of(const struct saved_bucket *bucket)
{
    return ((double)bucket->low + bucket->high) / 2;
}

static struct dot exact_dot(double x, double y)
{
    return (struct dot){.x = x, .y = {.median = y, .low = y, .high = y, .count = 1}};
}

static void add_percentiles(struct plot_curve *curve, const struct distribution *distribution)
{
    const int last = (int)(STEPS_PER_NINE * fmin(MAX_NINES, log10(distribution->samples)));
    double seen = 0;
    size_t next = 0;

    for (int step = 0; step <= last; step++) {
        /* The steps at 0.3 nines are moved onto p50, p95, p99.5 and so on. */
        const double nines = step % STEPS_PER_NINE == 3 ? (step - 3.0) / STEPS_PER_NINE + log10(2)
                                                        : (double)step / STEPS_PER_NINE;
        const double rank = fmax(1, distribution->samples * (1 - pow(10, -nines)) - 1e-6);

        while (seen < rank && next < distribution->count)
            seen += weight(distribution, &distribution->buckets[next++]);
        curve_add(curve, exact_dot(nines, middle_of(&distribution->buckets[next - 1])));
    }
}

static void add_columns(struct plot_curve *curve, const struct results *results, const struct repeat_set *set)
{
    for (enum figure figure = FIGURE_P50; figure <= FIGURE_P9999; figure++)
        curve_add(curve, (struct dot){.x = figure == FIGURE_P50 ? log10(2) : figure - FIGURE_P50,
                                      .y = repeats_range(results, set, figure)});
}

static bool draw_percentiles(const struct report_section *section, const struct distribution *shown,
                             size_t count, const char *detail, FILE *out)
{
    struct plot *plot = plot_new(section->results, "percentile", UNIT_NINES, UNIT_TIME);

    if (!plot)
        return false;
    plot->title = phrase("Latency by percentile");
    plot->detail = detail;
    plot->lines_only = shown->samples > 0;
    for (size_t i = 0; i < count; i++) {
        const struct name name = section_name(section, &section->swept, shown[i].set);
        struct plot_curve *curve = plot_add_curve(plot, &name, MAX_DOTS);

        if (shown[i].buckets)
            add_percentiles(curve, &shown[i]);
        else
            add_columns(curve, section->results, shown[i].set);
    }
    plot_finish(plot, out);
    return true;
}

/* A bucket is shared among the bins that it overlaps; else bins of unequal luck would make false peaks. */
static void add_bins(struct plot_curve *curve, const struct distribution *distribution, double low,
                     double high)
{
    const double per_bin = log(high / low) / BINS;
    double shares[BINS] = {0};
    int first = BINS, last = 0;

    for (const struct saved_bucket *bucket = distribution->buckets;
         bucket < distribution->buckets + distribution->count; bucket++) {
        const double from = log(fmax(bucket->low, low) / low) / per_bin;
        const double to = fmax(log(fmax(bucket->high, low) / low) / per_bin, from + 1e-6);
        const double share = 100 * weight(distribution, bucket) / distribution->samples;

        for (int bin = (int)from; bin < BINS && bin < to && share > 0; bin++) {
            shares[bin] += share * (fmin(to, bin + 1) - fmax(from, bin)) / (to - from);
            first = bin < first ? bin : first;
            last = bin > last ? bin : last;
        }
    }
    for (int bin = (int)max64(first - 1, 0); bin <= last + 1 && bin < BINS; bin++)
        curve_add(curve, exact_dot(low * exp((bin + 0.5) * per_bin), shares[bin]));
}

static bool draw_histograms(const struct report_section *section, const struct distribution *shown,
                            size_t count, const char *detail, FILE *out)
{
    struct plot *plot = plot_new(section->results, "latency", UNIT_TIME, UNIT_PERCENT);
    struct extent extent = extent_empty();

    if (!plot)
        return false;
    plot->title = phrase("Latency histogram");
    plot->detail = detail;
    plot->log_x = plot->lines_only = true;
    for (size_t i = 0; i < count; i++)
        for (size_t b = 0; b < shown[i].count; b++) {
            extent_add(&extent, fmax(1, shown[i].buckets[b].low));
            extent_add(&extent, fmax(1, shown[i].buckets[b].high));
        }
    for (size_t i = 0; i < count; i++) {
        const struct name name = section_name(section, &section->swept, shown[i].set);

        add_bins(plot_add_curve(plot, &name, BINS), &shown[i], extent.low / 1.2, extent.high * 1.2);
    }
    plot_finish(plot, out);
    return true;
}

/* Rails share a point's number, so its buckets cannot be told to be any one rail's. */
static bool list_candidates(const struct report_section *section, bool with_buckets,
                            repeat_set_list *candidates)
{
    for (size_t i = 0; i < section->latest.count; i++) {
        const struct repeat_set *set = &section->latest.items[i];
        const bool fits = with_buckets ? (set->rows->rail == NO_TEXT || set->rows->kind == KIND_TOTAL) &&
                                             distribution_of(section->results, set).samples > 0
                                       : repeats_values(section->results, set, FIGURE_P50) > 0;

        if (fits && !list_add(candidates, *set))
            return false;
    }
    return true;
}

/* A run that was killed leaves a histogram without its tail, which no single row gives away. */
static void warn_if_cut_short(const struct results *results, const struct distribution *distribution)
{
    const struct csv_row *row = distribution->set->rows;
    const uint32_t repeats = repeats_values(results, distribution->set, FIGURE_SAMPLES);
    double samples = 0;

    for (uint32_t i = 0; i < repeats; i++)
        samples += results->scratch[i];
    if (distribution->buckets && distribution->samples < samples * (1 - 1e-6))
        print_error(
            "the histogram of run \"%s\", point %u holds only %.0f of its %.0f samples; its tail may be "
            "missing",
            text_of(results, results->runs.items[row->run].id), row->number, distribution->samples, samples);
}

static bool draw_candidates(const struct report_section *section, const repeat_set_list *candidates,
                            bool with_buckets, FILE *out)
{
    const size_t count = at_most(candidates->count, MAX_SHOWN);
    const struct phrase detail = some_of(count, candidates->count);
    struct distribution shown[MAX_SHOWN];

    for (size_t i = 0; i < count; i++) {
        const struct repeat_set *set = &candidates->items[spread_pick(i, count, candidates->count)];

        shown[i] = with_buckets ? distribution_of(section->results, set) : (struct distribution){.set = set};
        warn_if_cut_short(section->results, &shown[i]);
    }
    return !count || (draw_percentiles(section, shown, count, detail.text, out) &&
                      (!with_buckets || draw_histograms(section, shown, count, detail.text, out)));
}

bool draw_latency(const struct report_section *section, FILE *out)
{
    repeat_set_list candidates = {0};

    if (section->mesh)
        return true;
    bool ok = list_candidates(section, true, &candidates);
    const bool with_buckets = candidates.count > 0;
    if (ok && !with_buckets && section_figure(section) == FIGURE_P50)
        ok = list_candidates(section, false, &candidates);
    ok = ok && draw_candidates(section, &candidates, with_buckets, out);
    free(candidates.items);
    return ok;
}
