/* Each message of a link follows its type (1 byte) and its length (4 bytes). */
#include "launch/link.h"

#include "util/clock.h"
#include "util/wait.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { LENGTH_SIZE = 4, HEADER_SIZE = 1 + LENGTH_SIZE };

const struct tlv_field link_hello_fields[] = {
    {TEXT_FIELD(link_hello, version)},
    {TEXT_FIELD(link_hello, host)},
    {TEXT_FIELD(link_hello, usage)},
    {NUMBER_FIELD(link_hello, local_rank, UINT16_MAX), .optional = true},
    {TEXT_FIELD(link_hello, address)},
    {TEXT_FIELD(link_hello, coordinator_address)},
    {NUMBER_FIELD(link_hello, rank, UINT16_MAX)},
    {NUMBER_FIELD(link_hello, ranks, UINT16_MAX)},
    {BYTES_FIELD(link_hello, challenge)},
    {BYTES_FIELD(link_hello, proof)},
    {0},
};

const struct tlv_field link_start_fields[] = {
    {BYTES_FIELD(link_start, key)},
    {BYTES_FIELD(link_start, words)},
    {NUMBER_FIELD(link_start, patience, INT64_MAX / 4)},
    {0},
};

struct link link_on(int from, int to)
{
    set_nonblocking(from);
    set_nonblocking(to);
    return (struct link){.from = from, .to = to, .limit = MAX_LINK_MESSAGE, .heard_at = now_ns()};
}

void link_close(struct link *link)
{
    close_if_open(link->from);
    if (link->to != link->from)
        close_if_open(link->to);
    buffer_free(&link->in);
    buffer_free(&link->out);
    *link = LINK_CLOSED;
}

/* If the peer has gone, its last messages can still be read, and then the reading ends the link. */
void link_flush(struct link *link)
{
    if (link->out.failed)
        link->has_ended = true;
    if (!link->out.size || link->out.failed)
        return;

    const ssize_t count = write(link->to, link->out.data, link->out.size);
    if (count >= 0)
        buffer_drop(&link->out, (size_t)count);
    else if (errno != EAGAIN && errno != EINTR)
        link->out.size = 0;
}

void link_send(struct link *link, enum link_message type, struct bytes body)
{
    if (link->to < 0)
        return;
    buffer_add_number(&link->out, type, 1);
    buffer_add_number(&link->out, body.size, LENGTH_SIZE);
    buffer_add(&link->out, body.data, body.size);
    link_flush(link);
}

void link_send_fields(struct link *link, enum link_message type, const struct tlv_field *fields,
                      const void *object)
{
    struct buffer body = {0};

    tlv_encode(&body, fields, object);
    link->out.failed |= body.failed;
    link_send(link, type, buffer_bytes(&body));
    buffer_free(&body);
}

void link_send_text(struct link *link, enum link_message type, const char *text)
{
    link_send(link, type, (struct bytes){.data = (const uint8_t *)text, .size = strlen(text)});
}

void link_fill(struct link *link)
{
    uint8_t chunk[64 * 1024];

    if (link->has_ended)
        return;

    const ssize_t count = read(link->from, chunk, sizeof chunk);
    if (count > 0) {
        buffer_add(&link->in, chunk, (size_t)count);
        link->heard_at = now_ns();
    }
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR) || link->in.failed)
        link->has_ended = true;
}

bool link_take(struct link *link, enum link_message *type, struct bytes *body)
{
    buffer_drop(&link->in, link->taken);
    link->taken = 0;

    struct bytes in = buffer_bytes(&link->in);
    const uint64_t number = bytes_take_number(&in, 1);
    const size_t size = bytes_take_number(&in, LENGTH_SIZE);
    if (in.overrun || link->in.failed)
        return false;
    if (number >= LINK_MESSAGE_COUNT || size > link->limit) {
        link->has_ended = true;
        return false;
    }
    if (in.size < size)
        return false;
    *type = (enum link_message)number;
    *body = bytes_take(&in, size);
    link->taken = HEADER_SIZE + size;
    return true;
}

void link_wait(struct link *link, int other, int64_t deadline)
{
    struct pollfd fds[] = {{.fd = link->from, .events = POLLIN},
                           {.fd = link->out.size ? link->to : -1, .events = POLLOUT},
                           {.fd = other, .events = POLLIN}};

    sleep_on(fds, COUNT_OF(fds), deadline);
    link_flush(link);
    link_fill(link);
}

bool link_await(struct link *link, int64_t deadline, enum link_message *type, struct bytes *body)
{
    while (!link_take(link, type, body)) {
        if (link->has_ended || stop_requested() || now_ns() >= deadline)
            return false;
        link_wait(link, stop_fd(), deadline);
    }
    return true;
}

void link_text(char *to, size_t size, struct bytes body)
{
    *to = '\0';
    if (body.size)
        text_append(to, size, "%.*s", (int)min64((int64_t)body.size, (int64_t)size), (const char *)body.data);
    text_clean(to);
}
