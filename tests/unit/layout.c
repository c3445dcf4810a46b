#include "points.h"

#include "config/layout.h"
#include "config/negotiate.h"

#define holds(condition) expect(condition, "%s fails for %s", #condition, point_text(p))

static void check_sending(const struct point *p, const struct layout *l)
{
    holds(l->send_queue >= p->depth * (point_reads_back(p) ? 2 : 1) + (l->fenced ? 1 : 0));
    holds(!point_is_pingpong(p) || l->send_queue >= p->depth + p->signal_every);
    holds(l->ring >= p->depth && l->ring % p->batch == 0 && l->ring % p->signal_every == 0);
    holds(l->addr_per_post || (p->op == OP_MIX ? l->ring >= l->slots : l->ring % l->slots == 0));
    holds(l->source_bytes >= l->slots * l->stride);
    holds(!is_on(p->verify) || l->slots >= p->depth);
    holds(!l->completes_in_any_order || (l->ring == p->depth && p->signal_every == 1));
    holds(!l->completes_in_any_order || !is_on(p->verify) || l->slots % p->depth == 0);
    holds(!l->inlined || l->send_size <= p->inline_bytes);
}

static void check_receiving(const struct point *p, const struct layout *l)
{
    holds(l->receive_queue == p->rx_depth);
    holds(l->repost_batch >= 1 && l->repost_batch <= p->rx_depth);
    holds(!op_is_send(p->op) ||
          l->receive_stride >= l->receive_size + (p->transport == TRANSPORT_UD ? GRH_BYTES : 0));
    holds(!op_is_send(p->op) || !is_on(p->verify) || l->receive_bytes >= p->rx_depth * l->receive_stride);
    /* Up to a unit of credit stays with the receiver, and the rest must let a whole batch go. */
    holds(!l->credited || p->rx_depth - (l->credit_unit - 1) >= p->batch);
    holds(!l->credited || l->send_queue >= (l->posts ? p->depth : 0) + MAX_CREDIT_WRITES);
}

static void check_end(const struct point *p, const struct capabilities ends[2], enum side side)
{
    const struct capabilities *own = &ends[side];
    const struct layout layout = layout_of(p, own, side), *l = &layout;
    const struct layout peer = layout_of(p, &ends[other_side(side)], other_side(side));

    holds(l->initiates || peer.initiates);
    holds(l->receives == (peer.posts && point_has(p, op_takes_receive)));
    if (op_is_command(p->op))
        holds(!l->initiates || l->target_bytes >= peer.slots * peer.stride);
    else
        holds(!peer.posts || op_is_send(p->op) || l->target_bytes >= peer.slots * peer.stride);

    holds(l->slots >= 1 && l->stride >= p->size && l->stride % CACHE_LINE == 0);
    holds(l->qps_per_cq >= 1 && l->qps_per_cq <= p->qps && l->send_queue <= own->max_qp_wr);
    holds(l->qps_per_cq * max64(l->send_queue, l->receive_queue) <= own->max_cqe);
    holds(is_on(p->srq) ? l->qps_per_cq * l->receive_queue <= own->max_srq_wr
                        : l->receive_queue <= own->max_qp_wr);
    holds(l->poll_batch >= 1 && l->poll_batch <= MAX_POLL && l->completion_timeout >= 0);
    holds(l->footprint >= (double)(p->threads * (l->shares_buffer ? 1 : p->qps)) *
                              (double)(l->source_bytes + l->receive_bytes + l->target_bytes));
    if (op_is_command(p->op)) {
        holds(l->ring == p->depth && l->send_queue >= p->depth * (l->initiates ? 1 : 2));
        holds(l->receive_queue >= (l->initiates ? p->depth : p->rx_depth));
        return;
    }

    if (l->posts)
        check_sending(p, l);
    if (l->receives)
        check_receiving(p, l);
}

TEST(queues_hold_everything_outstanding)
{
    struct capabilities ends[2];
    struct error error;
    uint64_t seed = 2;
    int agreed = 0;

    for (int i = 0; i < 140000; i++) {
        struct point point = draw_point(&seed);

        draw_ends(&seed, ends);
        if (!point_agree(&point, ends, &error))
            continue;
        check_end(&point, ends, SIDE_CLIENT);
        check_end(&point, ends, SIDE_SERVER);
        agreed++;
    }
    expect(agreed > 10000, "only %d points were agreed", agreed);
}

static struct layout layout_for(enum link_layer link_layer, const char *text, enum side side)
{
    const struct capabilities ends[2] = {sample_device(link_layer), sample_device(link_layer)};
    struct point point = point_of(text);
    struct error error;

    expect_ok(point_agree(&point, ends, &error), error);
    return layout_of(&point, &ends[side], side);
}

TEST(only_iwarp_needs_credits_and_fences)
{
    assert_true(layout_for(LINK_LAYER_IWARP, "op=send", SIDE_CLIENT).credited);
    assert_true(layout_for(LINK_LAYER_IWARP, "op=write", SIDE_CLIENT).fenced);
    assert_false(layout_for(LINK_LAYER_IWARP, "op=read", SIDE_CLIENT).fenced);
    assert_false(layout_for(LINK_LAYER_IWARP, "test=lat", SIDE_CLIENT).credited);
    assert_false(layout_for(LINK_LAYER_ROCE, "op=send", SIDE_CLIENT).credited);
    assert_false(layout_for(LINK_LAYER_ROCE, "op=write", SIDE_CLIENT).fenced);
}

TEST(an_end_builds_only_what_it_uses)
{
    const struct layout sender = layout_for(LINK_LAYER_IB, "op=send", SIDE_CLIENT);
    const struct layout target = layout_for(LINK_LAYER_IB, "op=write reverse=1", SIDE_CLIENT);

    assert_true(sender.source_bytes == 64 * KIB && !sender.receive_bytes && !sender.target_bytes);
    assert_true(target.target_bytes == 64 * KIB && !target.source_bytes && !target.send_queue);
    assert_int_equal(layout_for(LINK_LAYER_IB, "op=send", SIDE_SERVER).receive_bytes, 64 * KIB);
}

TEST(many_qps_spread_over_several_cqs)
{
    assert_int_equal(layout_for(LINK_LAYER_IB, "qps=1k depth=128", SIDE_CLIENT).qps_per_cq, 255);
    assert_int_equal(layout_for(LINK_LAYER_IB, "qps=1k op=send srq=1", SIDE_SERVER).qps_per_cq, 15);
}

RUN_CASES(CASE(queues_hold_everything_outstanding), CASE(only_iwarp_needs_credits_and_fences),
          CASE(an_end_builds_only_what_it_uses), CASE(many_qps_spread_over_several_cqs))
