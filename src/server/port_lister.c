#include "server/port_lister.h"

#include "ctrl/port_list.h"
#include "server/state.h"
#include "util/clock.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* Listing the addresses takes a call to rdma_cm for each, which a flood of connections must not cause. */
#define LIST_LIFETIME SECOND

void port_lister_open(struct server *server)
{
    const uint16_t port = port_list_port(server->listener.port);
    struct error error;

    server->lister = (struct listener){.fds = {{.fd = -1}, {.fd = -1}}};
    if (server->options.embedded || listener_open(&server->lister, server->options.bind, port, true, &error))
        return;
    server->lister = (struct listener){.fds = {{.fd = -1}, {.fd = -1}}};
    log_event(
        &server->log,
        "TCP port %u is not free, so clients must name an RDMA address, and give --tcp if this server has it",
        port);
}

void port_lister_close(struct server *server)
{
    listener_close(&server->lister);
    buffer_free(&server->port_list);
}

static void renew_list(struct server *server)
{
    const struct server_options *options = &server->options;
    struct port_list *list = calloc(1, sizeof *list);
    struct rdma_address *addresses = NULL;

    buffer_free(&server->port_list);
    if (!list)
        return;
    list->port = server->listener.port;
    list->tcp = options->tcp;
    list->is_bound = *options->bind != '\0';
    gethostname(list->host, sizeof list->host - 1);
    const size_t count = list->is_bound ? 0 : addresses_list(&addresses);
    for (size_t i = 0; i < count && list->count < MAX_LISTED_ADDRESSES; i++)
        if (port_name_matches(&addresses[i].port, options->place.device))
            list->addresses[list->count++] = addresses[i];
    port_list_encode(&server->port_list, list);
    server->port_list_expires = now_ns() + LIST_LIFETIME;
    free(addresses);
    free(list);
}

void port_lister_answer(struct server *server)
{
    struct conn_request request;
    struct error error;

    if (!listener_next(&server->lister, &request, &error))
        return;
    /* No fault is logged, since the client may well be allowed by its RDMA address. */
    if (!server_allows(server, &request.peer, &error)) {
        conn_request_reject(&request, error.text);
        return;
    }
    if (now_ns() >= server->port_list_expires || server->port_list.failed)
        renew_list(server);
    /* Room for the whole list, so that the kernel sends it after the close and nothing waits for the client.
     */
    const int room = (int)server->port_list.size + 4096;
    setsockopt(request.socket, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    send(request.socket, server->port_list.data, server->port_list.size, MSG_NOSIGNAL);
    close(request.socket);
}
