#include "session/connect_qps.h"

#include "config/rnr_timer.h"
#include "config/settings.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <stdlib.h>

enum { QPS_BETWEEN_CHECKS = 256 };

/* Over TCP, the control channel may run on another network. */
static bool own_data_address(const struct session *s, const union address *like, union address *address,
                             struct error *error)
{
    struct subnet found = {.address = s->local};

    if (!s->over_cm &&
        !address_on_device(phrase("%s:%u", s->port.name.device, s->port.name.number).text, like, &found))
        return fail(error, "%s needs an IP address on its netdev for this test", s->port.capabilities.device);
    *address = found.address;
    address_set_port(address, 0);
    return true;
}

static bool listen_for_qps(struct point_run *run, struct step *step)
{
    union address address;

    if (!own_data_address(run->session, &run->session->local, &address, &run->error))
        return false;
    if (!iwarp_cm_listen(&run->iwarp_cm, &address, run->config.point.tos, &run->error))
        return false;
    step->port = address_port(&address);
    step->cookie = (int64_t)run->iwarp_cm.cookie;
    text_copy(step->address, sizeof step->address, address_host(&address).text);
    return true;
}

static bool connect_to_server(struct point_run *run, const struct step *step, const struct data_qps *qps)
{
    struct subnet server = {.address = run->session->peer};
    union address source;

    if (step->port == UNSET || (!run->session->over_cm && !subnet_parse(step->address, &server)))
        return protocol_error(&run->error, "the server named no address for the data QPs");
    address_set_port(&server.address, (uint16_t)step->port);
    run->iwarp_cm.cookie = (uint64_t)step->cookie;
    if (!own_data_address(run->session, &server.address, &source, &run->error))
        return false;
    return iwarp_cm_connect(&run->iwarp_cm, qps, &source, &server.address, &run->error);
}

static bool connect_iwarp(struct point_run *run, const struct step *step)
{
    const size_t count = workers_qp_count(&run->workers);
    struct ibv_qp **list = calloc(count, sizeof(struct ibv_qp *));
    const struct data_qps qps = {list, count, &run->config.point, run->session->timeout};

    if (!list)
        return out_of_memory(&run->error);
    for (size_t i = 0; i < count; i++)
        list[i] = workers_qp_ctx(&run->workers, i)->qp;
    const bool ok = run->session->side == SIDE_SERVER ? iwarp_cm_accept(&run->iwarp_cm, &qps, &run->error)
                                                      : connect_to_server(run, step, &qps);
    free(list);
    return ok;
}

static bool address_datagrams(struct point_run *run)
{
    const struct session *s = run->session;
    struct ibv_ah_attr ah = ib_path_ah_attr(&s->ib_path, &run->config.point);
    union address own;

    if (is_on(run->config.point.multicast)) {
        struct qp_ctx *ctx = workers_qp_ctx(&run->workers, 0);

        if (!own_data_address(s, &s->local, &own, &run->error))
            return false;
        if (!multicast_join(&run->multicast, &own, ctx->qp, &ctx->own, &ctx->peer, &ah, s->timeout,
                            &run->error))
            return false;
    }
    for (size_t i = 0; i < run->workers.count; i++) {
        struct worker *w = &run->workers.threads[i];

        w->ah = ibv_create_ah(run->config.queues.pd, &ah);
        if (!w->ah)
            return resource_failed("an address handle for the peer", errno, 0, &run->error);
    }
    return true;
}

/*
 * RoCE drivers leave some settings at zero in their answer: mlx5 the SL, which it keeps as an Ethernet
 * priority, and irdma the timers. The software devices report all that they apply.
 */
static void keep_what_is_unreported(const struct point_run *run)
{
    const struct setting *const doubtful[] = {SETTING_OF(sl),         SETTING_OF(tos),
                                              SETTING_OF(rnr_timer),  SETTING_OF(rnr_retry),
                                              SETTING_OF(qp_timeout), SETTING_OF(read_depth)};
    const struct capabilities *own = &run->session->port.capabilities;
    struct side_result *side_result = &run->result->sides[run->session->side];

    if (own->link_layer != LINK_LAYER_ROCE || is_on(own->is_software))
        return;
    for (size_t i = 0; i < COUNT_OF(doubtful); i++) {
        const int64_t asked = setting_get(doubtful[i], &run->config.point),
                      got = setting_get(doubtful[i], &run->result->point);

        if (asked == UNSET || asked == got ||
            got != (doubtful[i] == SETTING_OF(rnr_timer) ? rnr_timer_ns(0) : 0))
            continue;
        setting_put(doubtful[i], &run->result->point, asked);
        text_append(side_result->unconfirmed, sizeof side_result->unconfirmed, " --%s", doubtful[i]->name);
    }
}

static bool read_back(struct point_run *run)
{
    const struct setting *const checked[] = {SETTING_OF(mtu), SETTING_OF(sl), SETTING_OF(tos),
                                             SETTING_OF(rnr_timer), SETTING_OF(rnr_retry)};

    qp_read_back(workers_qp_ctx(&run->workers, 0)->qp, run->session->side, &run->result->point);
    keep_what_is_unreported(run);
    if (run->session->side == SIDE_SERVER || run->options->accepts_read_back)
        return true;
    for (size_t i = 0; i < COUNT_OF(checked); i++) {
        const int64_t asked = setting_get(checked[i], &run->config.point),
                      got = setting_get(checked[i], &run->result->point);

        if (asked != UNSET && asked != got) {
            run->result->point = run->config.point;
            return unsupported(&run->error, "%s does not apply --%s %s: the QP reports %s",
                               run->session->port.capabilities.device, checked[i]->name,
                               setting_show(checked[i], asked).text, setting_show(checked[i], got).text);
        }
    }
    return true;
}

static bool connect_along_ib_path(struct point_run *run)
{
    for (size_t i = 0; i < workers_qp_count(&run->workers); i++) {
        const struct qp_ctx *ctx = workers_qp_ctx(&run->workers, i);

        /* Hardware takes seconds to connect many thousands of QPs. */
        if (i % QPS_BETWEEN_CHECKS == QPS_BETWEEN_CHECKS - 1 && !point_run_check(run))
            return false;
        if (!qp_connect(ctx->qp, &run->session->ib_path, &run->config.point, run->session->side, ctx->own.psn,
                        &ctx->peer, &run->error))
            return false;
    }
    return point_is_datagram(&run->config.point) ? address_datagrams(run) : read_back(run);
}

bool point_run_connect_qps(struct point_run *run, int64_t timeout_ns)
{
    const enum side side = run->session->side;
    const bool iwarp = run->session->port.capabilities.link_layer == LINK_LAYER_IWARP;
    struct step own = {.stage = STAGE_BUILT, .port = UNSET, .cookie = UNSET}, peer;
    struct buffer list = {0};

    if (iwarp && side == SIDE_SERVER && !listen_for_qps(run, &own))
        return false;
    workers_list_qp_infos(&run->workers, &list);
    own.list = buffer_bytes(&list);
    const bool exchanged = point_run_exchange(run, &own, &peer, timeout_ns);
    buffer_free(&list);
    if (!exchanged)
        return false;
    if (!workers_take_qp_infos(&run->workers, peer.list))
        return protocol_error(&run->error, "%s listed the wrong number of QPs", run->session->peer_name);
    run->result->qp_infos[side] = workers_qp_ctx(&run->workers, 0)->own;
    run->result->qp_infos[other_side(side)] = workers_qp_ctx(&run->workers, 0)->peer;
    return iwarp ? connect_iwarp(run, &peer) : connect_along_ib_path(run);
}
