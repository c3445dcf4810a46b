#include "session/handshake.h"

#include "mem/gpu.h"
#include "util/sysfs.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

static bool adopt_cm_port(struct session *s, struct rdma_cm_id *id, struct error *error)
{
    if (!port_adopt(&s->port, id->verbs, id->port_num, error))
        return false;
    if (s->port.capabilities.link_layer == LINK_LAYER_IWARP) {
        port_use_gid(&s->port, 0);
        return true;
    }
    if (!ib_path_from_cm(&s->ib_path, id, error))
        return false;
    s->port.capabilities.mtu = min64(s->port.capabilities.mtu, s->ib_path.mtu);
    port_use_gid(&s->port, s->ib_path.ah.grh.sgid_index);
    return true;
}

/* Reads the path before the control thread takes the id. The connection opens even if that fails. */
static bool open_ctrl(struct session *s, enum side side, const struct connection *connection, int64_t timeout,
                      struct error *error)
{
    struct error port_error;
    struct message caps;

    *s = (struct session){.side = side,
                          .local = connection->local,
                          .peer = connection->peer,
                          .over_cm = connection->id,
                          .timeout = timeout};
    text_append(s->peer_name, sizeof s->peer_name, "the %s at %s", side_names[other_side(side)],
                address_host(&s->peer).text);
    bool has_port = true;
    if (s->over_cm)
        has_port = adopt_cm_port(s, connection->id, &port_error);
    s->ctrl = ctrl_open(connection->transport, s->peer_name, timeout, error);
    if (!s->ctrl)
        return false;
    if (side == SIDE_SERVER)
        ctrl_limit_until_plan(s->ctrl);
    if (has_port)
        return true;
    /* A peer that has already left may have said why. */
    if (ctrl_await(s->ctrl, MESSAGE_CAPS, 100 * MILLISECOND, &caps, error))
        buffer_free(&caps.body);
    if (ctrl_state(s->ctrl, error) != CTRL_ENDED)
        *error = port_error;
    return false;
}

static bool check_cm_port(const struct session *s, const struct placement *place, struct error *error)
{
    if (!port_name_matches(&s->port.name, place->device))
        return fail(error, "the %s's address %s is on %s, not %s; use an address of that device, or --tcp",
                    side_names[s->side], address_host(&s->local).text, s->port.capabilities.device,
                    place->device);
    if (place->gid_index != UNSET && place->gid_index != s->port.gid_index)
        return fail(error,
                    "rdma_cm takes the GID from the address, here index %d; --gid-index %d needs --tcp",
                    s->port.gid_index, (int)place->gid_index);
    return true;
}

/* With no device named: the one that holds the connection's address, or else the first that is active. */
static bool open_port(struct session *s, const struct placement *place, struct error *error)
{
    struct rdma_address *list = NULL;
    const bool names_device = *place->device && *place->device != ':';
    const size_t count = names_device ? 0 : addresses_list(&list);
    struct phrase name = phrase("%s", place->device);

    for (size_t i = 0; i < count; i++)
        if (!strcmp(address_host(&list[i].subnet.address).text, address_host(&s->local).text) &&
            port_name_matches(&list[i].port, place->device))
            name = phrase("%s:%u", list[i].port.device, list[i].port.number);
    free(list);
    if (!port_open(&s->port, name.text, error))
        return false;
    return port_choose_gid(&s->port, place->gid_index, &s->local, place->prefer_ipv6, error);
}

static bool apply_placement(struct session *s, const struct placement *place, struct error *error)
{
    const bool has_port = s->over_cm ? check_cm_port(s, place, error) : open_port(s, place, error);

    if (!has_port)
        return false;
    s->file = place->file;
    if (*place->gpu && is_mapped_file(place->file))
        return fail(error, "the %s's buffers cannot be both on a GPU and in --mmap", side_names[s->side]);
    if (*place->gpu) {
        s->gpu = gpu_open(place->gpu, s->port.device->context->device, error);
        if (!s->gpu)
            return false;
    }
    s->port.capabilities.gpu_memory = s->gpu != NULL;
    s->port.capabilities.numbers_uc_writes = true;
    s->ends[s->side] = s->port.capabilities;
    text_copy(s->cpus, sizeof s->cpus, place->cpus);
    return true;
}

static struct caps_msg own_caps(const struct session *s, const struct placement *place, const char *test_args)
{
    struct caps_msg caps = {
        .protocol = PROTOCOL_VERSION,
        .capabilities = s->port.capabilities,
        .lid = s->port.attr.lid,
        .wants_grh = s->port.capabilities.link_layer == LINK_LAYER_ROCE ||
                     s->port.capabilities.link_layer == LINK_LAYER_EFA || place->gid_index != UNSET ||
                     (s->port.attr.flags & IBV_QPF_GRH_REQUIRED),
        .timeout = s->timeout,
    };

    inet_ntop(AF_INET6, s->port.gid.raw, caps.gid, sizeof caps.gid);
    text_copy(caps.test_args, sizeof caps.test_args, test_args ? test_args : "");
    return caps;
}

static void send_caps(const struct session *s, const struct caps_msg *caps)
{
    struct buffer body = {0};

    caps_msg_encode(&body, caps);
    ctrl_send(s->ctrl, MESSAGE_CAPS, &body);
}

