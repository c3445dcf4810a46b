#include "cli/chart.h"

#include "util/units.h"

#include <inttypes.h>
#include <math.h>

enum { BAR_WIDTH = 40, HISTOGRAM_ROWS = 16 };

void chart_bar(FILE *out, const char *label, double share, const char *remark)
{
    static const char full[BAR_WIDTH + 1] = "########################################";
    const int length = share > 0 ? (int)lround(fmin(share, 1) * BAR_WIDTH) : 0;

    const char *bar = full;

    if (!length)
        bar = share > 0 ? "." : "";
    fprintf(out, "  %10s |%-*.*s| %s\n", label, BAR_WIDTH, length ? length : 1, bar, remark);
}

void chart_histogram(FILE *out, const struct histogram *histogram)
{
    const struct latency whole = histogram_summary(histogram);
    const double low = fmax(whole.min, 1), span = log(fmax(whole.max, low) / low);
    /* A row narrower than two buckets would show their pattern, not the samples'. */
    const int rows = (int)fmax(fmin(HISTOGRAM_ROWS, span * HISTOGRAM_STEPS / 2), 1);
    uint64_t counts[HISTOGRAM_ROWS] = {0}, most = 0, so_far = 0;

    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        const double place = span > 0 ? rows * log(histogram_middle_ns(histogram, i) / low) / span : 0;
        uint64_t *count = &counts[(int)fmax(fmin(place, rows - 1), 0)];

        *count += histogram->buckets[i];
        most = *count > most ? *count : most;
    }
    fprintf(out, "  %10s  %*s  %10s %10s\n", "up to", BAR_WIDTH, "", "samples", "so far");
    for (int row = 0; row < rows; row++) {
        so_far += counts[row];
        chart_bar(out, show_time(low * exp(span * (row + 1) / rows)).text, (double)counts[row] / (double)most,
                  phrase("%10" PRIu64 " %9.3f%%", counts[row],
                         floor(1e5 * (double)so_far / (double)whole.samples) / 1e3)
                      .text);
    }
}
