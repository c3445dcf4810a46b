/* Listens on rdma_cm ids or TCP sockets, and turns a request into a control connection. */
#include "ctrl/listen.h"

#include "ctrl/cm.h"
#include "ctrl/hello.h"
#include "ctrl/over_qp.h"
#include "ctrl/over_tcp.h"
#include "util/clock.h"
#include "util/wait.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool listen_on(struct listener *l, size_t index, const union address *address, struct error *error)
{
    if (l->channel) {
        if (!cm_id_open(l->channel, &l->ids[index], error))
            return false;
        if (!cm_listen(l->ids[index], address, error))
            return false;
        l->port = ntohs(rdma_get_src_port(l->ids[index]));
        return true;
    }
    l->fds[index].fd = tcp_listen(address);
    if (l->fds[index].fd < 0)
        return fail(error, "cannot listen on %s over TCP: %s%s", address_show(address).text, strerror(errno),
                    errno == EADDRINUSE ? "; stop the other server or give another --port" : "");
    const union address bound = tcp_local_address(l->fds[index].fd);
    l->port = address_port(&bound);
    return true;
}

static bool listen_everywhere(struct listener *l, uint16_t port, struct error *error)
{
    const union address v4 = address_wildcard(AF_INET, port);
    struct error no_ipv6;

    if (!listen_on(l, 0, &v4, error))
        return false;
    const union address v6 = address_wildcard(AF_INET6, l->port);
    listen_on(l, 1, &v6, &no_ipv6); /* many clusters turn IPv6 off */
    return true;
}

static bool listen_on_host(struct listener *l, const char *host, uint16_t port, struct error *error)
{
    struct address_list named;

    if (!*host)
        return listen_everywhere(l, port, error);
    if (!address_lookup(host, port, &named, error))
        return false;
    return listen_on(l, 0, named.addresses, error);
}

bool listener_open(struct listener *l, const char *host, uint16_t port, bool tcp, struct error *error)
{
    *l = (struct listener){.fds = {{.fd = -1, .events = POLLIN}, {.fd = -1, .events = POLLIN}}};
    if (!tcp) {
        l->channel = cm_channel_open(error);
        if (!l->channel)
            return false;
        l->fds[0].fd = l->channel->fd;
    }
    if (!listen_on_host(l, host, port, error)) {
        listener_close(l);
        return false;
    }
    return true;
}

void listener_close(struct listener *l)
{
    for (size_t i = 0; i < LISTENER_FAMILIES; i++)
        if (l->ids[i])
            rdma_destroy_id(l->ids[i]);
        else if (!l->channel)
            close_if_open(l->fds[i].fd);
    if (l->channel)
        rdma_destroy_event_channel(l->channel);
}

static bool next_over_cm(struct listener *l, struct conn_request *request, struct error *error)
{
    struct cm_event event;
    struct hello hello;

    do {
        if (!cm_next_event(l->channel, 0, &event))
            return false;
        if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL)
            return fail(error, "the device that it listened on was removed");
    } while (event.type != RDMA_CM_EVENT_CONNECT_REQUEST);
    *request =
        (struct conn_request){.id = event.id,
                              .socket = -1,
                              .peer = address_from(rdma_get_peer_addr(event.id)),
                              .is_over_tcp = event.id->verbs->device->transport_type == IBV_TRANSPORT_IWARP};
    if (!hello_decode(cm_private_data(&event), &hello, &request->reject_reason))
        return true;
    request->is_probe = hello.kind == HELLO_PROBE;
    if (hello.kind != HELLO_CONTROL)
        fail(&request->reject_reason,
             request->is_probe ? PROBE_REASON : "this port does not accept data QPs");
    return true;
}

static bool next_over_tcp(const struct listener *l, struct conn_request *request)
{
    for (size_t i = 0; i < LISTENER_FAMILIES && l->fds[i].fd >= 0; i++) {
        union address peer = address_wildcard(AF_INET, 0);
        socklen_t size = sizeof peer;
        const int socket = accept4(l->fds[i].fd, &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (socket >= 0) {
            *request =
                (struct conn_request){.socket = socket, .peer = address_from(&peer.any), .is_over_tcp = true};
            return true;
        }
        if (errno == EMFILE || errno == ENFILE) /* the socket stays readable: do not spin on it */
            sleep_on_one(-1, 0, now_ns() + 100 * MILLISECOND);
    }
    return false;
}

bool listener_next(struct listener *l, struct conn_request *request, struct error *error)
{
    return l->channel ? next_over_cm(l, request, error) : next_over_tcp(l, request);
}

void conn_request_reject(struct conn_request *request, const char *reason)
{
    struct buffer out = {0};

    if (request->id) {
        cm_reject(request->id, reason);
        if (request->id->context)
            cm_close_alone(request->id);
        else
            rdma_destroy_id(request->id);
        return;
    }
    frame_put_text(&out, MESSAGE_REFUSAL, reason);
    send(request->socket, out.data, out.size, MSG_NOSIGNAL);
    buffer_free(&out);
    close(request->socket);
}

bool conn_request_detach(struct conn_request *request, struct error *error)
{
    if (!request->id)
        return true;
    struct rdma_event_channel *channel = cm_channel_open(error);
    if (channel && !rdma_migrate_id(request->id, channel)) {
        request->id->context = channel; /* marks that it has its own */
        return true;
    }
    if (channel) {
        fail(error, "cannot move a connection to its own event channel: %s", strerror(errno));
        rdma_destroy_event_channel(channel);
    }
    conn_request_reject(request, error->text);
    return false;
}

bool conn_request_accept(struct conn_request *request, int64_t timeout, struct connection *connection,
                         struct error *error)
{
    *connection = (struct connection){.id = request->id, .peer = request->peer};
    if (!request->id) {
        connection->local = tcp_local_address(request->socket);
        connection->transport = tcp_transport(request->socket, error);
        return connection->transport != NULL;
    }
    connection->local = address_from(rdma_get_local_addr(request->id));
    connection->transport = control_qp_open(request->id, SIDE_SERVER, timeout, error);
    if (!connection->transport) {
        conn_request_reject(request, error->text);
        return false;
    }
    /* No wait for ESTABLISHED: the QP is ready now, and the client's first message proves the connection. */
    if (!cm_accept(request->id, control_qp_param(), error)) {
        connection->transport->close(connection->transport);
        return false;
    }
    control_qp_connected(connection->transport);
    return true;
}
