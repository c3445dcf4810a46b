#include "perftest/rows.h"

#include "perftest/banner.h"

#include <inttypes.h>
#include <stdlib.h>

static void print_bandwidth_titles(const struct invocation *in, bool per_port, FILE *out)
{
    const char *unit = is_given(in, FLAG_GBITS) ? "Gb/sec" : "MiB/sec";

    fprintf(out, " #bytes     #iterations    BW peak[%s]    BW average[%s]   MsgRate[Mpps]", unit, unit);
    for (int port = 1; per_port && port <= 2; port++)
        fprintf(out, "   BW Port%d[%s]   MsgRate Port%d[Mpps]", port, unit, port);
}

static const char *latency_unit(const struct invocation *in)
{
    return is_given(in, FLAG_CYCLES) ? "cycles" : "usec";
}

static void print_latency_titles(const struct invocation *in, FILE *out)
{
    static const char *const titles[] = {"    t_min",          "    t_max",   "  t_typical",
                                         "    t_avg",          "    t_stdev", "   99% percentile",
                                         "   99.9% percentile"};

    fputs(" #bytes #iterations", out);
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        fprintf(out, "%s[%s]", titles[i], latency_unit(in));
    fputc(' ', out);
}

void rows_print_end(const struct invocation *in, FILE *out)
{
    print_rule(out, is_given(in, FLAG_PER_PORT) ? LONG_RULE : RULE);
}

void rows_print_header(const struct invocation *in, FILE *out)
{
    rows_print_end(in, out);
    if (in->tool->test == TEST_BW)
        print_bandwidth_titles(in, is_given(in, FLAG_PER_PORT), out);
    else if (is_given(in, FLAG_DURATION))
        fputs(" #bytes        #iterations       t_avg[usec]    tps average", out);
    else
        print_latency_titles(in, out);
    fputs(is_given(in, FLAG_CPU) ? "    CPU_Util[%]\n" : "\n", out);
}

static void print_traffic(const struct invocation *in, int64_t size, const struct traffic *t, FILE *out)
{
    const double average = bandwidth_shown(in, size, t->per_s), peak = peak_shown(in, size, t);

    if (is_given(in, FLAG_GBITS) && average < 0.1)
        fprintf(out, " %-7" PRId64 "    %" PRId64 "           %f            %f            %f", size,
                t->iterations, peak, average, in_millions(t->per_s));
    else
        fprintf(out, " %-7" PRId64 "    %-10" PRId64 "       %-7.2f            %-7.2f\t\t     %f", size,
                t->iterations, peak, average, in_millions(t->per_s));
}

static void print_bandwidth(const struct invocation *in, const struct table_row *f, FILE *out)
{
    print_traffic(in, f->size, &f->all, out);
    for (size_t i = 0; is_given(in, FLAG_PER_PORT) && i < COUNT_OF(f->ports); i++)
        fprintf(out, "        %-12.2f       %-14f", bandwidth_shown(in, f->size, f->ports[i].per_s),
                in_millions(f->ports[i].per_s));
}

static void print_direction(const struct invocation *in, const char *whose, int64_t size,
                            const struct traffic *traffic, FILE *out)
{
    print_rule(out, RULE);
    fprintf(out, "\n %s results: \n", whose);
    print_rule(out, RULE);
    print_bandwidth_titles(in, false, out);
    fputc('\n', out);
    print_traffic(in, size, traffic, out);
    fputc('\n', out);
}

static void print_latency(const struct invocation *in, const struct table_row *f, FILE *out)
{
    const struct latency *l = &f->latency;

    if (is_given(in, FLAG_DURATION))
        fprintf(out, " %-7" PRId64 "       %" PRId64 "            %-7.2f        %-7.2f", f->size,
                f->all.iterations, latency_shown(in, l->mean), f->all.per_s);
    else
        fprintf(
            out,
            " %-7" PRId64 " %" PRId64
            "          %-7.2f        %-7.2f      %-7.2f  \t       %-7.2f     \t%-7.2f\t\t%-7.2f \t\t%-7.2f",
            f->size, f->all.iterations, latency_shown(in, l->min), latency_shown(in, l->max),
            latency_shown(in, l->p50), latency_shown(in, l->mean), latency_shown(in, l->stdev),
            latency_shown(in, l->p99), latency_shown(in, l->p999));
}

double rows_average(const struct invocation *in, const struct table_row *f)
{
    switch (number_of(in, FLAG_OUTPUT)) {
    case OUTPUT_BANDWIDTH:
        return bandwidth_shown(in, f->size, f->all.per_s);
    case OUTPUT_MESSAGE_RATE:
        return in_millions(f->all.per_s);
    default:
        return latency_shown(in, f->latency.mean);
    }
}

void rows_print(const struct invocation *in, const struct table_row *f, FILE *out)
{
    if (is_given(in, FLAG_OUTPUT))
        fprintf(out, "%f", rows_average(in, f));
    else if (in->tool->test == TEST_BW)
        print_bandwidth(in, f, out);
    else
        print_latency(in, f, out);
    if (is_given(in, FLAG_CPU))
        fprintf(out, "\t    %.2f", f->cpu_percent);
    fputc('\n', out);
    if (is_given(in, FLAG_BOTH)) {
        print_direction(in, "Local", f->size, &f->local, out);
        print_direction(in, "Remote", f->size, &f->remote, out);
    }
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

void rows_print_samples(const struct invocation *in, double *samples, size_t count, FILE *out)
{
    if (is_given(in, FLAG_SORTED))
        qsort(samples, count, sizeof *samples, ascending);
    fprintf(out, "#, %s\n", latency_unit(in));
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%zu, %g\n", i + 1, latency_shown(in, samples[i]));
}
