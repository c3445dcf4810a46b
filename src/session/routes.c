/* Both ends of a trace. */
#include "session/routes.h"

#include "util/traceroute.h"
#include "util/wait.h"

#include <string.h>

enum { ROCE_V2_PORT = 4791, PROBES_FOR_A_SUSPECT = 3, SILENT_TRACES_TRIED = 4 };

/* Far more than eight hops of the most probes take. */
#define TRACE_WITHIN (20 * SECOND)

static void trace_own_direction(const struct session *s, const struct point_result *point,
                                const struct trace_msg *asked, struct route_report *report)
{
    struct trace_request request = {
        .source = session_address_of(s, &s->port.gid),
        .destination = session_address_of(s, &s->ib_path.ah.grh.dgid),
        .netdev = s->port.netdev,
        .flow_label = flow_label_of(&point->point, 0),
        .tos = (uint8_t)or_default(point->point.tos, s->ib_path.ah.grh.traffic_class),
        .routers = asked->routers,
        .probes = min64(max64(asked->probes, 1), MAX_PROBES_PER_HOP),
    };
    struct route route;

    address_set_port(&request.source, (uint16_t)point->qps.udp_sport);
    address_set_port(&request.destination, ROCE_V2_PORT);
    traceroute(&request, &route);
    route_describe(&route, report);
}

static void send_trace_msg(const struct session *s, const struct trace_msg *message)
{
    struct buffer body = {0};

    trace_msg_encode(&body, message);
    ctrl_send(s->ctrl, MESSAGE_TRACE, &body);
}

bool routes_serve(struct session *s, const struct point_result *point, struct bytes request,
                  struct error *error)
{
    struct trace_msg message;

    if (!trace_msg_decode(request, &message, error))
        return false;
    if (point->qps.udp_sport == UNSET)
        message.route = ROUTE_UNKNOWN;
    else
        trace_own_direction(s, point, &message, &message.route);
    send_trace_msg(s, &message);
    return true;
}

static void learn_headers(struct session *s, struct route_memory *memory, const struct point *point)
{
    struct point probed = *point;
    struct error unused;

    if (memory->has_headers && memory->tos == point->tos)
        return;
    probed.tos = or_default(point->tos, s->ib_path.ah.grh.traffic_class);
    s->probe_timeout = s->timeout / 3;
    probe_headers(s, &probed, memory->headers, &unused);
    s->probe_timeout = s->timeout;
    memory->has_headers = true;
    memory->tos = point->tos;
}

static int64_t probes_for(const struct route_memory *memory, const struct point_result *result)
{
    const int64_t retransmits = add_known(result->sides[SIDE_CLIENT].counters.retransmits,
                                          result->sides[SIDE_SERVER].counters.retransmits);

    if (result->point.flow_label > memory->highest_label)
        return 1;
    return result->error.status == STATUS_OK && retransmits > 0 ? MAX_PROBES_PER_HOP : PROBES_FOR_A_SUSPECT;
}

/* The server's text is read and written again, so that a row holds only addresses and numbers. */
static void receive_reverse_route(struct session *s, struct route_report *report)
{
    struct trace_msg answer = {.route = ROUTE_UNKNOWN};
    struct route route = {0};
    struct message message;
    struct error error;
    bool ok = ctrl_await(s->ctrl, MESSAGE_TRACE, TRACE_WITHIN + s->timeout, &message, &error);

    if (ok) {
        ok = trace_msg_decode(buffer_bytes(&message.body), &answer, &error);
        buffer_free(&message.body);
    }
    if (!ok) {
        ctrl_break(s->ctrl, CTRL_BROKEN, &error);
        return;
    }
    route_add_report(&route, &answer.route);
    route_describe(&route, report);
}

static bool has_an_answer(const struct route_report *report)
{
    return report->hops[strspn(report->hops, "* ")];
}

void routes_learn(struct session *s, struct route_memory *memory, struct point_result *result)
{
    const int64_t probes = probes_for(memory, result);

    if (result->qps.udp_sport == UNSET || ctrl_state(s->ctrl, NULL) != CTRL_OPEN || stop_requested())
        return;
    memory->highest_label = max64(memory->highest_label, result->point.flow_label);
    learn_headers(s, memory, &result->point);
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        result->routes[side].arrived_dscp = memory->headers[side].dscp;
        result->routes[side].arrived_ecn = memory->headers[side].ecn;
    }
    const struct trace_msg forward = {.routers = memory->headers[SIDE_CLIENT].routers, .probes = probes};
    const struct trace_msg reverse = {.routers = memory->headers[SIDE_SERVER].routers, .probes = probes};

    /* Waiting for routers that never answer would take longer than the measurement. */
    if ((!forward.routers && !reverse.routers) ||
        (probes == 1 && memory->silent_traces >= SILENT_TRACES_TRIED))
        return;
    send_trace_msg(s, &reverse);
    trace_own_direction(s, result, &forward, &result->routes[SIDE_CLIENT]);
    receive_reverse_route(s, &result->routes[SIDE_SERVER]);
    if (has_an_answer(&result->routes[SIDE_CLIENT]) || has_an_answer(&result->routes[SIDE_SERVER]))
        memory->silent_traces = 0;
    else
        memory->silent_traces++;
}
