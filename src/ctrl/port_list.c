/* Encodes a port list, and asks a server for one. */
#include "ctrl/port_list.h"

#include "config/capabilities.h"
#include "ctrl/greeting.h"
#include "ctrl/hello.h"
#include "ctrl/over_tcp.h"
#include "ctrl/tlv.h"
#include "util/clock.h"
#include "util/wait.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

enum { PORT_OFFSET = 10000, LARGEST_LIST = 256 * 1024 };

/* A firewall that drops the request must not hold up a run that needs no list. */
#define CONNECT_WITHIN (250 * MILLISECOND)

struct wire_list {
    int64_t port, tcp, is_bound;
    char host[NAME_SIZE];
    struct bytes addresses; /* a field for each, whose value is a wire_address */
};

struct wire_address {
    char device[NAME_SIZE], address[NAME_SIZE];
    int64_t number, active, link_layer, line_mbit;
};

static const struct tlv_field list_fields[] = {
    {"port", TLV_NUMBER, offsetof(struct wire_list, port), UINT16_MAX, false},
    {"tcp", TLV_NUMBER, offsetof(struct wire_list, tcp), 1, false},
    {"bound", TLV_NUMBER, offsetof(struct wire_list, is_bound), 1, false},
    {"host", TLV_TEXT, offsetof(struct wire_list, host), NAME_SIZE, true},
    {"addresses", TLV_BYTES, offsetof(struct wire_list, addresses), 0, true},
    {0},
};

static const struct tlv_field address_fields[] = {
    {"device", TLV_TEXT, offsetof(struct wire_address, device), NAME_SIZE, true},
    {"address", TLV_TEXT, offsetof(struct wire_address, address), NAME_SIZE, true},
    {"number", TLV_NUMBER, offsetof(struct wire_address, number), UINT8_MAX, false},
    {"active", TLV_NUMBER, offsetof(struct wire_address, active), 1, false},
    {"fabric", TLV_NUMBER, offsetof(struct wire_address, link_layer), LINK_LAYER_IWARP, false},
    {"line-mbit", TLV_NUMBER, offsetof(struct wire_address, line_mbit), INT32_MAX, true},
    {0},
};

uint16_t port_list_port(uint16_t server_port)
{
    return (uint16_t)(server_port <= UINT16_MAX - PORT_OFFSET ? server_port + PORT_OFFSET
                                                              : server_port - PORT_OFFSET);
}

static void add_address(struct buffer *out, const struct rdma_address *entry)
{
    struct wire_address wire = {.number = entry->port.number,
                                .active = entry->active,
                                .link_layer = entry->link_layer,
                                .line_mbit = entry->line_mbit};
    struct buffer value = {0};

    text_copy(wire.device, sizeof wire.device, entry->port.device);
    text_copy(wire.address, sizeof wire.address, address_host(&entry->subnet.address).text);
    tlv_encode(&value, address_fields, &wire);
    tlv_put_bytes(out, "address", false, value.data, value.size);
    out->failed |= value.failed;
    buffer_free(&value);
}

void port_list_encode(struct buffer *out, const struct port_list *list)
{
    struct wire_list wire = {.port = list->port, .tcp = list->tcp, .is_bound = list->is_bound};
    struct buffer addresses = {0};

    text_copy(wire.host, sizeof wire.host, list->host);
    for (size_t i = 0; i < list->count; i++)
        add_address(&addresses, &list->addresses[i]);
    wire.addresses = buffer_bytes(&addresses);
    tlv_encode(out, list_fields, &wire);
    out->failed |= addresses.failed;
    buffer_free(&addresses);
}

