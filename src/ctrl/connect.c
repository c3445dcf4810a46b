#include "ctrl/connect.h"

#include "ctrl/cm.h"
#include "ctrl/over_qp.h"
#include "ctrl/over_tcp.h"
#include "util/clock.h"
#include "util/wait.h"
#include "verbs/addresses.h"

#include <errno.h>
#include <string.h>

#define RETRY_PAUSE (50 * MILLISECOND)

struct call {
    const struct destination *to;
    enum hello_kind kind;
    const union address *source, *peer;
    int64_t deadline;
};

static enum attempt try_tcp(const struct call *call, struct connection *connection, struct error *error)
{
    const int socket = tcp_connect(call->source, call->peer, call->deadline);
    const int cause = errno;

    if (socket >= 0) {
        *connection = (struct connection){.local = tcp_local_address(socket), .peer = *call->peer};
        return (connection->transport = tcp_transport(socket, error)) ? ATTEMPT_DONE : ATTEMPT_HOPELESS;
    }
    if (cause == ECONNREFUSED)
        fail(error,
             "no server listens at %s over TCP; start it there first (with --tcp or -R on both ends or "
             "neither)",
             address_show(call->peer).text);
    else
        fail(error, "cannot reach %s over TCP: %s; check the address and any firewall",
             address_show(call->peer).text, strerror(cause));
    return cause == ECONNREFUSED || cause == ETIMEDOUT ? ATTEMPT_AGAIN : ATTEMPT_HOPELESS;
}

static enum attempt connect_resolved(const struct call *call, struct rdma_cm_id *id,
                                     struct connection *connection, struct error *error)
{
    struct ctrl_transport *transport = control_qp_open(id, SIDE_CLIENT, call->to->timeout, error);

    if (!transport) {
        cm_close_alone(id);
        return ATTEMPT_HOPELESS;
    }
    const enum attempt result =
        cm_connect(id, control_qp_param(), &(struct hello){call->kind, 0, 0}, call->deadline, error);
    if (result != ATTEMPT_DONE) {
        transport->close(transport);
        return result;
    }
    control_qp_connected(transport);
    *connection = (struct connection){transport, id, address_from(rdma_get_local_addr(id)), *call->peer};
    return ATTEMPT_DONE;
}

static struct rdma_cm_id *resolve(const struct call *call, const union address *source, struct error *error)
{
    struct rdma_cm_id *id;

    if (!cm_open_alone(&id, error))
        return NULL;
    if (cm_resolve(id, source, call->peer, call->deadline, error))
        return id;
    cm_close_alone(id);
    return NULL;
}

/* Several devices may share a subnet, so the routing table's choice is not the last word. */
static enum attempt try_other_device(const struct call *call, const char *routed,
                                     struct connection *connection, struct error *error)
{
    struct subnet own;

    if (call->source || !address_on_device(call->to->device, call->peer, &own) ||
        !subnet_holds(&own, call->peer)) {
        fail(error,
             "--device names %s, but %s is reached through %s; name that device, or give an address on %s's "
             "network",
             call->to->device, address_host(call->peer).text, routed, call->to->device);
        return ATTEMPT_HOPELESS;
    }
    struct rdma_cm_id *id = resolve(call, &own.address, error);
    const enum attempt result = id ? connect_resolved(call, id, connection, error) : ATTEMPT_HOPELESS;
    if (result != ATTEMPT_DONE)
        error_prefix(error, "through --device %s, not %s as routed: ", call->to->device, routed);
    return result;
}

static enum attempt try_cm(const struct call *call, struct connection *connection, struct error *error)
{
    struct rdma_cm_id *id = resolve(call, call->source, error);

    if (!id)
        return now_ns() >= call->deadline ? ATTEMPT_AGAIN : ATTEMPT_HOPELESS;
    const struct port_name routed = port_name_of(id->verbs, id->port_num);
    if (port_name_matches(&routed, call->to->device))
        return connect_resolved(call, id, connection, error);
    cm_close_alone(id);
    return try_other_device(call, port_name_show(&routed).text, connection, error);
}

static enum attempt try_each(struct call call, const struct address_list *peers,
                             struct connection *connection, struct error *error)
{
    enum attempt best = ATTEMPT_HOPELESS;
    const int64_t end = call.deadline;

    for (size_t i = 0; i < peers->count; i++) {
        struct error latest;

        /* rdma_cm waits over four seconds before it resends a lost request; a fresh attempt is sooner. */
        call.deadline = min64(end, now_ns() + max64(call.to->timeout / 3, SECOND));
        call.peer = &peers->addresses[i];
        const enum attempt result = (call.to->tcp ? try_tcp : try_cm)(&call, connection, &latest);
        if (result == ATTEMPT_DONE)
            return result;
        if (i == 0 || result < best) {
            best = result;
            *error = latest;
        }
    }
    return best;
}

bool ctrl_connect(const struct destination *to, enum hello_kind kind, struct connection *connection,
                  struct error *error)
{
    struct address_list peers, sources;
    struct error failure;

    if (!address_lookup(to->host, to->port, &peers, error) ||
        (*to->source && !address_lookup(to->source, 0, &sources, error)) ||
        (*to->device && !device_exists(to->device, error)))
        return false;
    const struct call call = {to, kind, *to->source ? sources.addresses : NULL, NULL,
                              now_ns() + to->retry_for};
    for (;;) {
        const enum attempt result = try_each(call, &peers, connection, &failure);

        if (result == ATTEMPT_DONE)
            return true;
        if (stop_requested())
            return interrupted(error);
        /* An attempt with no time left would report a timeout in place of the real cause. */
        if (result == ATTEMPT_HOPELESS || now_ns() + 4 * RETRY_PAUSE >= call.deadline) {
            *error = failure;
            return false;
        }
        sleep_on_one(-1, 0, now_ns() + RETRY_PAUSE);
    }
}
