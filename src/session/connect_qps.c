#include "session/connect_qps.h"

#include "config/rnr_timer.h"
#include "config/settings.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <stdlib.h>

enum { QPS_BETWEEN_LOOKS = 256 };

/* Over TCP, the control link may run on another network altogether. */
static bool own_data_address(const struct session *s, const union address *like, union address *address,
                             struct error *error)
{
    struct subnet found = {s->local, 0};

    if (!s->over_cm &&
        !address_on_device(phrase("%s:%u", s->port.name.device, s->port.name.number).text, like, &found))
        return fail(error, "%s needs an IP address on its netdev for this test", s->port.capabilities.device);
    *address = found.address;
    address_set_port(address, 0);
    return true;
}

static bool listen_for_qps(struct trial *t, struct step *step)
{
    union address address;

    if (!own_data_address(t->session, &t->session->local, &address, &t->error) ||
        !data_cm_listen(&t->data_cm, &address, t->job.point.tos, &t->error))
        return false;
    step->port = address_port(&address);
    step->cookie = (int64_t)t->data_cm.cookie;
    text_copy(step->address, sizeof step->address, address_host(&address).text);
    return true;
}

static bool call_server(struct trial *t, const struct step *step, const struct data_qps *qps)
{
    struct subnet server = {t->session->peer, 0};
    union address source;

    if (step->port == UNSET || (!t->session->over_cm && !subnet_parse(step->address, &server)))
        return protocol_error(&t->error, "the server named no address for the data QPs");
    address_set_port(&server.address, (uint16_t)step->port);
    t->data_cm.cookie = (uint64_t)step->cookie;
    return own_data_address(t->session, &server.address, &source, &t->error) &&
           data_cm_connect(&t->data_cm, qps, &source, &server.address, &t->error);
}

static bool connect_iwarp(struct trial *t, const struct step *step)
{
    const size_t count = crew_lane_count(&t->crew);
    struct ibv_qp **list = calloc(count, sizeof(struct ibv_qp *));
    const struct data_qps qps = {list, count, &t->job.point, t->session->timeout};

    if (!list)
        return out_of_memory(&t->error);
    for (size_t i = 0; i < count; i++)
        list[i] = crew_lane(&t->crew, i)->qp;
    const bool ok = t->session->side == SIDE_SERVER ? data_cm_accept(&t->data_cm, &qps, &t->error)
                                                    : call_server(t, step, &qps);
    free(list);
    return ok;
}

static bool address_datagrams(struct trial *t)
{
    const struct session *s = t->session;
    struct ibv_ah_attr ah = route_address(&s->route, &t->job.point);
    union address own;

    if (is_on(t->job.point.multicast)) {
        struct lane *lane = crew_lane(&t->crew, 0);

        if (!own_data_address(s, &s->local, &own, &t->error) ||
            !multicast_join(&t->multicast, &own, lane->qp, &lane->own, &lane->peer, &ah, s->timeout,
                            &t->error))
            return false;
    }
    for (size_t i = 0; i < t->crew.count; i++)
        if (!(t->crew.workers[i].ah = ibv_create_ah(t->job.queues.pd, &ah)))
            return resource_failed("an address handle for the peer", errno, 0, &t->error);
    return true;
}

/*
 * RoCE drivers leave some settings at zero in their answer: mlx5 the SL, which it keeps as an Ethernet
 * priority, and irdma the timers. The software devices report all that they apply.
 */
static void keep_what_is_unreported(const struct trial *t)
{
    const struct setting *const doubtful[] = {SETTING_OF(sl),         SETTING_OF(tos),
                                              SETTING_OF(rnr_timer),  SETTING_OF(rnr_retry),
                                              SETTING_OF(qp_timeout), SETTING_OF(read_depth)};
    const struct capabilities *own = &t->session->port.capabilities;
    struct outcome *outcome = &t->result->outcomes[t->session->side];

    for (size_t i = 0; i < COUNT_OF(doubtful) && own->fabric == FABRIC_ROCE && !is_on(own->is_software);
         i++) {
        const int64_t asked = setting_get(doubtful[i], &t->job.point),
                      got = setting_get(doubtful[i], &t->result->point);

        if (asked == UNSET || asked == got ||
            got != (doubtful[i] == SETTING_OF(rnr_timer) ? rnr_timer_ns(0) : 0))
            continue;
        setting_put(doubtful[i], &t->result->point, asked);
        text_append(outcome->unconfirmed, sizeof outcome->unconfirmed, " --%s", doubtful[i]->name);
    }
}

static bool read_back(struct trial *t)
{
    const struct setting *const checked[] = {SETTING_OF(mtu), SETTING_OF(sl), SETTING_OF(tos),
                                             SETTING_OF(rnr_timer), SETTING_OF(rnr_retry)};

    qp_read_back(crew_lane(&t->crew, 0)->qp, t->session->side, &t->result->point);
    keep_what_is_unreported(t);
    for (size_t i = 0;
         i < COUNT_OF(checked) && t->session->side == SIDE_CLIENT && !t->hooks->accepts_read_back; i++) {
        const int64_t asked = setting_get(checked[i], &t->job.point),
                      got = setting_get(checked[i], &t->result->point);

        if (asked != UNSET && asked != got) {
            t->result->point = t->job.point;
            return unsupported(&t->error, "%s does not apply --%s %s: the QP reports %s",
                               t->session->port.capabilities.device, checked[i]->name,
                               setting_show(checked[i], asked).text, setting_show(checked[i], got).text);
        }
    }
    return true;
}

static bool connect_along_route(struct trial *t)
{
    for (size_t i = 0; i < crew_lane_count(&t->crew); i++) {
        const struct lane *lane = crew_lane(&t->crew, i);

        /* Hardware takes seconds over many thousands. */
        if (i % QPS_BETWEEN_LOOKS == QPS_BETWEEN_LOOKS - 1 && !trial_may_go_on(t))
            return false;
        if (!qp_connect(lane->qp, &t->session->route, &t->job.point, t->session->side, lane->own.psn,
                        &lane->peer, &t->error))
            return false;
    }
    return t->job.point.transport == TRANSPORT_UD ? address_datagrams(t) : read_back(t);
}

bool trial_connect(struct trial *t, int64_t patience)
{
    const enum side side = t->session->side;
    const bool iwarp = t->session->port.capabilities.fabric == FABRIC_IWARP;
    struct step own = {.stage = STAGE_BUILT, .port = UNSET, .cookie = UNSET}, peer;
    struct buffer list = {0};

    if (iwarp && side == SIDE_SERVER && !listen_for_qps(t, &own))
        return false;
    crew_list_endpoints(&t->crew, &list);
    own.list = buffer_bytes(&list);
    const bool exchanged = trial_exchange(t, &own, &peer, patience);
    buffer_free(&list);
    if (!exchanged)
        return false;
    if (!crew_take_endpoints(&t->crew, peer.list))
        return protocol_error(&t->error, "%s listed the wrong number of QPs", t->session->peer_name);
    t->result->endpoints[side] = crew_lane(&t->crew, 0)->own;
    t->result->endpoints[other_side(side)] = crew_lane(&t->crew, 0)->peer;
    return iwarp ? connect_iwarp(t, &peer) : connect_along_route(t);
}