static bool receive_caps(struct session *s, int64_t timeout_ns, struct error *error)
{
    struct message message;

    if (!ctrl_await(s->ctrl, MESSAGE_CAPS, timeout_ns, &message, error))
        return false;
    const bool ok = caps_msg_decode(buffer_bytes(&message.body), &s->peer_caps, error);
    buffer_free(&message.body);
    s->ends[other_side(s->side)] = s->peer_caps.capabilities;
    return ok;
}

static bool find_ib_path(struct session *s, const struct caps_msg *own, struct error *error)
{
    const int64_t here = s->port.capabilities.link_layer;
    const int64_t there = s->peer_caps.capabilities.link_layer;

    if (here != there)
        return fail(error, "the %s's %s is %s and the %s's %s is %s; name matching devices on both ends",
                    side_names[s->side], s->port.capabilities.device, link_layer_titles[here],
                    side_names[other_side(s->side)], s->peer_caps.capabilities.device,
                    link_layer_titles[there]);
    if (s->over_cm || here == LINK_LAYER_IWARP)
        return true;
    return ib_path_to(&s->ib_path, &s->port, (uint16_t)s->peer_caps.lid, s->peer_caps.gid,
                      own->wants_grh || s->peer_caps.wants_grh, error);
}

bool session_begin_client(struct session *s, const struct connection *connection, int64_t timeout,
                          const struct placement places[2], const char *test_args, bool wants_rails,
                          struct error *error)
{
    const struct placement *server = &places[SIDE_SERVER];

    if (!open_ctrl(s, SIDE_CLIENT, connection, timeout, error))
        return false;
    if (!apply_placement(s, &places[SIDE_CLIENT], error))
        return false;
    struct caps_msg own = own_caps(s, &places[SIDE_CLIENT], test_args);
    text_copy(own.wanted_device, sizeof own.wanted_device, server->device);
    text_copy(own.wanted_cpus, sizeof own.wanted_cpus, server->cpus);
    text_copy(own.wanted_gpu, sizeof own.wanted_gpu, server->gpu);
    own.wants_rails = wants_rails;
    send_caps(s, &own);
    /* Starting a GPU's driver can take many seconds. Heartbeats show meanwhile that the server is alive. */
    if (!receive_caps(s, 60 * SECOND + timeout, error))
        return false;
    return find_ib_path(s, &own, error);
}

static void list_rails(char *text, size_t size)
{
    struct rdma_address *list;
    const size_t count = addresses_list(&list);

    for (size_t i = 0; i < count && strlen(text) + 2 * sizeof(struct phrase) < size; i++)
        text_append(text, size, "%s %s %s;", port_name_show(&list[i].port).text,
                    address_host(&list[i].subnet.address).text, list[i].active ? "up" : "down");
    free(list);
}

static const char *first_given(const char *a, const char *b)
{
    return *a ? a : b;
}

/* Each is NAME, NAME:PORT, :PORT or empty. Where they conflict, the first holds. */
static struct phrase combine_port_names(const char *given, const char *wanted)
{
    struct port_name a, b;

    port_name_parse(given, &a);
    port_name_parse(wanted, &b);
    const char *device = first_given(a.device, b.device);
    const unsigned number = a.number ? a.number : b.number;
    if (!number)
        return phrase("%s", device);
    return phrase("%s:%u", device, number);
}

bool session_begin_server(struct session *s, const struct connection *connection, int64_t timeout,
                          const struct placement *given, const char *test_args,
                          const struct observer *observer, struct error *error)
{
    if (!open_ctrl(s, SIDE_SERVER, connection, timeout, error))
        return false;
    if (!receive_caps(s, timeout + timeout / 4, error))
        return false;
    if (!notify_peer_args(observer, s->peer_caps.test_args, error))
        return false;
    const struct phrase device = combine_port_names(given->device, s->peer_caps.wanted_device);
    const struct placement place = {
        .device = device.text,
        .cpus = first_given(s->peer_caps.wanted_cpus, given->cpus),
        .gpu = first_given(s->peer_caps.wanted_gpu, given->gpu),
        .gid_index = given->gid_index,
        .prefer_ipv6 = given->prefer_ipv6,
        .file = given->file,
    };
    if (!apply_placement(s, &place, error))
        return false;
    if (!port_name_matches(&s->port.name, s->peer_caps.wanted_device))
        return fail(error, "this server was started with --device %s, and cannot use %s", given->device,
                    s->peer_caps.wanted_device);
    struct caps_msg own = own_caps(s, &place, test_args);
    if (is_on(s->peer_caps.wants_rails))
        list_rails(own.rails, sizeof own.rails);
    if (!find_ib_path(s, &own, error))
        return false;
    if (!notify_session(observer, s, error))
        return false;
    send_caps(s, &own);
    return true;
}

void session_close(struct session *s, const char *refusal)
{
    /* The device may be rdma_cm's, which stays open only as long as the connection's id. */
    port_close(&s->port);
    ctrl_close(s->ctrl, refusal);
    gpu_close(s->gpu);
    s->ctrl = NULL;
    s->gpu = NULL;
}

struct advice session_gids(const struct session *s)
{
    struct advice advice = {""};
    char own[INET6_ADDRSTRLEN];

    inet_ntop(AF_INET6, s->port.gid.raw, own, sizeof own);
    text_append(advice.text, sizeof advice.text, "from GID %s on %s to GID %s on %s", own,
                s->port.capabilities.device, s->peer_caps.gid, s->peer_caps.capabilities.device);
    return advice;
}