bool port_list_decode(struct bytes in, struct port_list *list, struct error *error)
{
    struct wire_list wire;

    if (!tlv_decode(in, list_fields, &wire, error))
        return false;
    list->port = wire.port;
    list->tcp = wire.tcp;
    list->is_bound = wire.is_bound;
    list->count = 0;
    text_copy(list->host, sizeof list->host, wire.host);
    while (wire.addresses.size && list->count < MAX_LISTED_ADDRESSES) {
        struct rdma_address *entry = &list->addresses[list->count];
        struct wire_address address;
        struct tlv_item item;

        if (!tlv_next(&wire.addresses, &item, error) ||
            !tlv_decode(item.value, address_fields, &address, error))
            return false;
        *entry = (struct rdma_address){.port.number = (uint8_t)address.number,
                                       .active = address.active,
                                       .link_layer = address.link_layer,
                                       .line_mbit = address.line_mbit};
        text_copy(entry->port.device, sizeof entry->port.device, address.device);
        if (subnet_parse(address.address, &entry->subnet))
            list->count++;
    }
    return true;
}

/* Reads no byte beyond the frame. */
static bool receive_frame(int socket, int64_t deadline, struct buffer *in, struct frame *frame,
                          struct error *error)
{
    for (;;) {
        uint8_t chunk[4096];
        const size_t wanted = FRAME_HEADER + (in->size < FRAME_HEADER ? 0 : frame->size) - in->size;
        const ssize_t got = recv(socket, chunk, wanted < sizeof chunk ? wanted : sizeof chunk, 0);

        if (got == 0 || (got < 0 && errno != EAGAIN))
            return fail(error, "it closed the connection");
        buffer_add(in, chunk, got > 0 ? (size_t)got : 0);
        if (in->size && !frame_peek(buffer_bytes(in), frame, error))
            return false;
        if (in->size && frame->whole)
            return true;
        if (in->failed || in->size > LARGEST_LIST || stop_requested() || now_ns() >= deadline)
            return fail(error, "it gave no answer");
        sleep_on_one(socket, POLLIN, deadline);
    }
}

/* Owns the socket. */
static bool ask_with_greeting(const struct destination *to, int socket, struct port_list *list,
                              struct error *error)
{
    struct ctrl_transport *transport = tcp_transport(socket, error);
    struct ctrl *ctrl = transport ? ctrl_open(transport, "it", to->timeout, error) : NULL;
    struct message message;

    if (!ctrl)
        return false;
    bool ok = greet_server(ctrl, to->key, true, to->timeout, error) &&
              ctrl_await(ctrl, MESSAGE_KEYED_PORT_LIST, to->timeout, &message, error);
    if (ok) {
        ok = port_list_decode(buffer_bytes(&message.body), list, error);
        buffer_free(&message.body);
    }
    ctrl_close(ctrl, NULL);
    return ok;
}

/* Owns the socket. A server with a key starts as on any control connection, with a heartbeat. */
static bool take_answer(const struct destination *to, int socket, const struct frame *frame,
                        struct port_list *list, struct error *error)
{
    if (frame->type == MESSAGE_HEARTBEAT)
        return ask_with_greeting(to, socket, list, error);
    close(socket);
    if (frame->type == MESSAGE_REFUSAL)
        return fail_with(error, ERROR_REJECTED, "%.*s", (int)frame->body.size,
                         (const char *)frame->body.data);
    if (frame->type != MESSAGE_PORT_LIST || !port_list_decode(frame->body, list, error))
        return fail(error, "another program answers there");
    return true;
}

bool port_list_ask(const struct destination *to, const union address *server, int64_t deadline,
                   struct port_list *list, struct error *error)
{
    union address address = *server;
    struct buffer in = {0};
    struct frame frame = {0};

    address_set_port(&address, port_list_port(address_port(server)));
    const int socket = tcp_connect(NULL, &address, min64(deadline, now_ns() + CONNECT_WITHIN));
    if (socket < 0)
        return fail(error, "%s", strerror(errno));
    bool ok = receive_frame(socket, deadline, &in, &frame, error);
    if (ok)
        ok = take_answer(to, socket, &frame, list, error);
    else
        close(socket);
    buffer_free(&in);
    if (ok && list->port != address_port(server))
        return fail(error, "another program answers there");
    return ok;
}
