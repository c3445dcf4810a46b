#include "config/validate.h"

#include "util/units.h"

#include <inttypes.h>

void point_fill_defaults(struct point *p)
{
    int64_t *const switches[] = {&p->reverse, &p->bidirectional, &p->srq,
                                 &p->events,  &p->verify,        &p->hugepages};

    for (size_t i = 0; i < COUNT_OF(switches); i++)
        *switches[i] = or_default(*switches[i], 0);
    p->test = or_default(p->test, TEST_BW);
    p->op = or_default(p->op, p->test == TEST_BW || p->test == TEST_DEPTH ? OP_WRITE : OP_SEND);
    p->transport = or_default(p->transport, TRANSPORT_RC);
    p->qps = or_default(p->qps, 1);
    p->threads = or_default(p->threads, 1);
    if (op_is_atomic(p->op) || p->test == TEST_LAT || p->test == TEST_RNR)
        p->size = or_default(p->size, 8);
    if (p->test == TEST_LAT && !point_is_paced(p))
        p->depth = or_default(p->depth, 1);
    if (p->iters == UNSET)
        p->duration = or_default(p->duration, SECOND);
    if (point_is_paced(p))
        p->arrivals = or_default(p->arrivals, ARRIVALS_EVEN);
}

static bool operation_fits(const struct point *p, struct error *error)
{
    const char *op = op_names[p->op];

    if (p->transport == TRANSPORT_UD && !op_is_send(p->op))
        return unsupported(error, "UD carries only send and send-imm, not %s", op);
    if (p->transport == TRANSPORT_UC && op_is_rd_atomic(p->op))
        return unsupported(error, "UC has no %s; use --transport rc", op);
    if (op_is_atomic(p->op) && p->size != 8)
        return unsupported(error, "atomics are always 8 bytes");
    if (p->transport == TRANSPORT_UC && p->op == OP_WRITE && p->size == 0)
        return unsupported(error, "an empty UC write leaves no sign that it arrived; use --op write-imm");
    if (!op_takes_receive(p->op) && (is_on(p->srq) || p->recv_delay > 0))
        return unsupported(error, "%s takes no receive, so %s does not apply; use --op send or write-imm", op,
                           is_on(p->srq) ? "--srq" : "--recv-delay");
    if (p->test == TEST_RNR && (!op_takes_receive(p->op) || !point_is_reliable(p)))
        return unsupported(error, "RNR happens only on RC, to send, send-imm and write-imm");
    return true;
}

static bool pingpong_fits(const struct point *p, struct error *error)
{
    if (p->batch > 1)
        return unsupported(error, "round trips are posted singly, so --batch must be 1");
    if (p->op != OP_WRITE)
        return true;
    if (p->size == 0)
        return unsupported(error, "write latency watches the last byte, so it needs one; use --op write-imm");
    if (is_on(p->events))
        return unsupported(error, "a plain write raises no event where it arrives; use --op write-imm");
    if (!point_is_reliable(p) && p->depth > 1)
        return unsupported(error, "UC write round trips run at --depth 1 only; use --op write-imm");
    return true;
}

static bool grouping_fits(const struct point *p, struct error *error)
{
    if ((point_is_paced(p) || point_times_round_trips(p)) && (p->batch > 1 || p->signal_every > 1))
        return unsupported(error, "%s times every request, so --batch and --signal-every must be 1",
                           point_is_paced(p) ? "--rate" : test_names[p->test]);
    if (p->depth != UNSET && p->signal_every > p->depth)
        return unsupported(error, "--signal-every %" PRId64 " is more than --depth %" PRId64, p->signal_every,
                           p->depth);
    if (p->depth != UNSET && p->batch != UNSET && p->depth % p->batch)
        return unsupported(error, "--depth %" PRId64 " is not a multiple of --batch %" PRId64, p->depth,
                           p->batch);
    if (p->batch != UNSET && p->signal_every != UNSET && p->batch % p->signal_every &&
        p->signal_every % p->batch)
        return unsupported(error,
                           "one of --batch %" PRId64 " and --signal-every %" PRId64 " must divide the other",
                           p->batch, p->signal_every);
    return true;
}

static bool modes_fit(const struct point *p, struct error *error)
{
    if (p->iters != UNSET && p->duration != UNSET)
        return unsupported(error, "give --iters or --duration, not both");
    if (is_on(p->bidirectional) && is_on(p->reverse))
        return unsupported(error, "give --bidirectional or --reverse, not both");
    if (is_on(p->bidirectional) && point_is_pingpong(p))
        return unsupported(error, "a %s round trip already goes both ways; leave out --bidirectional",
                           op_names[p->op]);
    if (p->arrivals != UNSET && !point_is_paced(p) && p->test != TEST_LOAD)
        return unsupported(error, "--arrivals needs --rate");
    if (p->qps * p->threads > MAX_QPS)
        return unsupported(error, "%" PRId64 " QPs in all is above the limit of %d", p->qps * p->threads,
                           MAX_QPS);
    if (p->working_set != UNSET && p->working_set < p->size)
        return unsupported(error, "--working-set %s is smaller than one message of %s",
                           show_size(p->working_set).text, show_size(p->size).text);
    if (is_on(p->multicast) && (p->transport != TRANSPORT_UD || p->qps * p->threads > 1))
        return unsupported(error, "multicast runs on one UD QP");
    if (is_on(p->keep_samples) && (p->iters == UNSET || p->qps * p->threads > 1))
        return unsupported(error, "listing every sample needs a counted run on one QP");
    return true;
}

bool point_is_possible(const struct point *point, struct error *error)
{
    return operation_fits(point, error) && modes_fit(point, error) &&
           (point_is_pingpong(point) ? pingpong_fits(point, error) : grouping_fits(point, error));
}
