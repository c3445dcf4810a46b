/* Tries each of a server's addresses, through the device that was named, until one connects. */
#include "ctrl/connect.h"

#include "ctrl/cm.h"
#include "ctrl/over_qp.h"
#include "ctrl/over_tcp.h"
#include "util/clock.h"
#include "util/route.h"
#include "util/wait.h"
#include "verbs/addresses.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define RETRY_PAUSE (50 * MILLISECOND)

/* One attempt to connect to one address. The source may be NULL. */
struct connect_args {
    const struct destination *to;
    enum hello_kind kind;
    const union address *source, *peer;
    int64_t deadline;
};

static enum attempt try_tcp(const struct connect_args *args, struct connection *connection,
                            struct error *error)
{
    const int socket = tcp_connect(args->source, args->peer, args->deadline);
    const int cause = errno;

    if (socket >= 0) {
        *connection = (struct connection){.local = tcp_local_address(socket), .peer = *args->peer};
        connection->transport = tcp_transport(socket, error);
        return connection->transport ? ATTEMPT_DONE : ATTEMPT_FAILED;
    }
    if (cause == ECONNREFUSED)
        fail(error, "no server listens at %s over TCP; start it there first", address_show(args->peer).text);
    else
        fail(error, "cannot reach %s over TCP: %s; check the address and any firewall",
             address_show(args->peer).text, strerror(cause));
    return cause == ECONNREFUSED || cause == ETIMEDOUT ? ATTEMPT_RETRY : ATTEMPT_FAILED;
}

static enum attempt connect_resolved(const struct connect_args *args, struct rdma_cm_id *id,
                                     struct connection *connection, struct error *error)
{
    struct ctrl_transport *transport = control_qp_open(id, SIDE_CLIENT, args->to->timeout, error);

    if (!transport) {
        cm_close_alone(id);
        return ATTEMPT_FAILED;
    }
    const enum attempt result =
        cm_connect(id, control_qp_param(), &(struct hello){.kind = args->kind}, args->deadline, error);
    if (result != ATTEMPT_DONE) {
        transport->close(transport);
        return result;
    }
    control_qp_connected(transport);
    *connection = (struct connection){
        .transport = transport,
        .id = id,
        .local = address_from(rdma_get_local_addr(id)),
        .peer = *args->peer,
    };
    return ATTEMPT_DONE;
}

static struct rdma_cm_id *resolve(const struct connect_args *args, const union address *source,
                                  struct error *error)
{
    struct rdma_cm_id *id;

    if (!cm_open_alone(&id, error))
        return NULL;
    if (cm_resolve(id, source, args->peer, args->deadline, error))
        return id;
    cm_close_alone(id);
    return NULL;
}

bool closest_rdma_address(const char *device, const union address *peer, struct rdma_address *own)
{
    struct rdma_address *list;
    const size_t count = addresses_list(&list);
    int best = UNREACHABLE;

    for (size_t i = 0; i < count; i++) {
        const int closeness = route_closeness(&list[i].subnet, list[i].netdev, peer);

        if (closeness > best && port_name_matches(&list[i].port, device)) {
            best = closeness;
            *own = list[i];
        }
    }
    free(list);
    return best != UNREACHABLE;
}

/* Several devices may have a way to the peer, so --device may name another than the routing table's choice.
 */
static enum attempt try_other_device(const struct connect_args *args, const char *routed,
                                     struct connection *connection, struct error *error)
{
    struct rdma_address own;

    if (args->source || !closest_rdma_address(args->to->device, args->peer, &own)) {
        fail(error,
             "--device names %s, but %s is reached through %s; name that device, or give an address on %s's "
             "network",
             args->to->device, address_host(args->peer).text, routed, args->to->device);
        return ATTEMPT_FAILED;
    }
    struct rdma_cm_id *id = resolve(args, &own.subnet.address, error);
    const enum attempt unresolved = now_ns() >= args->deadline ? ATTEMPT_RETRY : ATTEMPT_FAILED;
    const enum attempt result = id ? connect_resolved(args, id, connection, error) : unresolved;
    if (result != ATTEMPT_DONE)
        error_prefix(error, "through --device %s, not %s as routed: ", args->to->device, routed);
    return result;
}

static enum attempt try_cm(const struct connect_args *args, struct connection *connection,
                           struct error *error)
{
    struct rdma_cm_id *id = resolve(args, args->source, error);

    if (!id)
        return now_ns() >= args->deadline ? ATTEMPT_RETRY : ATTEMPT_FAILED;
    const struct port_name routed = port_name_of(id->verbs, id->port_num);
    if (port_name_matches(&routed, args->to->device))
        return connect_resolved(args, id, connection, error);
    cm_close_alone(id);
    return try_other_device(args, port_name_show(&routed).text, connection, error);
}

static enum attempt try_each_address(struct connect_args args, const struct address_list *peers,
                                     struct connection *connection, struct error *error)
{
    enum attempt best = ATTEMPT_FAILED;
    const int64_t end = args.deadline;

    for (size_t i = 0; i < peers->count; i++) {
        struct error latest;

        /* rdma_cm waits over four seconds before it resends a lost request; a fresh attempt is sooner. */
        args.deadline = min64(end, now_ns() + max64(args.to->timeout / 3, SECOND));
        args.peer = &peers->addresses[i];
        const enum attempt result =
            args.to->tcp ? try_tcp(&args, connection, &latest) : try_cm(&args, connection, &latest);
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

    if (!address_lookup(to->host, to->port, &peers, error))
        return false;
    if (*to->source && !address_lookup(to->source, 0, &sources, error))
        return false;
    if (*to->device && !device_exists(to->device, error))
        return false;
    const struct connect_args args = {
        .to = to,
        .kind = kind,
        .source = *to->source ? sources.addresses : NULL,
        .deadline = now_ns() + to->retry_for,
    };
    for (;;) {
        const enum attempt result = try_each_address(args, &peers, connection, &failure);

        if (result == ATTEMPT_DONE)
            return true;
        if (stop_requested())
            return interrupted(error);
        if (result == ATTEMPT_RETRY)
            failure.code = ERROR_NOT_YET;
        /* An attempt with no time left would report a timeout in place of the real cause. */
        if (result == ATTEMPT_FAILED || to->tries_once || now_ns() + 4 * RETRY_PAUSE >= args.deadline) {
            *error = failure;
            return false;
        }
        sleep_on_one(-1, 0, now_ns() + RETRY_PAUSE);
    }
}
