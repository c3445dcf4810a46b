/* Both ends of an exchange of probe datagrams. */
#include "session/datagrams.h"

#include "util/clock.h"
#include "util/random.h"
#include "util/units.h"
#include "util/wait.h"
#include "verbs/ud_qps.h"

/* A lost datagram is followed by one on another flow, which may take another of the equal-cost paths. */
enum { FLOWS = 16, DEPTH = 2 * FLOWS, NONCE_SIZE = 8 };

#define POLL_PERIOD MILLISECOND
#define STRAGGLERS_WITHIN (50 * MILLISECOND)

struct exchange {
    struct session *session;
    struct probe_msg request; /* the client's */
    struct ibv_ah_attr ah_attr;
    struct ud_qps ud;
    struct ibv_ah *ahs[MAX_UD_FLOWS];
    int64_t nonce, peer_qpn;
    int64_t sent, received;
    struct probe_report own, peer; /* what arrived here, and what arrived there */
    bool has_reported, has_peer_report;
};

static int64_t pkey_index_of(const struct session *s, int64_t asked)
{
    return or_default(asked, s->ib_path.pkey_index);
}

bool probe_is_due(const struct session *s, const struct point *point)
{
    return s->needs_proof && !point_times_setup(point) &&
           s->proved_pkey_index != pkey_index_of(s, point->pkey_index);
}

static bool sends(const struct exchange *x, enum side side)
{
    return side == SIDE_SERVER || is_on(x->request.wants_headers);
}

static bool open_exchange(struct exchange *x, struct error *error)
{
    const struct session *s = x->session;
    struct point point = point_unset();
    struct ib_path path;

    point.tos = x->request.tos;
    point.sl = x->request.sl;
    point.hop_limit = x->request.hop_limit;
    session_path_for(s, &point, &path);
    x->ah_attr = ib_path_ah_attr(&path, &point);
    if (is_on(x->request.wants_headers))
        x->ah_attr.grh.traffic_class = (uint8_t)((x->ah_attr.grh.traffic_class & ~3) | ECN_SENT);
    x->nonce = (int64_t)(random_bits() >> 1);
    x->own = (struct probe_report){.nonce = UNSET, .tos = UNSET, .hop_limit = UNSET};
    return ud_qps_open(&x->ud, &s->port, (uint16_t)pkey_index_of(s, x->request.pkey_index), DEPTH, UD_BRIEF,
                       error);
}

static void close_exchange(struct exchange *x)
{
    ud_qps_destroy_ahs(x->ahs);
    ud_qps_close(&x->ud);
}

static void send_own_qpn(const struct exchange *x)
{
    struct probe_msg own = x->request;
    struct buffer body = {0};

    own.qpn = ud_qps_number(&x->ud);
    probe_msg_encode(&body, &own);
    ctrl_send(x->session->ctrl, MESSAGE_PROBE, &body);
}

static bool send_round(struct exchange *x, struct error *error)
{
    const int64_t count = is_on(x->request.wants_headers) ? FLOWS : 1;
    uint8_t payload[NONCE_SIZE + 1];

    put_number(payload, (uint64_t)x->nonce, NONCE_SIZE);
    payload[NONCE_SIZE] = x->ah_attr.grh.traffic_class;
    for (int64_t i = 0; i < count; i++) {
        const uint32_t flow = (uint32_t)(x->sent++ % FLOWS);

        if (!x->ahs[flow])
            x->ahs[flow] = ud_qps_create_ah(&x->ud, x->ah_attr, flow, error);
        if (!x->ahs[flow])
            return false;
        if (!ud_qps_send(&x->ud, flow, x->ahs[flow], (uint32_t)x->peer_qpn,
                         (struct bytes){.data = payload, .size = sizeof payload}, error))
            return false;
    }
    return true;
}

/* A rewritten DSCP on any one flow is what the user must hear of, and after that, changed ECN bits. */
static void receive_all(struct exchange *x)
{
    struct datagram datagram;

    while (ud_qps_receive(&x->ud, &datagram)) {
        struct bytes payload = {.data = datagram.payload, .size = datagram.size};

        if (payload.size != NONCE_SIZE + 1)
            continue;
        x->own.nonce = (int64_t)(bytes_take_number(&payload, NONCE_SIZE) & INT64_MAX);
        const int64_t sent_tos = (int64_t)bytes_take_number(&payload, 1);
        if (!x->received++ || (datagram.tos ^ sent_tos) > (x->own.tos ^ sent_tos))
            x->own.tos = datagram.tos;
        /* That of the shortest route. */
        x->own.hop_limit = max64(x->own.hop_limit, datagram.hop_limit);
    }
}

static void send_report(struct exchange *x)
{
    struct buffer body = {0};

    probe_report_encode(&body, &x->own);
    ctrl_send(x->session->ctrl, MESSAGE_PROBE_REPORT, &body);
    x->has_reported = true;
}

static bool take_report(struct exchange *x, struct error *error)
{
    struct ctrl *ctrl = x->session->ctrl;
    struct message message;

    waker_clear(ctrl_waker(ctrl));
    if (x->has_peer_report)
        return true;
    if (!ctrl_take(ctrl, &message))
        return ctrl_state(ctrl, error) == CTRL_OPEN;
    if (message.type == MESSAGE_PROBE_REPORT)
        x->has_peer_report = probe_report_decode(buffer_bytes(&message.body), &x->peer, error);
    else
        protocol_error(error, "a message came out of turn");
    buffer_free(&message.body);
    return x->has_peer_report;
}

