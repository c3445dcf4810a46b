/* Fills in the defaults that need no device, and refuses settings that contradict each other. */
#include "config/validate.h"

#include "config/settings.h"
#include "util/units.h"

#include <inttypes.h>

static int64_t op_of_mix(const struct point *p)
{
    return op_is_command(mix_of(p->mix)->classes->op) ? OP_IO_MIX : OP_MIX;
}

/* The defaults that follow from the test or from another setting come first, and then those of the table. */
void point_fill_defaults(struct point *p)
{
    const struct test_traits *test = test_of(p);

    if (p->mix != UNSET) {
        p->op = or_default(p->op, op_of_mix(p));
        p->size = or_default(p->size, mix_mean_size(mix_of(p->mix)));
    }
    p->op = or_default(p->op, test->default_op);
    if (p->srq_size != UNSET || (transport_of(p)->has_target_qp && point_has(p, op_takes_receive)))
        p->srq = or_default(p->srq, 1);
    if (op_is_atomic(p->op))
        p->size = or_default(p->size, 8);
    if (op_is_command(p->op))
        p->size = or_default(p->size, 4 * KIB);
    if (test->default_size)
        p->size = or_default(p->size, test->default_size);
    if (test->unpaced_depth && !point_is_paced(p))
        p->depth = or_default(p->depth, test->unpaced_depth);
    settings_apply_defaults(p);
}

static bool operation_fits(const struct point *p, struct error *error)
{
    const struct transport_traits *transport = transport_of(p);
    const char *op = op_names[p->op];

    if (!transport->has_write && !op_is_send(p->op))
        return unsupported(error, "%s carries only send and send-imm, not %s", transport->title, op);
    if ((!transport->has_read && p->op == OP_READ) || (!transport->has_atomics && op_is_atomic(p->op)))
        return unsupported(error, "%s has no %s%s", transport->title, op,
                           transport->is_unordered ? "" : "; use --transport rc");
    if (op_is_atomic(p->op) && p->size != 8)
        return unsupported(error, "atomics are always 8 bytes");
    if (!transport->is_reliable && p->op == OP_WRITE && p->size == 0)
        return unsupported(error, "an empty UC write cannot be detected at its target; use --op write-imm");
    if (!point_has(p, op_takes_receive) && (is_on(p->srq) || p->recv_delay > 0))
        return unsupported(error, "%s takes no receive, so %s does not apply; use --op send or write-imm", op,
                           is_on(p->srq) ? "--srq" : "--recv-delay");
    if (test_of(p)->conclusion == CONCLUDE_RNR &&
        (!point_has(p, op_takes_receive) || !point_keeps_sequence(p)))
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
        return unsupported(error,
                           "write latency polls the last byte, so --size cannot be 0; use --op write-imm");
    if (is_on(p->events))
        return unsupported(error, "a plain write raises no event where it arrives; use --op write-imm");
    if (!point_is_reliable(p) && p->depth > 1)
        return unsupported(error, "UC write round trips run at --depth 1 only; use --op write-imm");
    return true;
}

static bool grouping_fits(const struct point *p, struct error *error)
{
    if ((point_paces_messages(p) || point_times_round_trips(p)) && (p->batch > 1 || p->signal_every > 1))
        return unsupported(error, "%s times every WR, so --batch and --signal-every must be 1",
                           point_is_paced(p) ? "--rate" : test_names[p->test]);
    if (p->depth != UNSET && p->batch != UNSET && p->depth % p->batch)
        return unsupported(error, "--depth %" PRId64 " is not a multiple of --batch %" PRId64, p->depth,
                           p->batch);
    if (p->depth != UNSET && p->signal_every > p->depth)
        return unsupported(error, "--signal-every %" PRId64 " is more than --depth %" PRId64, p->signal_every,
                           p->depth);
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
    if (is_on(p->relaxed_ordering) && point_needs_strict_ordering(p))
        return unsupported(error, "--verify and write latency read the buffer while data arrives, so they "
                                  "cannot use --relaxed-ordering");
    if (p->qps * p->threads > MAX_QPS)
        return unsupported(error, "%" PRId64 " QPs in all is above the limit of %d", p->qps * p->threads,
                           MAX_QPS);
    if (p->working_set != UNSET && p->working_set < point_largest_message(p))
        return unsupported(error, "--working-set %s is smaller than one message of %s",
                           show_size(p->working_set).text, show_size(point_largest_message(p)).text);
    if (is_on(p->multicast) && (!point_is_datagram(p) || p->qps * p->threads > 1))
        return unsupported(error, "multicast runs on one UD QP");
    if (p->background_tos != UNSET && p->background <= 0)
        return unsupported(error, "--background-tos needs --background");
    if (is_on(p->keep_samples) && (p->iters == UNSET || p->qps * p->threads > 1))
        return unsupported(error, "--keep-samples needs --iters and one QP");
    return true;
}

