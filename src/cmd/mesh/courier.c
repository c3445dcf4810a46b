#include "cmd/mesh/courier.h"

#include "ctrl/over_tcp.h"
#include "util/clock.h"
#include "util/entropy.h"
#include "util/wait.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LENGTH_SIZE = 4, TOKEN_SIZE = 8, RANK_SIZE = 4, MAX_PARCEL = 64 << 20, MAX_HANDSHAKES = 256 };

#define LOOPBACK "127.0.0.1"

/* After a request to stop, the rows that are on their way get this long. */
#define GRACE (300 * MILLISECOND)

static bool await_socket(int socket, short events, int64_t deadline)
{
    static int64_t grace_ends = NEVER;

    if (stop_requested())
        grace_ends = min64(grace_ends, now_ns() + GRACE);
    deadline = min64(deadline, grace_ends);
    if (now_ns() >= deadline) {
        errno = ETIMEDOUT;
        return false;
    }
    struct pollfd fds[] = {{socket, events, 0}, {grace_ends == NEVER ? stop_fd() : -1, POLLIN, 0}};
    sleep_on(fds, COUNT_OF(fds), deadline);
    return true;
}

static bool read_all(int socket, uint8_t *to, size_t size, int64_t deadline)
{
    while (size) {
        const ssize_t count = recv(socket, to, size, MSG_DONTWAIT);

        if (!count)
            errno = ECONNRESET;
        if (count <= 0 && (errno != EAGAIN || !await_socket(socket, POLLIN, deadline)))
            return false;
        to += max64(count, 0);
        size -= (size_t)max64(count, 0);
    }
    return true;
}

static bool write_all(int socket, const uint8_t *from, size_t size, int64_t deadline)
{
    while (size) {
        const ssize_t count = send(socket, from, size, MSG_DONTWAIT | MSG_NOSIGNAL);

        if (count < 0 && (errno != EAGAIN || !await_socket(socket, POLLOUT, deadline)))
            return false;
        from += max64(count, 0);
        size -= (size_t)max64(count, 0);
    }
    return true;
}

static bool make_room(struct courier *courier, uint32_t count, struct error *error)
{
    if (!(courier->sockets = calloc(count, sizeof *courier->sockets)))
        return out_of_memory(error);
    while (courier->count < count)
        courier->sockets[courier->count++] = -1;
    return true;
}

void courier_close(struct courier *courier)
{
    close_if_open(courier->listener);
    for (uint32_t i = 0; i < courier->count; i++)
        close_if_open(courier->sockets[i]);
    free(courier->sockets);
    *courier = (struct courier)COURIER_CLOSED;
}

static bool is_reachable(const struct ifaddrs *entry, bool takes_v6)
{
    if (!entry->ifa_addr || (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING)
        return false;
    if (entry->ifa_addr->sa_family != AF_INET6)
        return entry->ifa_addr->sa_family == AF_INET;
    const union address address = address_from(entry->ifa_addr);
    return takes_v6 && !IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr);
}

/* Ranks in containers may have other host names and still share the loopback. */
static void list_addresses(char *text, size_t size, bool takes_v6, const char *tested)
{
    struct ifaddrs *all;

    if (getifaddrs(&all))
        all = NULL;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        if (!is_reachable(entry, takes_v6) || strlen(text) + 3 * (size_t)NAME_SIZE > size)
            continue;
        const union address address = address_from(entry->ifa_addr);
        if (strcmp(address_host(&address).text, tested) != 0)
            text_append(text, size, "%s,", address_host(&address).text);
    }
    freeifaddrs(all);
    text_append(text, size, "%s%s" LOOPBACK, tested, *tested ? "," : "");
}

