#include "sweep/repeats.h"

#include "util/text.h"

#include <math.h>
#include <stdlib.h>

#define AT(member) offsetof(struct row, member)

enum { RATE, P50 };

static const size_t medians[] = {
    [RATE] = AT(msg_per_s), [P50] = AT(latency.p50), AT(gbit_per_s),     AT(latency.p90),
    AT(latency.p99),        AT(latency.p999),        AT(latency.p9999),  AT(latency.mean),
    AT(latency.stdev),      AT(client_cpu_pct),      AT(server_cpu_pct),
};

struct repeat {
    double figures[COUNT_OF(medians)];
    struct row_position mark;
};

bool summary_open(struct summary *summary, size_t most_repeats, struct error *error)
{
    summary->repeats = calloc(most_repeats, sizeof *summary->repeats);
    summary->scratch = calloc(most_repeats, sizeof *summary->scratch);
    return (summary->repeats && summary->scratch) || out_of_memory(error);
}

void summary_close(struct summary *summary)
{
    free(summary->repeats);
    free(summary->scratch);
}

void summary_restart(struct summary *summary)
{
    summary->runs = summary->measured = 0;
}

static void add_earlier(struct row *row, const struct row *earlier)
{
    row->messages = add_known(row->messages, earlier->messages);
    row->lost = add_known(row->lost, earlier->lost);
    row->rnr_naks = add_known(row->rnr_naks, earlier->rnr_naks);
    row->retransmits = add_known(row->retransmits, earlier->retransmits);
    row->link_errors = add_known(row->link_errors, earlier->link_errors);
    row->latency.samples = add_known(row->latency.samples, earlier->latency.samples);
    row->latency.min = fmin(row->latency.min, earlier->latency.min);
    row->latency.max = fmax(row->latency.max, earlier->latency.max);
}

void summary_add(struct summary *summary, const struct row *row, const struct histogram *histogram,
                 struct row_position mark)
{
    const struct row earlier = summary->row;
    const bool first = !summary->runs++;

    if (first || row_has_traffic(row) || !summary->measured)
        summary->row = *row;
    if (!first && (row_has_traffic(row) || !summary->measured))
        add_earlier(&summary->row, &earlier);
    const struct row *worst = first || row->status >= earlier.status ? row : &earlier;
    summary->row.status = worst->status;
    text_copy(summary->row.error, sizeof summary->row.error, worst->error);
    if (!summary->measured)
        histogram_clear(&summary->histogram, histogram->ns_per_tick);
    if (!row_has_traffic(row))
        return;
    struct repeat *repeat = &summary->repeats[summary->measured++];
    for (size_t i = 0; i < COUNT_OF(medians); i++)
        repeat->figures[i] = *(const double *)((const char *)row + medians[i]);
    repeat->mark = mark;
    histogram_merge(&summary->histogram, histogram);
}

static struct spread spread_in(const struct summary *summary, size_t figure)
{
    size_t count = 0;

    for (size_t i = 0; i < summary->measured; i++)
        if (!isnan(summary->repeats[i].figures[figure]))
            summary->scratch[count++] = summary->repeats[i].figures[figure];
    return count ? spread_of(summary->scratch, count) : (struct spread){NAN, NAN, NAN, NAN};
}

void summary_finish(struct summary *summary)
{
    double nearest = INFINITY;

    for (size_t i = 0; i < COUNT_OF(medians); i++)
        *(double *)((char *)&summary->row + medians[i]) = spread_in(summary, i).median;
    summary->rate = spread_in(summary, RATE);
    summary->p50 = spread_in(summary, P50);
    summary->typical = (struct row_position){UNSET, UNSET};
    for (const struct repeat *repeat = summary->repeats; repeat < summary->repeats + summary->measured;
         repeat++)
        if (fabs(repeat->figures[RATE] - summary->rate.median) < nearest) {
            nearest = fabs(repeat->figures[RATE] - summary->rate.median);
            summary->typical = repeat->mark;
        }
}
