#include "cmd/mesh/gather.h"

#include "ctrl/over_tcp.h"
#include "util/clock.h"
#include "util/random.h"
#include "util/wait.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/*
 * A rank sends the token and its rank, and rank 0 answers with the rank. Then each batch follows its length.
 * A batch is not a control frame, because with histograms it can exceed a frame's limit.
 */
enum { LENGTH_SIZE = 4, TOKEN_SIZE = 8, RANK_SIZE = 4, MAX_BATCH = 64 << 20 };
enum { MAX_HANDSHAKES = 256, OTHER_FILES = 32 };

#define LOOPBACK "127.0.0.1"

/* After a request to stop, rows that are on their way get this long to arrive. */
#define STOP_GRACE (300 * MILLISECOND)

/* After a failed recv or send: waits if the call would have blocked. False, with errno set, otherwise. */
static bool wait_to_retry(int socket, short events, int64_t deadline)
{
    static int64_t grace_ends = NEVER;
    struct pollfd fds[] = {{.fd = socket, .events = events}, {.fd = stop_fd(), .events = POLLIN}};

    if (errno != EAGAIN)
        return false;
    if (stop_requested()) {
        grace_ends = min64(grace_ends, now_ns() + STOP_GRACE);
        fds[1].fd = -1;
    }
    deadline = min64(deadline, grace_ends);
    if (now_ns() >= deadline) {
        errno = ETIMEDOUT;
        return false;
    }
    sleep_on(fds, COUNT_OF(fds), deadline);
    return true;
}

static bool read_all(int socket, uint8_t *to, size_t size, int64_t deadline)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = recv(socket, to + done, size - done, MSG_DONTWAIT);

        if (count == 0)
            errno = ECONNRESET;
        if (count > 0)
            done += (size_t)count;
        else if (!wait_to_retry(socket, POLLIN, deadline))
            return false;
    }
    return true;
}

static bool write_all(int socket, const uint8_t *from, size_t size, int64_t deadline)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = send(socket, from + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);

        if (count >= 0)
            done += (size_t)count;
        else if (!wait_to_retry(socket, POLLOUT, deadline))
            return false;
    }
    return true;
}

static bool allocate_sockets(struct gather *gather, uint32_t count, struct error *error)
{
    gather->sockets = calloc(count, sizeof *gather->sockets);
    if (!gather->sockets)
        return out_of_memory(error);
    gather->count = count;
    for (uint32_t i = 0; i < count; i++)
        gather->sockets[i] = -1;
    return true;
}

static void stop_listening(struct gather *gather)
{
    if (gather->is_listening)
        listener_close(&gather->listener);
    gather->is_listening = false;
}

void gather_close(struct gather *gather)
{
    stop_listening(gather);
    for (uint32_t i = 0; i < gather->count; i++)
        close_if_open(gather->sockets[i]);
    free(gather->sockets);
    *gather = (struct gather){0};
}

static bool is_reachable(const struct ifaddrs *entry)
{
    if (!entry->ifa_addr || (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING)
        return false;
    if (entry->ifa_addr->sa_family != AF_INET6)
        return entry->ifa_addr->sa_family == AF_INET;
    const union address address = address_from(entry->ifa_addr);
    return !IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr);
}

static void list_addresses(char *text, size_t size, const char *tested)
{
    struct ifaddrs *all;

    if (getifaddrs(&all))
        all = NULL;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        if (!is_reachable(entry) || strlen(text) + 3 * (size_t)NAME_SIZE > size)
            continue;
        const union address address = address_from(entry->ifa_addr);
        if (strcmp(address_host(&address).text, tested) != 0)
            text_append(text, size, "%s,", address_host(&address).text);
    }
    freeifaddrs(all);
    if (*tested)
        text_append(text, size, "%s,", tested);
}

bool gather_listen(struct gather *gather, uint32_t ranks, bool one_host, const char *tested,
                   struct gather_addr *addr, struct error *error)
{
    struct rlimit files;

    if (!getrlimit(RLIMIT_NOFILE, &files) && files.rlim_cur < ranks + OTHER_FILES)
        return fail(error, "rank 0 needs a socket for each rank; raise ulimit -n to at least %u",
                    ranks + OTHER_FILES);
    gather->is_listening = listener_open(&gather->listener, one_host ? LOOPBACK : "", 0, true, error);
    if (!gather->is_listening) {
        error_prefix(error, "rank 0 cannot receive the rows: ");
        return false;
    }
    *addr = (struct gather_addr){.port = gather->listener.port, .token = (int64_t)(random_bits() >> 1)};
    if (!one_host)
        list_addresses(addr->addresses, sizeof addr->addresses, tested);
    /* Ranks in containers may have different host names and still share the loopback. */
    text_append(addr->addresses, sizeof addr->addresses, LOOPBACK);
    return allocate_sockets(gather, ranks, error);
}

/* The hello is so short that it arrives in one piece. A socket that is not from this job is closed. */
static void answer_hello(const struct gather *gather, int socket, int64_t token)
{
    uint8_t hello[TOKEN_SIZE + RANK_SIZE];
    const ssize_t size = recv(socket, hello, sizeof hello, MSG_DONTWAIT);
    struct bytes in = {.data = hello, .size = (size_t)max64(size, 0)};
    const uint64_t given_token = bytes_take_number(&in, TOKEN_SIZE);
    const uint64_t rank = bytes_take_number(&in, RANK_SIZE);
    bool ok = given_token == (uint64_t)token && rank && rank < gather->count && gather->sockets[rank] < 0;

    if (ok)
        ok = write_all(socket, hello + TOKEN_SIZE, RANK_SIZE, 0);
    if (ok)
        gather->sockets[rank] = socket;
    else
        close(socket);
}

