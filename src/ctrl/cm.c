/* Waits for rdma_cm's events, and turns its errors into their causes. */
#include "ctrl/cm.h"

#include "util/clock.h"
#include "util/wait.h"
#include "verbs/access.h"
#include "verbs/addresses.h"

#include <errno.h>
#include <string.h>

struct rdma_event_channel *cm_channel_open(struct error *error)
{
    struct rdma_event_channel *channel = rdma_create_event_channel();
    const int cause = errno;

    if (channel)
        set_nonblocking(channel->fd);
    else if (any_device(error))
        explain_no_rdma_cm(cause, error);
    return channel;
}

bool cm_id_open(struct rdma_event_channel *channel, struct rdma_cm_id **id, struct error *error)
{
    if (rdma_create_id(channel, id, NULL, RDMA_PS_TCP))
        return fail(error, "cannot create an rdma_cm id: %s", strerror(errno));
    return true;
}

bool cm_open_alone(struct rdma_cm_id **id, struct error *error)
{
    struct rdma_event_channel *channel = cm_channel_open(error);

    if (!channel)
        return false;
    if (!cm_id_open(channel, id, error)) {
        rdma_destroy_event_channel(channel);
        return false;
    }
    return true;
}

void cm_close_alone(struct rdma_cm_id *id)
{
    struct rdma_event_channel *channel = id->channel;

    rdma_destroy_id(id);
    rdma_destroy_event_channel(channel);
}

bool cm_next_event(struct rdma_event_channel *channel, int64_t deadline, struct cm_event *event)
{
    struct rdma_cm_event *raw;

    while (rdma_get_cm_event(channel, &raw)) {
        if (stop_requested() || now_ns() >= deadline)
            return false;
        sleep_on_one(channel->fd, POLLIN, deadline);
    }
    *event = (struct cm_event){
        .type = raw->event,
        .status = raw->status,
        .id = raw->id,
        .param = raw->param.conn,
        .ud = raw->param.ud,
    };
    if (!event->param.private_data)
        event->param.private_data_len = 0;
    else
        memcpy(event->data, event->param.private_data, event->param.private_data_len);
    rdma_ack_cm_event(raw);
    return true;
}

struct bytes cm_private_data(const struct cm_event *event)
{
    return (struct bytes){event->data, event->param.private_data_len, false};
}

/* Returns 0, or an errno value that says why the expected event did not come. */
static int await_event(struct rdma_cm_id *id, enum rdma_cm_event_type expected, int64_t deadline)
{
    struct cm_event event;

    /* UNREACHABLE answers no resolution: it only tells that a neighbour entry has changed. */
    do {
        if (!cm_next_event(id->channel, deadline, &event))
            return ETIMEDOUT;
    } while (event.type == RDMA_CM_EVENT_UNREACHABLE);
    if (event.type == expected)
        return 0;
    return event.status < 0 ? -event.status : ECONNABORTED;
}

/* Returns 0 or an errno value. */
static int resolve_address_and_route(struct rdma_cm_id *id, union address peer, int64_t deadline)
{
    const int ms = (int)max64((deadline - now_ns()) / MILLISECOND, 1);

    if (rdma_resolve_addr(id, NULL, &peer.any, ms))
        return errno;
    const int cause = await_event(id, RDMA_CM_EVENT_ADDR_RESOLVED, deadline);
    if (cause)
        return cause;
    if (rdma_resolve_route(id, ms))
        return errno;
    return await_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED, deadline);
}

static bool bind_to_device(struct rdma_cm_id *id, union address address)
{
    if (rdma_bind_addr(id, &address.any))
        return false;
    return id->verbs != NULL;
}

static bool not_on_a_device(const char *what, const union address *address, struct error *error)
{
    return fail_with(error, ERROR_NOT_RDMA, "%s %s is not on an RDMA device; %s", what,
                     address_host(address).text, address_advice().text);
}

bool cm_resolve(struct rdma_cm_id *id, const union address *source, const union address *peer,
                int64_t deadline, struct error *error)
{
    if (source && !bind_to_device(id, *source))
        return not_on_a_device("the source address", source, error);
    const int cause = resolve_address_and_route(id, *peer, deadline);
    if (cause == ENODEV || cause == EADDRNOTAVAIL)
        return not_on_a_device("the route to", peer, error);
    if (cause)
        return fail(error, "cannot reach %s over RDMA: %s; check the address, and that ping reaches it; %s",
                    address_host(peer).text, strerror(cause), address_advice().text);
    return true;
}

