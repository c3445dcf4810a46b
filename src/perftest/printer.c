#include "perftest/printer.h"

#include "mem/gpu.h"
#include "perftest/json.h"
#include "perftest/phrases.h"
#include "perftest/rows.h"

#include <inttypes.h>
#include <string.h>

static bool prints_text(const struct invocation *in)
{
    return !is_given(in, FLAG_OUTPUT);
}

static bool is_passive_server(const struct invocation *in)
{
    return side_of(in) == SIDE_SERVER && !is_given(in, FLAG_REVERSED) && !is_given(in, FLAG_BIDIRECTIONAL) &&
           !op_takes_receive(op_of(in));
}

static bool prints_rows(const struct invocation *in)
{
    return !is_passive_server(in) || in->tool->test == TEST_BW || !op_is_rd_atomic(in->tool->op);
}

static bool prints_last_row_only(const struct invocation *in)
{
    return is_passive_server(in) && in->tool->test == TEST_BW && is_given(in, FLAG_ALL);
}

static size_t port_index(const struct invocation *in, const struct session *session)
{
    return ports_of(in) > 1 && session->port.name.number == 2;
}

static size_t row_count(const struct printer *p)
{
    return p->rows.size / sizeof(struct table_row);
}

static const struct table_row *rows_of(const struct printer *p)
{
    return (const struct table_row *)p->rows.data;
}

void printer_begin(const struct printer *p)
{
    static const char stars[] = "************************************";
    const struct invocation *in = &p->args->merged;

    if (prints_text(in) && op_is_rd_atomic(in->tool->op))
        print_rule(p->out, RULE);
    if (prints_text(in) && side_of(in) == SIDE_SERVER)
        fprintf(p->out, "\n%s\n* Waiting for client to connect... *\n%s\n", stars, stars);
    fflush(p->out);
}

bool printer_start_counters(struct printer *p, const struct session *session, struct error *error)
{
    const struct invocation *in = &p->args->merged;
    struct counter_report *counters = &p->counters[port_index(in, session)];

    return !is_given(in, FLAG_COUNTERS) || counters->list ||
           counter_report_start(counters, text_of(in, FLAG_COUNTERS), &session->port, error);
}

void printer_connected(struct printer *p, const struct connected_info *connected_info)
{
    const struct invocation *in = &p->args->merged;

    if (p->banner.ports == ports_of(in))
        return;
    banner_add_port(&p->banner, in, connected_info);
    if (p->banner.ports < ports_of(in) || !prints_text(in))
        return;
    banner_print(&p->banner, p->out);
    if (prints_rows(in))
        rows_print_header(in, p->out);
    else
        print_rule(p->out, RULE);
    fflush(p->out);
}

void printer_sample(struct printer *p, double ns)
{
    buffer_add(&p->samples, &ns, sizeof ns);
}

static void print_row(struct printer *p, const struct table_row *figures)
{
    const struct invocation *in = &p->args->merged;

    if (p->samples.size)
        rows_print_samples(in, (double *)p->samples.data, p->samples.size / sizeof(double), p->out);
    if (prints_text(in) && (p->samples.size || (p->has_printed && is_given(in, FLAG_BOTH))))
        rows_print_header(in, p->out);
    p->samples.size = 0;
    if (prints_rows(in))
        rows_print(in, figures, p->out);
    for (size_t i = 0; i < COUNT_OF(p->counters); i++)
        counter_report_print(&p->counters[i], p->out);
    p->has_printed = true;
    fflush(p->out);
}

static void check_threshold(struct printer *p, enum flag_id id, int64_t size, double value)
{
    const struct invocation *in = &p->args->merged;

    if (is_given(in, id) && value < in->values[id].decimal && p->missed.status == STATUS_OK)
        fail(&p->missed, "the average of %f at %" PRId64 " bytes is below --%s=%.40s", value, size,
             flag_of(id)->name, text_of(in, id));
}

static void add_row(struct printer *p, const struct table_row *f)
{
    const struct invocation *in = &p->args->merged;
    struct error error;

    if (is_given(in, FLAG_ENDLESS))
        p->rows.size = 0;
    buffer_add(&p->rows, f, sizeof *f);
    p->lost += f->lost;
    if (!prints_last_row_only(in))
        print_row(p, f);
    check_threshold(p, FLAG_MIN_BANDWIDTH, f->size, bandwidth_shown(in, f->size, f->all.per_s));
    check_threshold(p, FLAG_MIN_RATE, f->size, in_millions(f->all.per_s));
    if (p->rows.failed || p->samples.failed)
        out_of_memory(&p->error);
    else if (out_json_path(in) && !out_json_save(in, &p->banner, rows_of(p), row_count(p), &error))
        error_merge(&p->error, &error);
}

void printer_figures(struct printer *p, const struct session *session, const struct table_row *figures)
{
    const struct invocation *in = &p->args->merged;
    const size_t index = port_index(in, session);

    if (ports_of(in) == 1) {
        add_row(p, figures);
        return;
    }
    p->ports[index] = *figures;
    p->has_port[index] = true;
    if (p->has_port[!index] && p->ports[!index].size == figures->size) {
        const struct table_row both = figures_of_ports(p->ports);

        p->has_port[0] = p->has_port[1] = false;
        add_row(p, &both);
    }
}

void printer_result(struct printer *p, const struct result *result)
{
    const struct invocation *in = &p->args->merged;
    const struct row *row = &result->row;
    const enum side side = side_of(in);

    if (row->kind != (is_given(in, FLAG_ENDLESS) ? KIND_INTERVAL : KIND_POINT) || !row_has_traffic(row) ||
        (row->kind == KIND_POINT && !row->messages))
        return;
    if (row->kind == KIND_POINT)
        for (enum side end = SIDE_CLIENT; end <= SIDE_SERVER; end++)
            p->shared_cores |= is_on(result->measured->sides[end].shares_cores);

    p->used_pinned_memory |= result->session->gpu && gpu_memory_kind(result->session->gpu) == MEM_CUDA_PINNED;

    const struct table_row figures = figures_of(result, side);
    printer_figures(p, result->session, &figures);
}

bool printer_end(struct printer *p)
{
    const struct invocation *in = &p->args->merged;

    if (prints_last_row_only(in) && row_count(p))
        print_row(p, &rows_of(p)[row_count(p) - 1]);
    if (p->has_printed && prints_text(in) && prints_rows(in))
        rows_print_end(in, p->out);
    fflush(p->out);
    if (p->lost)
        print_error("note: %" PRId64 " messages were lost, and the figures count only those that arrived",
                    p->lost);
    if (p->used_pinned_memory)
        print_error("note: the GPU is integrated, so the buffers were in pinned host memory");
    if (p->shared_cores)
        print_error("note: threads had to share cores, which adds the scheduler's delays");
    if (p->error.status != STATUS_OK)
        print_error_as(perftest_phrase(&p->error), "%s", p->error.text);
    if (p->missed.status != STATUS_OK)
        print_error("%s", p->missed.text);
    if (!row_count(p))
        out_json_set_aside(in);
    banner_free(&p->banner);
    buffer_free(&p->rows);
    buffer_free(&p->samples);
    return p->error.status == STATUS_OK && p->missed.status == STATUS_OK;
}
