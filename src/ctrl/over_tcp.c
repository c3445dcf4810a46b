/* TCP sockets that do not block, and the control connection's bytes on one. */
#include "ctrl/over_tcp.h"

#include "util/clock.h"
#include "util/wait.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int close_and_fail(int fd, int cause)
{
    close_if_open(fd);
    errno = cause;
    return -1;
}

static void enable_option(int fd, int level, int option)
{
    const int on = 1;

    setsockopt(fd, level, option, &on, sizeof on);
}

static int new_socket(const union address *address)
{
    return socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int tcp_listen(const union address *address)
{
    const int fd = new_socket(address);

    if (fd < 0)
        return -1;
    enable_option(fd, SOL_SOCKET, SO_REUSEADDR);
    if (address->any.sa_family == AF_INET6)
        enable_option(fd, IPPROTO_IPV6, IPV6_V6ONLY);
    if (bind(fd, &address->any, address_size(address)))
        return close_and_fail(fd, errno);
    if (listen(fd, SOMAXCONN))
        return close_and_fail(fd, errno);
    return fd;
}

int tcp_connect(const union address *source, const union address *peer, int64_t deadline)
{
    const int fd = new_socket(peer);
    int cause = 0;
    socklen_t size = sizeof cause;

    if (fd < 0)
        return -1;
    if (source && bind(fd, &source->any, address_size(source)))
        return close_and_fail(fd, errno);
    if (connect(fd, &peer->any, address_size(peer)) && errno != EINPROGRESS)
        return close_and_fail(fd, errno);
    while (!sleep_on_one(fd, POLLOUT, deadline))
        if (stop_requested() || now_ns() >= deadline)
            return close_and_fail(fd, ETIMEDOUT);
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &size);
    if (cause)
        return close_and_fail(fd, cause);
    return fd;
}

union address tcp_local_address(int socket)
{
    union address address = address_wildcard(AF_INET, 0);
    socklen_t size = sizeof address;

    getsockname(socket, &address.any, &size);
    return address_from(&address.any);
}

static bool socket_failed(struct error *error)
{
    if (errno == ECONNRESET || errno == EPIPE)
        return ctrl_closed_by_peer(error);
    return fail(error, "%s", strerror(errno));
}

static bool exchange(struct ctrl_transport *transport, struct buffer *in, struct buffer *out,
                     struct error *error)
{
    const int fd = transport->fds[0].fd;
    uint8_t chunk[64 * 1024];
    const ssize_t got = recv(fd, chunk, sizeof chunk, 0);

    if (got > 0)
        buffer_add(in, chunk, (size_t)got);
    else if (got == 0)
        return ctrl_closed_by_peer(error);
    else if (errno != EAGAIN)
        return socket_failed(error);
    const ssize_t put = out->size ? send(fd, out->data, out->size, MSG_NOSIGNAL) : 0;
    if (put < 0 && errno != EAGAIN && got < 0)
        return socket_failed(error);
    buffer_drop(out, put > 0 ? (size_t)put : 0);
    transport->fds[0].events = (short)(out->size ? POLLIN | POLLOUT : POLLIN);
    return true;
}

static bool drained(const struct ctrl_transport *transport)
{
    (void)transport;
    return true;
}

static void close_transport(struct ctrl_transport *transport)
{
    close(transport->fds[0].fd);
    free(transport);
}

struct ctrl_transport *tcp_transport(int socket, struct error *error)
{
    struct ctrl_transport *transport = malloc(sizeof *transport);

    if (!transport) {
        close(socket);
        out_of_memory(error);
        return NULL;
    }
    enable_option(socket, IPPROTO_TCP, TCP_NODELAY);
    *transport = (struct ctrl_transport){
        .exchange = exchange,
        .drained = drained,
        .close = close_transport,
        .fds = {{.fd = socket, .events = POLLIN}, {.fd = -1}},
    };
    return transport;
}
