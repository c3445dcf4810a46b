#include "perftest/figures.h"

#include "util/clock.h"
#include "util/units.h"

#include <math.h>

static double rate_of(int64_t messages, int64_t window)
{
    return window > 0 ? (double)messages * SECOND / (double)window : 0;
}

/* The whole run is one of the windows, and the only one where completions do not prove arrival. */
static struct traffic sent_by(const struct point_result *measured, enum side side)
{
    const struct flow flow = flow_from(measured, side);
    const double per_s = rate_of(flow.messages, flow.window);

    return (struct traffic){flow.messages, per_s,
                            fmax(per_s, (double)measured->sides[side].stats.peak_per_s / RATE_UNIT)};
}

static int64_t iterations_of(const struct point *p, const struct table_row *f)
{
    const bool counts_own_only = is_on(p->bidirectional) && (p->iters != UNSET || !op_takes_receive(p->op));

    return f->local.iterations + (counts_own_only ? 0 : f->remote.iterations);
}

struct table_row figures_of(const struct result *result, enum side side)
{
    const struct row *row = &result->row;
    const double cpu_percent = side == SIDE_CLIENT ? row->client_cpu_pct : row->server_cpu_pct;
    struct table_row f = {
        .size = row->point.size,
        .lost = max64(row->lost, 0),
        .local = sent_by(result->measured, side),
        .remote = sent_by(result->measured, other_side(side)),
        .latency = row->latency,
        .cpu_percent = isnan(cpu_percent) ? 0 : cpu_percent,
    };

    f.all = (struct traffic){iterations_of(&row->point, &f), isnan(row->msg_per_s) ? 0 : row->msg_per_s,
                             f.local.peak_per_s + f.remote.peak_per_s};
    return f;
}

bool figures_of_server_interval(struct table_row *f, const struct point_result *interval)
{
    const struct point *p = &interval->point;
    const struct side_stats *own = &interval->sides[SIDE_SERVER].stats;
    const struct side_stats *peer = &interval->sides[SIDE_CLIENT].stats;
    const int64_t messages = own->completed + own->received;
    const double per_s = rate_of(messages, own->cpu_window);

    *f = (struct table_row){.size = p->size,
                            .all = {messages, per_s, per_s},
                            .cpu_percent = 100 * rate_of(own->cpu_time, own->cpu_window) / SECOND};
    if (peer->cpu_window > 0) {
        const double both_per_s = per_s + rate_of(peer->completed, peer->cpu_window);

        f->all = (struct traffic){messages, both_per_s, both_per_s};
        return true;
    }
    if (point_initiates(p, SIDE_SERVER) && !point_is_reliable(p))
        return false;
    return !point_initiates(p, SIDE_CLIENT) || op_takes_receive(p->op);
}

static struct traffic add_traffic(struct traffic a, struct traffic b)
{
    return (struct traffic){a.iterations + b.iterations, a.per_s + b.per_s, a.peak_per_s + b.peak_per_s};
}

struct table_row figures_of_ports(const struct table_row ports[2])
{
    const struct table_row *a = &ports[0], *b = &ports[1];

    return (struct table_row){
        .size = a->size,
        .lost = a->lost + b->lost,
        .all = add_traffic(a->all, b->all),
        .local = add_traffic(a->local, b->local),
        .remote = add_traffic(a->remote, b->remote),
        .ports = {a->all, b->all},
        .cpu_percent = a->cpu_percent + b->cpu_percent,
    };
}

double bandwidth_shown(const struct invocation *in, int64_t size, double per_s)
{
    return (double)size * per_s / (is_given(in, FLAG_GBITS) ? 1e9 / 8 : (double)MIB);
}

double peak_shown(const struct invocation *in, int64_t size, const struct traffic *traffic)
{
    const bool measured = !is_given(in, FLAG_NO_PEAK) && !is_given(in, FLAG_ENDLESS);

    return measured ? bandwidth_shown(in, size, traffic->peak_per_s) : 0;
}

double latency_shown(const struct invocation *in, double ns)
{
    /* Taken once, so that one sample reads the same wherever it is shown. */
    static double ns_per_cycle;

    if (ns_per_cycle <= 0)
        ns_per_cycle = clock_ns_per_tick();
    return ns / (op_is_rd_atomic(in->tool->op) ? 1 : 2) /
           (is_given(in, FLAG_CYCLES) ? ns_per_cycle : MICROSECOND);
}