/* rdma_cm gives EADDRNOTAVAIL both for a port that is in use and for an address that it cannot use. */
static bool has_a_free_port(struct rdma_event_channel *channel, union address address)
{
    struct rdma_cm_id *id;

    address_set_port(&address, 0);
    if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP))
        return false;
    const bool bound = !rdma_bind_addr(id, &address.any);
    rdma_destroy_id(id);
    return bound;
}

bool cm_listen(struct rdma_cm_id *id, const union address *address, struct error *error)
{
    const union address wildcard = address_wildcard(address->any.sa_family, address_port(address));
    union address copy = *address;
    int only = 1;

    if (address->any.sa_family == AF_INET6)
        rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &only, sizeof only);
    int cause = rdma_bind_addr(id, &copy.any) ? errno : 0;
    if (cause == EADDRNOTAVAIL && has_a_free_port(id->channel, *address))
        cause = EADDRINUSE;
    if (!cause && !id->verbs && memcmp(address, &wildcard, address_size(address)) != 0)
        cause = ENODEV;
    if (!cause && rdma_listen(id, 1024))
        cause = errno;
    if (cause == ENODEV || cause == EADDRNOTAVAIL)
        return not_on_a_device("the address", address, error);
    if (cause)
        return fail(error, "cannot listen on %s: %s%s", address_show(address).text, strerror(cause),
                    cause == EADDRINUSE ? "; stop the other server or give another --port" : "");
    return true;
}

static enum attempt check_connect_event(const struct cm_event *event, const char *peer, struct error *error)
{
    char reason[LONGEST_REASON + 1];
    struct hello hello;

    if (event->type == RDMA_CM_EVENT_ESTABLISHED || event->type == RDMA_CM_EVENT_CONNECT_RESPONSE) {
        if (hello_decode(cm_private_data(event), &hello, error))
            return ATTEMPT_DONE;
        error_prefix(error, "%s answered, but ", peer);
        return ATTEMPT_FAILED;
    }
    if (rejection_decode(cm_private_data(event), reason)) {
        fail_with(error, ERROR_REJECTED, "the server at %s refused: %s", peer, reason);
        return ATTEMPT_FAILED;
    }
    if (event->type == RDMA_CM_EVENT_REJECTED || event->status == -ECONNREFUSED)
        fail(error, "no rdmabench server listens at %s; start 'rdmabench server' there", peer);
    else
        fail(error,
             "no answer from %s over RDMA; check that its device is up and that no firewall blocks the path",
             peer);
    return ATTEMPT_RETRY;
}

/* On RoCE, UNREACHABLE also tells of a changed neighbour entry. A request that is really lost meets the
 * deadline. */
static void await_connect_event(const struct rdma_cm_id *id, int64_t deadline, struct cm_event *event)
{
    const bool is_iwarp = id->verbs->device->transport_type == IBV_TRANSPORT_IWARP;

    while (cm_next_event(id->channel, deadline, event) && event->type == RDMA_CM_EVENT_UNREACHABLE &&
           !is_iwarp)
        continue;
}

enum attempt cm_connect(struct rdma_cm_id *id, struct rdma_conn_param param, const struct hello *hello,
                        int64_t deadline, struct error *error)
{
    const union address peer = address_from(rdma_get_peer_addr(id));
    struct cm_event event = {.type = RDMA_CM_EVENT_UNREACHABLE};
    uint8_t data[HELLO_SIZE];

    hello_encode(data, hello);
    param.private_data = data;
    param.private_data_len = sizeof data;
    if (rdma_connect(id, &param))
        event.status = -errno;
    else
        await_connect_event(id, deadline, &event);
    return check_connect_event(&event, address_show(&peer).text, error);
}

bool cm_accept(struct rdma_cm_id *id, struct rdma_conn_param param, struct error *error)
{
    uint8_t data[HELLO_SIZE];

    hello_encode(data, &(struct hello){.kind = HELLO_CONTROL});
    param.private_data = data;
    param.private_data_len = sizeof data;
    if (rdma_accept(id, &param))
        return fail(error, "cannot accept a connection: %s", strerror(errno));
    return true;
}

void cm_reject(struct rdma_cm_id *id, const char *reason)
{
    uint8_t data[REJECTION_SIZE];

    rdma_reject(id, data, rejection_encode(data, reason));
}

bool cm_sl_for_tos(const union address *source, const union address *peer, uint8_t tos, int64_t deadline,
                   uint8_t *sl, struct error *error)
{
    struct rdma_cm_id *id;

    if (!cm_open_alone(&id, error))
        return false;
    bool ok = !rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof tos);
    if (!ok)
        fail(error, "the kernel refuses it: %s", strerror(errno));
    else
        ok = cm_resolve(id, source, peer, deadline, error);
    if (ok && id->route.num_paths > 0)
        *sl = id->route.path_rec->sl;
    cm_close_alone(id);
    return ok;
}