/* An IPv6 socket takes both families. */
static int listen_on(const union address *address)
{
    const int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return fd;
    if (address->any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (!bind(fd, &address->any, address_size(address)) && !listen(fd, UINT16_MAX))
        return fd;
    close(fd);
    return -1;
}

bool courier_listen(struct courier *courier, uint32_t ranks, bool one_host, const char *tested,
                    struct directions *directions, struct error *error)
{
    const union address v6 = address_wildcard(AF_INET6, 0);
    union address v4 = address_wildcard(AF_INET, 0);

    if (one_host)
        v4.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    const bool takes_v6 = !one_host && (courier->listener = listen_on(&v6)) >= 0;
    if (!takes_v6 && (courier->listener = listen_on(&v4)) < 0)
        return fail(error, "cannot listen on TCP for the ranks' rows: %s", strerror(errno));
    const union address bound = tcp_local_address(courier->listener);
    *directions = (struct directions){"", address_port(&bound), (int64_t)(random_bits() >> 1)};
    if (one_host)
        text_copy(directions->addresses, sizeof directions->addresses, LOOPBACK);
    else
        list_addresses(directions->addresses, sizeof directions->addresses, takes_v6, tested);
    return make_room(courier, ranks, error);
}

/* A greeting is so short that it comes whole. A stranger's socket is closed. */
static bool receive_caps(const struct courier *courier, int socket, int64_t token)
{
    uint8_t caps[TOKEN_SIZE + RANK_SIZE];
    struct bytes in = {caps, (size_t)max64(recv(socket, caps, sizeof caps, MSG_DONTWAIT), 0), false};
    const bool is_ours = bytes_take_number(&in, TOKEN_SIZE) == (uint64_t)token;
    const uint64_t rank = bytes_take_number(&in, RANK_SIZE);
    const bool welcome = is_ours && rank && rank < courier->count && courier->sockets[rank] < 0 &&
                         write_all(socket, caps + TOKEN_SIZE, RANK_SIZE, 0);

    if (welcome)
        courier->sockets[rank] = socket;
    else
        close(socket);
    return welcome;
}

uint32_t courier_admit(struct courier *courier, int64_t token, int64_t deadline)
{
    struct pollfd fds[2 + MAX_HANDSHAKES] = {{courier->listener, POLLIN, 0}, {stop_fd(), POLLIN, 0}};
    uint32_t missing = 1;
    size_t count = 2;

    while (missing < courier->count && now_ns() < deadline && !stop_requested()) {
        fds[0].events = count < COUNT_OF(fds) ? POLLIN : 0;
        sleep_on(fds, count, deadline);
        for (size_t i = count; i-- > 2;)
            if (fds[i].revents) {
                receive_caps(courier, fds[i].fd, token);
                fds[i] = fds[--count];
            }
        const int socket = count < COUNT_OF(fds) ? accept4(courier->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
        if (socket >= 0)
            fds[count++] = (struct pollfd){socket, POLLIN, 0};
        else if (count < COUNT_OF(fds) && (errno == EMFILE || errno == ENFILE))
            break;
        while (missing < courier->count && courier->sockets[missing] >= 0)
            missing++;
    }
    while (count > 2)
        close(fds[--count].fd);
    close(courier->listener);
    courier->listener = -1;
    return missing % courier->count;
}

bool courier_receive(struct courier *courier, uint32_t rank, int64_t deadline, struct buffer *parcel,
                     struct error *error)
{
    const int socket = courier->sockets[rank];
    uint8_t piece[16384];
    bool ok = read_all(socket, piece, LENGTH_SIZE, deadline);
    size_t left = ok ? bytes_take_number(&(struct bytes){piece, LENGTH_SIZE, false}, LENGTH_SIZE) : 0;

    if (left > MAX_PARCEL)
        return fail(error, "sent more than any run gives");
    for (parcel->size = 0; ok && left;) {
        const size_t size = left < sizeof piece ? left : sizeof piece;

        ok = read_all(socket, piece, size, deadline);
        buffer_add(parcel, piece, ok ? size : 0);
        left -= size;
    }
    if (ok)
        return !parcel->failed || fail(error, "sent more than there is memory for");
    if (errno != ETIMEDOUT)
        return fail(error, "has died or left the job");
    return stop_requested() ? interrupted(error) : fail(error, "hangs, or needs a longer --barrier-timeout");
}

static int send_caps(const char *host, uint32_t rank, const struct directions *directions, int64_t timeout,
                     int64_t deadline)
{
    uint8_t caps[TOKEN_SIZE + RANK_SIZE], answer[RANK_SIZE];
    struct subnet parsed;

    if (!subnet_parse(host, &parsed))
        return -1;
    address_set_port(&parsed.address, (uint16_t)directions->port);
    const int socket = tcp_connect(NULL, &parsed.address, min64(now_ns() + timeout, deadline));
    if (socket < 0)
        return -1;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    put_number(caps, (uint64_t)directions->token, TOKEN_SIZE);
    put_number(caps + TOKEN_SIZE, rank, RANK_SIZE);
    if (write_all(socket, caps, sizeof caps, deadline) && read_all(socket, answer, sizeof answer, deadline) &&
        !memcmp(answer, caps + TOKEN_SIZE, RANK_SIZE))
        return socket;
    close(socket);
    return -1;
}

bool courier_call(struct courier *courier, uint32_t rank, const struct directions *directions,
                  int64_t timeout, int64_t deadline, struct error *error)
{
    struct directions copy = *directions;
    char *rest = copy.addresses;

    if (!make_room(courier, 1, error))
        return false;
    for (const char *host; *courier->sockets < 0 && !stop_requested() && (host = strsep(&rest, ","));)
        *courier->sockets = send_caps(host, rank, directions, timeout, deadline);
    if (*courier->sockets >= 0)
        return true;
    return stop_requested() ? interrupted(error)
                            : fail(error,
                                   "cannot reach rank 0 over TCP, which carries the rows; check any firewall "
                                   "for port %d at %.300s",
                                   (int)directions->port, directions->addresses);
}

bool courier_send(const struct courier *courier, const struct buffer *parcel, int64_t deadline,
                  struct error *error)
{
    uint8_t length[LENGTH_SIZE];

    if (parcel->failed)
        return out_of_memory(error);
    put_number(length, parcel->size, sizeof length);
    if (write_all(*courier->sockets, length, sizeof length, deadline) &&
        write_all(*courier->sockets, parcel->data, parcel->size, deadline))
        return true;
    return stop_requested() ? interrupted(error) : fail(error, "cannot send to rank 0: %s", strerror(errno));
}