uint32_t gather_accept(struct gather *gather, int64_t token, int64_t deadline)
{
    enum { FIRST_HANDSHAKE = LISTENER_FAMILIES + 1 };
    struct pollfd fds[FIRST_HANDSHAKE + MAX_HANDSHAKES];
    struct conn_request request;
    struct error unused;
    uint32_t missing = 1;
    size_t count = FIRST_HANDSHAKE;

    fds[LISTENER_FAMILIES] = (struct pollfd){.fd = stop_fd(), .events = POLLIN};
    while (missing < gather->count && now_ns() < deadline && !stop_requested()) {
        const bool has_room = count < COUNT_OF(fds);

        for (size_t i = 0; i < LISTENER_FAMILIES; i++)
            fds[i] = (struct pollfd){.fd = gather->listener.fds[i].fd, .events = has_room ? POLLIN : 0};
        sleep_on(fds, count, deadline);
        for (size_t i = count - 1; i >= FIRST_HANDSHAKE; i--) {
            if (!fds[i].revents)
                continue;
            answer_hello(gather, fds[i].fd, token);
            fds[i] = fds[--count];
        }
        if (has_room && listener_next(&gather->listener, &request, &unused))
            fds[count++] = (struct pollfd){.fd = request.socket, .events = POLLIN};
        while (missing < gather->count && gather->sockets[missing] >= 0)
            missing++;
    }
    for (size_t i = FIRST_HANDSHAKE; i < count; i++)
        close(fds[i].fd);
    stop_listening(gather);
    return missing % gather->count;
}

struct phrase gather_address_of(const struct gather *gather, uint32_t rank)
{
    union address peer = {0};

    if (getpeername(gather->sockets[rank], &peer.any, &(socklen_t){sizeof peer}))
        return (struct phrase){""};
    peer = address_from(&peer.any);
    return address_host(&peer);
}

static struct phrase local_address(int socket)
{
    const union address local = tcp_local_address(socket);

    return address_host(&local);
}

struct phrase gather_address_reached_by(const struct gather *gather, uint32_t rank)
{
    return local_address(gather->sockets[rank]);
}

struct phrase gather_own_address(const struct gather *gather)
{
    return local_address(gather->sockets[0]);
}

static bool receive_failed(struct error *error)
{
    if (errno != ETIMEDOUT)
        return fail(error, "has died or left the job");
    if (stop_requested())
        return interrupted(error);
    return fail(error, "hangs, or needs a longer --barrier-timeout");
}

bool gather_receive(struct gather *gather, uint32_t rank, int64_t deadline, struct buffer *batch,
                    struct error *error)
{
    const int socket = gather->sockets[rank];
    uint8_t piece[16384];

    if (!read_all(socket, piece, LENGTH_SIZE, deadline))
        return receive_failed(error);
    size_t left = bytes_take_number(&(struct bytes){.data = piece, .size = LENGTH_SIZE}, LENGTH_SIZE);
    if (left > MAX_BATCH)
        return fail(error, "sent more than any run can produce");
    batch->size = 0;
    while (left) {
        const size_t size = left < sizeof piece ? left : sizeof piece;

        if (!read_all(socket, piece, size, deadline))
            return receive_failed(error);
        buffer_add(batch, piece, size);
        left -= size;
    }
    if (batch->failed)
        return fail(error, "sent more than rank 0 has memory for");
    return true;
}

static bool send_hello(int socket, uint32_t rank, int64_t token, int64_t deadline)
{
    uint8_t hello[TOKEN_SIZE + RANK_SIZE], answer[RANK_SIZE];

    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    put_number(hello, (uint64_t)token, TOKEN_SIZE);
    put_number(hello + TOKEN_SIZE, rank, RANK_SIZE);
    if (!write_all(socket, hello, sizeof hello, deadline))
        return false;
    if (!read_all(socket, answer, sizeof answer, deadline))
        return false;
    return !memcmp(answer, hello + TOKEN_SIZE, RANK_SIZE);
}

bool gather_connect(struct gather *gather, uint32_t rank, const struct gather_addr *addr, int64_t timeout,
                    int64_t deadline, struct error *error)
{
    struct gather_addr copy = *addr;
    char *rest = copy.addresses;
    struct subnet host;

    if (!allocate_sockets(gather, 1, error))
        return false;
    while (rest && !stop_requested()) {
        const char *text = strsep(&rest, ",");

        if (!subnet_parse(text, &host))
            continue;
        address_set_port(&host.address, (uint16_t)addr->port);
        const int socket = tcp_connect(NULL, &host.address, min64(now_ns() + timeout, deadline));
        if (socket < 0)
            continue;
        if (send_hello(socket, rank, addr->token, deadline)) {
            gather->sockets[0] = socket;
            return true;
        }
        close(socket);
    }
    if (stop_requested())
        return interrupted(error);
    return fail(
        error,
        "cannot reach rank 0 over TCP, which carries the rows; check any firewall for port %d at %.300s",
        (int)addr->port, addr->addresses);
}

bool gather_send(const struct gather *gather, const struct buffer *batch, int64_t deadline,
                 struct error *error)
{
    uint8_t length[LENGTH_SIZE];

    if (batch->failed)
        return out_of_memory(error);
    put_number(length, batch->size, sizeof length);
    bool ok = write_all(gather->sockets[0], length, sizeof length, deadline);
    if (ok)
        ok = write_all(gather->sockets[0], batch->data, batch->size, deadline);
    if (ok)
        return true;
    if (stop_requested())
        return interrupted(error);
    return fail(error, "cannot send to rank 0: %s", strerror(errno));
}
