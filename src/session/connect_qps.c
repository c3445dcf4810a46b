/* Connects the data QPs: along the session's path on InfiniBand and RoCE, and through rdma_cm on iWARP. */
#include "session/connect_qps.h"

#include "config/point.h"
#include "config/settings.h"
#include "verbs/qp.h"
#include "verbs/target_qp.h"

#include <stdlib.h>
#include <string.h>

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

bool point_run_listen(struct point_run *run, struct stage_msg *stage)
{
    union address address;

    if (!own_data_address(run->session, &run->session->local, &address, &run->error))
        return false;
    if (!iwarp_cm_listen(&run->iwarp_cm, &address, run->config.point.tos, &run->error))
        return false;
    stage->port = address_port(&address);
    stage->cookie = (int64_t)run->iwarp_cm.cookie;
    text_copy(stage->address, sizeof stage->address, address_host(&address).text);
    return true;
}

bool point_run_find_listener(struct point_run *run, const struct stage_msg *stage, union address *source,
                             union address *listener)
{
    struct subnet server = {.address = run->session->peer};

    if (stage->port == UNSET || (!run->session->over_cm && !subnet_parse(stage->address, &server)))
        return protocol_error(&run->error, "the server named no address for the data QPs");
    *listener = server.address;
    address_set_port(listener, (uint16_t)stage->port);
    run->iwarp_cm.cookie = (uint64_t)stage->cookie;
    return own_data_address(run->session, listener, source, &run->error);
}

static bool connect_to_server(struct point_run *run, const struct stage_msg *stage,
                              const struct data_qps *qps)
{
    union address source, listener;

    if (!point_run_find_listener(run, stage, &source, &listener))
        return false;
    return iwarp_cm_connect(&run->iwarp_cm, qps, &source, &listener, &run->error);
}

static bool connect_iwarp(struct point_run *run, const struct stage_msg *stage)
{
    const size_t count = workers_qp_count(&run->workers);
    struct ibv_qp **list = calloc(count, sizeof(struct ibv_qp *));
    const struct data_qps qps = {list, count, &run->config.point, run->session->timeout};

    if (!list)
        return out_of_memory(&run->error);
    for (size_t i = 0; i < count; i++)
        list[i] = workers_qp_ctx(&run->workers, i)->qp;
    const bool ok = run->session->side == SIDE_SERVER ? iwarp_cm_accept(&run->iwarp_cm, &qps, &run->error)
                                                      : connect_to_server(run, stage, &qps);
    free(list);
    return ok;
}

static bool address_datagrams(struct point_run *run, const struct ib_path *path)
{
    const struct session *s = run->session;
    struct ibv_ah_attr ah = ib_path_ah_attr(path, &run->config.point);
    union address own;

    if (is_on(run->config.point.multicast)) {
        struct qp_ctx *ctx = workers_qp_ctx(&run->workers, 0);

        if (!own_data_address(s, &s->local, &own, &run->error))
            return false;
        if (!multicast_join(&run->multicast, &own, ctx->qp, &ctx->own, &ctx->peer, &ah, s->timeout,
                            &run->error))
            return false;
    }
    return workers_create_ahs(&run->workers, &ah, &run->error);
}