static bool qp_options_fit(const struct point *p, struct error *error)
{
    if (p->flow_label != UNSET && transport_of(p)->needs_ah)
        return unsupported(error, "--flow-label needs connected QPs; use --transport rc or uc");
    if (p->flow_label + p->qps * p->threads - 1 > MAX_FLOW_LABEL)
        return unsupported(error,
                           "--flow-label %" PRId64 " leaves no label for the last QP; the highest is %d",
                           p->flow_label, MAX_FLOW_LABEL);
    if (test_of(p)->takes_one_qp && p->qps * p->threads > 1)
        return unsupported(
            error, "paths gives each flow label one QP; for several, use bw with --flow-label and --per-qp");
    if (is_on(p->per_qp) && !point_counts_each_qp(p))
        return unsupported(
            error,
            "an SRQ does not tell which QP lost messages, so --per-qp needs --transport rc or no --srq");
    return true;
}

static bool pacing_fits(const struct point *p, struct error *error)
{
    /* A load test sets the rate itself, once it has found the peak. */
    const bool has_rate = point_is_paced(p) || test_of(p)->conclusion == CONCLUDE_LOAD;

    if (p->arrivals != UNSET && !has_rate)
        return unsupported(error, "--arrivals needs --rate");
    if (p->burst > 1 && !has_rate)
        return unsupported(error, "--burst needs --rate");
    if (p->burst > 1 && p->arrivals == ARRIVALS_POISSON)
        return unsupported(error, "give --burst or --arrivals poisson, not both");
    if (p->gap > 0 && has_rate)
        return unsupported(error, "--gap is for a closed loop, so it cannot be used with an offered rate");
    return true;
}

static bool mix_fits(const struct point *p, struct error *error)
{
    if (p->mix == UNSET && op_is_mix(p->op))
        return unsupported(error, "--op %s needs --mix, such as read:4k:70+write:64k:30", op_names[p->op]);
    if (p->mix == UNSET)
        return true;
    if (p->op != op_of_mix(p) || p->size != mix_mean_size(mix_of(p->mix)))
        return unsupported(error, "--mix gives each class its operation and size; leave out --op and --size");
    if (!transport_of(p)->has_read && point_has(p, op_fetches))
        return unsupported(error, "%s has no reads or atomics for this --mix; use --transport rc",
                           transport_of(p)->title);
    if (!point_is_reliable(p))
        return unsupported(
            error, "--mix counts each class by its acknowledgements, which %s lacks; use --transport rc",
            transport_of(p)->title);
    if (p->batch > 1 || (p->op == OP_MIX && p->signal_every > 1))
        return unsupported(error, "--mix times every WR, so --batch and --signal-every must be 1");
    if (p->sges > 1 || (p->op == OP_MIX && p->inline_bytes > 0))
        return unsupported(error, "--mix takes neither --sges nor --inline");
    return true;
}

static bool workload_fits(const struct point *p, struct error *error)
{
    const int64_t working_sets = p->threads * (is_on(p->shared_buffer) ? 1 : p->qps);

    if (op_is_command(p->op) && !point_is_reliable(p))
        return unsupported(error, "%s needs a reliable connection; use --transport rc", op_names[p->op]);
    if (op_is_command(p->op) && !p->size)
        return unsupported(error, "%s moves at least one byte", op_names[p->op]);
    if (p->reply_size != UNSET && !op_is_send(p->op) && p->op != OP_WRITE_IMM)
        return unsupported(error, "--reply-size needs --op send, send-imm or write-imm, not %s",
                           op_names[p->op]);
    if (p->sges > 1 && (op_is_atomic(p->op) || p->inline_bytes > 0))
        return unsupported(error, "--sges applies neither to atomics nor to --inline");
    if (p->sges > 1 &&
        ((p->size != UNSET && p->size < p->sges) || (p->reply_size != UNSET && p->reply_size < p->sges)))
        return unsupported(error, "--sges %" PRId64 " needs a message of at least as many bytes", p->sges);
    if (p->mrs * working_sets > MAX_MRS)
        return unsupported(error, "%" PRId64 " MRs in all is above the limit of %d", p->mrs * working_sets,
                           MAX_MRS);
    return true;
}

static bool is_io_write(int64_t op)
{
    return op == OP_IO_WRITE;
}