/* Each end reports once, when its datagrams have come or its time is over, and sends until the other has. */
static bool run_exchange(struct exchange *x, struct error *error)
{
    const struct session *s = x->session;
    const int64_t start = now_ns(), within = min64(x->request.within, s->timeout);
    const int64_t expected = is_on(x->request.wants_headers) ? FLOWS : 1;
    int64_t report_at = sends(x, other_side(s->side)) ? start + within : start;

    for (int64_t rounds = 0;;) {
        receive_all(x);
        if (x->received)
            report_at = min64(report_at, now_ns() + (x->received < expected ? STRAGGLERS_WITHIN : 0));
        if (!x->has_reported && now_ns() >= report_at)
            send_report(x);
        if (!take_report(x, error))
            return false;
        if (x->has_reported && x->has_peer_report)
            return true;
        if (stop_requested() && !s->ignores_signals)
            return interrupted(error);
        if (now_ns() > start + within + 2 * s->timeout)
            return fail(error, "%s did not report on its probes", s->peer_name);
        if (sends(x, s->side) && !x->has_peer_report && rounds < FLOWS &&
            now_ns() >= start + rounds * within / FLOWS) {
            rounds++;
            if (!send_round(x, error))
                return false;
        }
        sleep_on(&(struct pollfd){.fd = ctrl_waker(s->ctrl), .events = POLLIN}, 1, now_ns() + POLL_PERIOD);
    }
}

static bool await_server_qpn(struct exchange *x, struct error *error)
{
    struct probe_msg answer;
    struct message message;

    if (!ctrl_await(x->session->ctrl, MESSAGE_PROBE, 10 * SECOND + x->session->timeout, &message, error))
        return false;
    const bool decoded = probe_msg_decode(buffer_bytes(&message.body), &answer, error);
    buffer_free(&message.body);
    x->peer_qpn = answer.qpn;
    return decoded;
}

static bool probe_as_client(struct exchange *x, struct error *error)
{
    struct session *s = x->session;

    if (!open_exchange(x, error))
        return false;
    send_own_qpn(x);
    if (!await_server_qpn(x, error) || !run_exchange(x, error)) {
        ctrl_break(s->ctrl, CTRL_BROKEN, error);
        return false;
    }
    if (x->received) {
        s->proved_pkey_index = pkey_index_of(s, x->request.pkey_index);
        return true;
    }
    fail_with(error, ERROR_NO_DATA,
              "nothing has come back from %s for %s: the path drops this test's packets; check the MTU, --sl "
              "and --tos along it" ARP_HINT,
              s->peer_name, show_time((double)x->request.within).text);
    session_explain_no_data(s, error);
    /* The server ends a connection whose address failed its proof. */
    if (s->needs_proof && s->proved_pkey_index == UNSET)
        ctrl_break(s->ctrl, CTRL_BROKEN, error);
    return false;
}

static struct exchange exchange_for(struct session *s, const struct point *p, bool wants_headers)
{
    return (struct exchange){.session = s,
                             .request = {.tos = p->tos,
                                         .sl = p->sl,
                                         .pkey_index = p->pkey_index,
                                         .hop_limit = p->hop_limit,
                                         .within = s->probe_timeout,
                                         .wants_headers = wants_headers}};
}

bool probe_prove_address(struct session *s, const struct point *point, struct error *error)
{
    struct exchange x = exchange_for(s, point, false);
    const bool ok = probe_as_client(&x, error);

    close_exchange(&x);
    return ok;
}

static struct arrived_header header_of(const struct probe_report *report, int64_t sent_hop_limit)
{
    if (report->tos == UNSET || report->hop_limit == UNSET)
        return (struct arrived_header){.dscp = UNSET, .ecn = UNSET, .routers = UNSET};
    return (struct arrived_header){.dscp = report->tos >> 2,
                                   .ecn = report->tos & 3,
                                   .routers = max64(sent_hop_limit - report->hop_limit, UNSET)};
}

bool probe_headers(struct session *s, const struct point *point, struct arrived_header headers[2],
                   struct error *error)
{
    struct exchange x = exchange_for(s, point, true);

    /* The same on both ends, so that each can count the routers. */
    x.request.hop_limit = or_default(point->hop_limit, s->ib_path.ah.grh.hop_limit);
    x.own = x.peer = (struct probe_report){.nonce = UNSET, .tos = UNSET, .hop_limit = UNSET};
    const bool ok = probe_as_client(&x, error);
    headers[SIDE_CLIENT] = header_of(&x.peer, x.request.hop_limit);
    headers[SIDE_SERVER] = header_of(&x.own, x.request.hop_limit);
    close_exchange(&x);
    return ok;
}

static bool probe_as_server(struct exchange *x, struct error *error)
{
    if (!open_exchange(x, error))
        return false;
    send_own_qpn(x);
    return run_exchange(x, error);
}

bool probe_serve(struct session *s, struct bytes request, struct error *error)
{
    struct exchange x = {.session = s};

    if (!probe_msg_decode(request, &x.request, error))
        return false;
    if (s->port.capabilities.link_layer == LINK_LAYER_IWARP)
        return protocol_error(error, "iWARP has no datagrams");
    x.peer_qpn = x.request.qpn;
    const bool exchanged = probe_as_server(&x, error);
    close_exchange(&x);
    if (exchanged && x.peer.nonce == x.nonce)
        s->proved_pkey_index = pkey_index_of(s, x.request.pkey_index);
    if (exchanged && s->needs_proof && s->proved_pkey_index == UNSET)
        fail_with(error, ERROR_NO_DATA,
                  "no probe reached the client at the address that it named: the path drops packets, or the "
                  "address is not the client's");
    else if (exchanged)
        return true;
    session_explain_no_data(s, error);
    return false;
}