static bool connect_along_ib_path(struct point_run *run)
{
    const struct session *s = run->session;
    const struct point *p = &run->config.point;
    struct ib_path path;

    run->result->sides[s->side].priority_unknown = !session_path_for(s, p, &path);
    for (size_t i = 0; i < workers_qp_count(&run->workers); i++) {
        struct qp_ctx *ctx = workers_qp_ctx(&run->workers, i);

        /* Hardware takes seconds to connect many thousands of QPs. */
        if (i % QPS_BETWEEN_CHECKS == QPS_BETWEEN_CHECKS - 1 && !point_run_check(run))
            return false;
        if (!qp_connect(ctx->qp, &path, p, s->side, ctx->index, ctx->own.psn, &ctx->peer, &run->error) ||
            !target_qp_connect(ctx->target_qp, &path, p, s->side, ctx->index, &ctx->peer, &run->error)) {
            if (s->port.capabilities.link_layer == LINK_LAYER_ROCE)
                text_append(run->error.text, sizeof run->error.text, " (%s)", session_gids(s).text);
            return false;
        }
        ctx->udp_sport = qp_udp_sport(ctx->qp, &s->port, p, ctx->index, ctx->peer.target_qpn);
        if (i == 0)
            run->result->qps.udp_sport = ctx->udp_sport;
    }
    if (transport_of(p)->needs_ah)
        return address_datagrams(run, &path);
    return true;
}

/* Time that a thread gives up is well spent only if it goes to the peer's thread. */
static void find_cpus_shared_with_peer(struct point_run *run, const char *peer_cpus)
{
    const struct capabilities *ends = run->session->ends;

    if (strcmp(ends[SIDE_CLIENT].boot_id, ends[SIDE_SERVER].boot_id) != 0)
        return;
    for (struct worker *w = run->workers.threads; w < run->workers.threads + run->workers.count; w++)
        w->peer_may_share_cpu = !*peer_cpus || cpu_list_has(peer_cpus, w->cpu_slot.cpu);
}

bool point_run_connect_qps(struct point_run *run, int64_t timeout_ns)
{
    const enum side side = run->session->side;
    const bool iwarp = run->session->port.capabilities.link_layer == LINK_LAYER_IWARP;
    struct stage_msg own = stage_msg_for(STAGE_BUILT), peer;
    struct buffer list = {0};

    if (iwarp && side == SIDE_SERVER && !point_run_listen(run, &own))
        return false;
    if (run->options->member)
        workers_qp_ctx(&run->workers, 0)->own.psn = run->options->member->stream->psn;
    workers_list_qp_infos(&run->workers, &list);
    own.list = buffer_bytes(&list);
    cpus_describe(run->cpu_slots, run->workers.count, own.cpus, sizeof own.cpus);
    const bool exchanged = point_run_exchange(run, &own, &peer, timeout_ns);
    buffer_free(&list);
    if (!exchanged)
        return false;
    if (!workers_take_qp_infos(&run->workers, peer.list))
        return protocol_error(&run->error, "%s listed the wrong number of QPs", run->session->peer_name);
    run->result->qp_infos[side] = workers_qp_ctx(&run->workers, 0)->own;
    run->result->qp_infos[other_side(side)] = workers_qp_ctx(&run->workers, 0)->peer;
    run->result->qps.qpn = run->result->qp_infos[SIDE_CLIENT].qpn;
    find_cpus_shared_with_peer(run, peer.cpus);
    return iwarp ? connect_iwarp(run, &peer) : connect_along_ib_path(run);
}

bool point_run_read_back(struct point_run *run, int64_t timeout_ns)
{
    const struct session *s = run->session;
    const struct point *agreed = &run->config.point;
    struct point_result *result = run->result;
    struct stage_msg own = stage_msg_for(STAGE_CONNECTED), peer;
    const struct qp_ctx *first = workers_qp_ctx(&run->workers, 0);
    struct qp_report reports[2];

    if (s->port.capabilities.link_layer != LINK_LAYER_IWARP && !transport_of(agreed)->needs_ah)
        qp_read_back(first->qp, first->target_qp, &s->port, agreed, s->side, &own.report);
    if (!point_run_exchange(run, &own, &peer, timeout_ns))
        return false;
    reports[s->side] = own.report;
    reports[other_side(s->side)] = peer.report;
    if (run->options->asked && !qp_reports_check(reports, s->ends, run->options->asked, agreed, &run->error))
        return false;
    qp_reports_apply(reports, &result->point, result->unconfirmed, sizeof result->unconfirmed);
    return true;
}