static bool storage_fits(const struct point *p, struct error *error)
{
    if (p->srq_size != UNSET && !is_on(p->srq))
        return unsupported(error, "--srq-size implies --srq; leave out --srq=0");
    if (p->srq_size != UNSET && p->rx_depth != UNSET && p->rx_depth != round_up(p->srq_size, p->qps) / p->qps)
        return unsupported(error, "give --srq-size or --rx-depth, not both");
    if ((p->in_capsule != UNSET || p->service_time != UNSET) && !op_is_command(p->op))
        return unsupported(error, "--%s applies only to storage commands; use --op io-read or io-write",
                           p->in_capsule != UNSET ? "in-capsule" : "service-time");
    if (p->in_capsule > 0 && !point_has(p, is_io_write))
        return unsupported(error, "--in-capsule applies only to io-write");
    if (p->in_capsule > 0 && p->sges > 1)
        return unsupported(error, "--in-capsule takes no --sges");
    return true;
}

static bool transfer_fits(const struct point *p, struct error *error)
{
    if (!point_has_transfers(p))
        return true;
    if (point_is_pingpong(p) || op_is_mix(p->op))
        return unsupported(
            error,
            "--transfer times one-way messages of one kind; use bw with --op write, write-imm, send or read");
    if (!point_is_reliable(p))
        return unsupported(
            error, "a transfer ends with its last acknowledgement, which %s lacks; use --transport rc",
            transport_of(p)->title);
    if (!p->size)
        return unsupported(error, "--transfer needs a --size of at least one byte");
    if (is_on(p->keep_samples))
        return unsupported(error, "--keep-samples does not apply to --transfer");
    return true;
}

static bool transport_fits(const struct point *p, struct error *error)
{
    const struct transport_traits *transport = transport_of(p);

    if (transport->needs_extended &&
        (p->verbs == VERBS_CLASSIC || (p->verbs == VERBS_DIRECT && transport->is_unordered)))
        return unsupported(error, "%s needs --verbs extended%s", transport->title,
                           transport->is_unordered ? "" : " or direct");
    if (transport->has_target_qp && point_has(p, op_takes_receive) && !is_on(p->srq))
        return unsupported(error, "%s always receives through an SRQ; leave out --srq=0", transport->title);
    if (!transport->is_unordered)
        return true;
    if (op_is_mix(p->op) || op_is_command(p->op))
        return unsupported(error,
                           "mixes and storage commands need their messages in order, which %s does not keep",
                           transport->title);
    if (point_reads_back(p))
        return unsupported(error, "%s does not keep a read behind a write, so --verify needs --op write-imm",
                           transport->title);
    return true;
}

static bool setup_fits(const struct point *p, struct error *error)
{
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (setting_get(setting, p) != UNSET && !test_takes(test_of(p), setting->name))
            return unsupported(error, "--%s does not apply to %s", setting->name, test_names[p->test]);
    if (p->iters != UNSET && p->duration != UNSET)
        return unsupported(error, "give --iters or --duration, not both");
    if (!p->size)
        return unsupported(error, "%s needs a --size of at least one byte", test_names[p->test]);
    return true;
}

bool point_suits_shared_stream(const struct point *p, struct error *error)
{
    static const char reason[] = "--multicast to several servers is one stream from the client";

    if (point_is_pingpong(p))
        return unsupported(error, "%s, and has no round trips; use bw without --reply-size, or give one HOST",
                           reason);
    if (is_on(p->reverse) || is_on(p->bidirectional))
        return unsupported(error, "%s; leave out --reverse and --bidirectional, or give one HOST", reason);
    if (p->cool_down > 0 || is_on(p->per_qp))
        return unsupported(error, "%s; leave out --cool-down and --per-qp", reason);
    return true;
}

bool point_is_possible(const struct point *point, struct error *error)
{
    if (point_times_setup(point))
        return setup_fits(point, error);
    if (point->step != UNSET)
        return unsupported(error, "only connect and register have steps");
    if (!mix_fits(point, error))
        return false;
    if (!workload_fits(point, error))
        return false;
    if (!storage_fits(point, error))
        return false;
    if (!transfer_fits(point, error))
        return false;
    if (!transport_fits(point, error))
        return false;
    if (!operation_fits(point, error))
        return false;
    if (!pacing_fits(point, error))
        return false;
    if (!modes_fit(point, error))
        return false;
    if (!qp_options_fit(point, error))
        return false;
    if (point_is_pingpong(point))
        return pingpong_fits(point, error);
    return grouping_fits(point, error);
}
