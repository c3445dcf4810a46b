/* Both ends of the handshake: the greeting, the choice of ports and GIDs, and the caps messages. */
#include "session/handshake.h"

#include "ctrl/cm.h"
#include "ctrl/greeting.h"
#include "mem/gpu.h"
#include "session/gid_choice.h"
#include "util/clock.h"
#include "util/random.h"
#include "util/topology.h"

#include <arpa/inet.h>
#include <hwloc.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/utsname.h>

enum { FIRST_MULTICAST_LID = 0xc000 };

/* Beyond the timeout: the client opens its port and its GPU between the greeting and its caps. */
#define FIRST_CAPS_WITHIN (2 * SECOND)

static int device_count(void)
{
    int count = 0;
    struct ibv_device **list = ibv_get_device_list(&count);

    if (list)
        ibv_free_device_list(list);
    return count;
}

static bool has_gpu(const struct placement *place, const struct port *port, struct error *error)
{
    struct gpu *gpu = gpu_open(place->gpu, port->device->context->device, error);
    const bool is_open = gpu != NULL;

    gpu_close(gpu);
    return is_open;
}

bool placement_check(const struct placement *place, struct error *error)
{
    const union address none = address_wildcard(AF_INET, 0);
    struct port port;

    if (!port_open(&port, place->device, error))
        return false;
    bool ok = !*place->gpu || has_gpu(place, &port, error);
    /* With several devices and none named, the one that a connection takes may have the index. */
    if (ok && place->gid_index != UNSET && (*place->device || device_count() == 1))
        ok = port_choose_gid(&port, place->gid_index, &none, false, error);
    port_close(&port);
    return ok;
}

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

/*
 * Reads the path before the control thread takes the id. The connection opens even if that fails: the port's
 * error waits for the greeting, since a peer that has already left may have said why, and a stranger must not
 * hear it.
 */
static bool open_ctrl(struct session *s, enum side side, const struct connection *connection, int64_t timeout,
                      struct error *port_error, struct error *error)
{
    *s = (struct session){.side = side,
                          .local = connection->local,
                          .peer = connection->peer,
                          .over_cm = connection->id,
                          .proved_pkey_index = UNSET,
                          .timeout = timeout,
                          .probe_timeout = timeout};
    text_append(s->peer_name, sizeof s->peer_name, "the %s at %s", side_names[other_side(side)],
                address_host(&s->peer).text);
    if (s->over_cm && adopt_cm_port(s, connection->id, port_error))
        *port_error = (struct error){0};
    s->ctrl = ctrl_open(connection->transport, s->peer_name, timeout, error);
    return s->ctrl != NULL;
}

static bool end_greeting(struct session *s, const struct error *port_error, struct error *error)
{
    s->is_greeted = true;
    if (port_error->status == STATUS_OK)
        return true;
    *error = *port_error;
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

/* With no device named: the one that holds the address, or else the first that is active. */
static bool open_port(struct session *s, const struct placement *place, const union address *address,
                      struct error *error)
{
    struct rdma_address *list = NULL;
    const bool names_device = *place->device && *place->device != ':';
    const size_t count = names_device ? 0 : addresses_list(&list);
    struct phrase name = phrase("%s", place->device);

    for (size_t i = 0; i < count; i++)
        if (!strcmp(address_host(&list[i].subnet.address).text, address_host(address).text) &&
            port_name_matches(&list[i].port, place->device))
            name = phrase("%s:%u", list[i].port.device, list[i].port.number);
    free(list);
    if (!port_open(&s->port, name.text, error))
        return false;
    return port_choose_gid(&s->port, place->gid_index, address, place->prefer_ipv6, error);
}

static bool apply_placement(struct session *s, const struct placement *place, const union address *address,
                            struct error *error)
{
    const bool has_port = s->over_cm ? check_cm_port(s, place, error) : open_port(s, place, address, error);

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
    s->ends[s->side] = s->port.capabilities;
    text_copy(s->cpus, sizeof s->cpus, place->cpus);
    return true;
}

static bool wants_grh(const struct session *s, const struct placement *place)
{
    const int64_t link_layer = s->port.capabilities.link_layer;

    return link_layer == LINK_LAYER_ROCE || link_layer == LINK_LAYER_EFA || place->gid_index != UNSET ||
           (s->port.attr.flags & IBV_QPF_GRH_REQUIRED);
}

static bool chooses_gids(const struct session *s)
{
    return !s->over_cm && s->port.capabilities.link_layer == LINK_LAYER_ROCE;
}

static struct caps_msg own_caps(const struct session *s, const struct placement *place, const char *test_args)
{
    struct caps_msg caps = {
        .capabilities = s->port.capabilities,
        .lid = s->port.attr.lid,
        .wants_grh = wants_grh(s, place),
        .timeout = s->timeout,
        .wanted_gid_index = UNSET,
    };
    struct utsname system;

    if (!uname(&system))
        text_copy(caps.kernel, sizeof caps.kernel, system.release);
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

/* Frees the message's body. */
static bool take_caps(struct session *s, struct message *message, struct error *error)
{
    bool ok = false;

    if (message->type == MESSAGE_CAPS)
        ok = caps_msg_decode(buffer_bytes(&message->body), &s->peer_caps, error);
    else
        protocol_error(error, "%s sent an unexpected message", s->peer_name);
    buffer_free(&message->body);
    s->ends[other_side(s->side)] = s->peer_caps.capabilities;
    return ok;
}

static bool check_link_layers(const struct session *s, struct error *error)
{
    const int64_t here = s->port.capabilities.link_layer;
    const int64_t there = s->peer_caps.capabilities.link_layer;

    if (here != there)
        return fail(error, "the %s's %s is %s and the %s's %s is %s; name matching devices on both ends",
                    side_names[s->side], s->port.capabilities.device, link_layer_titles[here],
                    side_names[other_side(s->side)], s->peer_caps.capabilities.device,
                    link_layer_titles[there]);
    return true;
}

static bool find_ib_path(struct session *s, const struct placement *place, struct error *error)
{
    if (s->over_cm || s->port.capabilities.link_layer == LINK_LAYER_IWARP)
        return true;
    return ib_path_to(&s->ib_path, &s->port, (uint16_t)s->peer_caps.lid, s->peer_caps.gid,
                      wants_grh(s, place) || s->peer_caps.wants_grh, error);
}

static bool change_gid(struct session *s, int64_t index, struct error *error)
{
    if (index == UNSET || index == s->port.gid_index)
        return true;
    if (!port_choose_gid(&s->port, index, &s->local, false, error))
        return false;
    s->ends[s->side] = s->port.capabilities;
    return true;
}

/* The client. */

static int64_t process_number(void)
{
    static atomic_int_least64_t number;
    int64_t none = 0;

    atomic_compare_exchange_strong(&number, &none, (int64_t)(random_bits() >> 1 | 1));
    return atomic_load(&number);
}

static void send_client_caps(const struct session *s, const struct client_terms *terms)
{
    const struct placement *place = &terms->places[SIDE_CLIENT], *server = &terms->places[SIDE_SERVER];
    struct caps_msg own = own_caps(s, place, terms->test_args);

    text_copy(own.wanted_device, sizeof own.wanted_device, server->device);
    text_copy(own.wanted_cpus, sizeof own.wanted_cpus, server->cpus);
    text_copy(own.wanted_gpu, sizeof own.wanted_gpu, server->gpu);
    if (terms->port_addresses)
        text_copy(own.wanted_address, sizeof own.wanted_address,
                  address_host(&terms->port_addresses[SIDE_SERVER]).text);
    own.process = process_number();
    own.wants_rails = terms->wants_rails;
    own.is_watcher = terms->is_watcher;
    own.wants_exclusive = terms->is_exclusive;
    own.gid_is_named = place->gid_index != UNSET;
    if (chooses_gids(s)) {
        struct gid_offers offers;

        gid_offers_of(&s->port, own.gid_is_named, &offers);
        gid_offers_show(&offers, own.gid_offers, sizeof own.gid_offers);
    }
    send_caps(s, &own);
}

static bool await_server_caps(struct session *s, struct error *error)
{
    /* Starting a GPU's driver can take many seconds. Heartbeats show meanwhile that the server is alive. */
    const int64_t timeout_ns = 60 * SECOND + s->timeout;
    struct message message;

    if (!ctrl_await_any(s->ctrl, timeout_ns, &message, error))
        return false;
    if (message.type == MESSAGE_WAIT) {
        print_error("waiting for %s: %.*s", s->peer_name, (int)min64((int64_t)message.body.size, ERROR_SIZE),
                    message.body.size ? (const char *)message.body.data : "");
        buffer_free(&message.body);
        if (!ctrl_await_any(s->ctrl, LONGEST_WAIT_FOR_TURN + timeout_ns, &message, error))
            return false;
    }
    return take_caps(s, &message, error);
}

bool session_begin_client(struct session *s, const struct connection *connection,
                          const struct client_terms *terms, struct error *error)
{
    const struct placement *place = &terms->places[SIDE_CLIENT];
    struct error port_error = {0};

    if (!open_ctrl(s, SIDE_CLIENT, connection, terms->timeout, &port_error, error))
        return false;
    if (s->port.capabilities.link_layer == LINK_LAYER_ROCE)
        ctrl_expect_delivery(s->ctrl, max64(terms->timeout / 3, SECOND));
    if (!greet_server(s->ctrl, terms->key, false, terms->timeout, error)) {
        /* As for one on which nothing is delivered: another connection may take another path. */
        if (s->port.capabilities.link_layer == LINK_LAYER_ROCE && error->code == ERROR_OTHER &&
            ctrl_state(s->ctrl, NULL) == CTRL_BROKEN)
            error->code = ERROR_NOT_YET;
        return false;
    }
    if (!end_greeting(s, &port_error, error))
        return false;
    if (!apply_placement(s, place, terms->port_addresses ? &terms->port_addresses[SIDE_CLIENT] : &s->local,
                         error))
        return false;
    send_client_caps(s, terms);
    if (!await_server_caps(s, error) || !check_link_layers(s, error))
        return false;
    if (chooses_gids(s) && place->gid_index == UNSET && !change_gid(s, s->peer_caps.wanted_gid_index, error))
        return false;
    s->needs_proof = is_on(s->peer_caps.wants_proof);
    return find_ib_path(s, place, error);
}

/* The server. */

/* Only those on which this server takes clients. */
static void list_rails(const struct session *s, const struct server_terms *terms, char *text, size_t size)
{
    struct rdma_address *list;
    const size_t count = addresses_list(&list);

    for (size_t i = 0; i < count && strlen(text) + 2 * sizeof(struct phrase) < size; i++) {
        const union address *address = &list[i].subnet.address;

        if (port_name_matches(&list[i].port, terms->place->device) &&
            (!terms->is_bound || address_same_host(address, &s->local)))
            text_append(text, size, "%s %s %s;", port_name_show(&list[i].port).text,
                        address_host(address).text, list[i].active ? "up" : "down");
    }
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

bool session_greet_client(struct session *s, const struct connection *connection,
                          const struct server_terms *terms, bool *wants_port_list, struct error *error)
{
    struct error port_error = {0};

    if (!open_ctrl(s, SIDE_SERVER, connection, terms->timeout, &port_error, error))
        return false;
    ctrl_limit_until_plan(s->ctrl);
    return greet_client(s->ctrl, terms->key, wants_port_list, terms->timeout, error) &&
           end_greeting(s, &port_error, error);
}

static bool cpus_include(const char *all, const char *some)
{
    hwloc_bitmap_t outer = hwloc_bitmap_alloc(), inner = hwloc_bitmap_alloc();
    const bool includes = outer && inner && cpu_list_is_valid(some) &&
                          !hwloc_bitmap_list_sscanf(outer, all) && !hwloc_bitmap_list_sscanf(inner, some) &&
                          hwloc_bitmap_isincluded(inner, outer);

    hwloc_bitmap_free(outer);
    hwloc_bitmap_free(inner);
    return includes;
}

/* A client chooses only within what the server's own options leave open. */
static bool check_wishes(const struct placement *given, const struct caps_msg *client, struct error *error)
{
    if (*given->cpus && *client->wanted_cpus && !cpus_include(given->cpus, client->wanted_cpus))
        return fail(error, "this server was started with --cpus %s, and cannot use --server-cpus %s",
                    given->cpus, client->wanted_cpus);
    if (*given->gpu && *client->wanted_gpu && strcasecmp(given->gpu, client->wanted_gpu) != 0)
        return fail(error, "this server was started with --gpu %s, and cannot use --server-gpu %s",
                    given->gpu, client->wanted_gpu);
    return true;
}

static bool place_server(struct session *s, const struct server_terms *terms, struct error *error)
{
    const struct placement *given = terms->place;
    const struct caps_msg *client = &s->peer_caps;
    const struct phrase device =
        combine_port_names(given->device, terms->is_bound ? "" : client->wanted_device);
    struct placement place = *given;
    struct subnet wanted;
    const bool names_address = !terms->is_bound && subnet_parse(client->wanted_address, &wanted);

    place.device = device.text;
    place.cpus = first_given(client->wanted_cpus, given->cpus);
    place.gpu = first_given(client->wanted_gpu, given->gpu);
    if (!check_wishes(given, client, error) ||
        !apply_placement(s, &place, names_address ? &wanted.address : &s->local, error))
        return false;
    if (port_name_matches(&s->port.name, client->wanted_device))
        return true;
    if (*given->device)
        return fail(error, "this server was started with --device %s, and cannot use %s", given->device,
                    client->wanted_device);
    return fail(error, "the server's address %s is on %s, not %s; use an address of that device, or --tcp",
                address_host(&s->local).text, s->port.capabilities.device, client->wanted_device);
}

static bool match_gids(struct session *s, const struct placement *place, struct error *error)
{
    struct caps_msg *client = &s->peer_caps;
    const bool may_change = place->gid_index == UNSET && !is_on(client->gid_is_named);
    struct gid_offers offers[2];
    struct gid_offer chosen[2];

    gid_offers_parse(client->gid_offers, &offers[SIDE_CLIENT]);
    gid_offers_of(&s->port, !may_change, &offers[SIDE_SERVER]);
    if (!gid_offers_match(offers, may_change, chosen, error))
        return false;
    s->client_gid_index = chosen[SIDE_CLIENT].index;
    inet_ntop(AF_INET6, &chosen[SIDE_CLIENT].gid, client->gid, sizeof client->gid);
    s->ends[SIDE_CLIENT].steers_by_flow_label = chosen[SIDE_CLIENT].is_v2;
    return change_gid(s, chosen[SIDE_SERVER].index, error);
}

/* One member of a group could prove the address of them all. */
static bool is_multicast(const struct session *s)
{
    const struct ibv_ah_attr *ah = &s->ib_path.ah;
    const union address address = session_address_of(s, &ah->grh.dgid);

    if (s->port.capabilities.link_layer == LINK_LAYER_IB && ah->dlid >= FIRST_MULTICAST_LID)
        return true;
    if (address.any.sa_family == AF_INET)
        return ntohl(address.v4.sin_addr.s_addr) >= INADDR_UNSPEC_GROUP;
    return IN6_IS_ADDR_MULTICAST(&address.v6.sin6_addr);
}

/*
 * rdma_cm connects only to an address that answers. Over TCP the client merely names its address, and only a
 * client on this host that names the server's own port is believed, since nothing then leaves the port.
 */
static bool needs_proof(const struct session *s)
{
    const struct ibv_ah_attr *ah = &s->ib_path.ah;

    if (s->over_cm || s->port.capabilities.link_layer == LINK_LAYER_IWARP)
        return false;
    if (!address_same_host(&s->local, &s->peer) || ah->dlid != s->port.attr.lid)
        return true;
    return ah->is_global && memcmp(ah->grh.dgid.raw, s->port.gid.raw, sizeof s->port.gid.raw) != 0;
}

bool session_take_client_caps(struct session *s, struct error *error)
{
    struct message message;

    return ctrl_await_any(s->ctrl, FIRST_CAPS_WITHIN + s->timeout, &message, error) &&
           take_caps(s, &message, error);
}

bool session_place_server(struct session *s, const struct server_terms *terms, struct error *error)
{
    if (!notify_peer_args(terms->observer, s->peer_caps.test_args, error))
        return false;
    if (!place_server(s, terms, error) || !check_link_layers(s, error))
        return false;
    if (chooses_gids(s) && !match_gids(s, terms->place, error))
        return false;
    if (!find_ib_path(s, terms->place, error))
        return false;
    if (is_multicast(s))
        return protocol_error(error, "the client names a multicast address as its own");
    s->needs_proof = needs_proof(s);
    return notify_session(terms->observer, s, error);
}

void session_welcome(const struct session *s, const struct server_terms *terms)
{
    struct caps_msg own = own_caps(s, terms->place, terms->test_args);

    own.timeout = terms->longest_timeout;
    own.wants_proof = s->needs_proof;
    if (chooses_gids(s))
        own.wanted_gid_index = s->client_gid_index;
    if (is_on(s->peer_caps.wants_rails))
        list_rails(s, terms, own.rails, sizeof own.rails);
    send_caps(s, &own);
}

/* Both ends. */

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

void session_explain_no_data(const struct session *s, struct error *error)
{
    if (error->code == ERROR_NO_DATA && chooses_gids(s))
        text_append(error->text, sizeof error->text, " (%s)", session_gids(s).text);
    if (error->code == ERROR_NO_DATA && s->port.capabilities.link_layer == LINK_LAYER_EFA)
        text_append(error->text, sizeof error->text,
                    " (on EFA, the security group must allow all traffic to and from itself)");
}

union address session_address_of(const struct session *s, const union ibv_gid *gid)
{
    union address address = address_wildcard(AF_INET6, 0);

    memcpy(&address.v6.sin6_addr, gid->raw, sizeof gid->raw);
    if (IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr))
        address.v6.sin6_scope_id = if_nametoindex(s->port.netdev);
    return address_from(&address.any);
}

bool session_path_for(const struct session *s, const struct point *p, struct ib_path *path)
{
    struct error unused;

    *path = s->ib_path;
    if (s->port.capabilities.link_layer != LINK_LAYER_ROCE || p->tos == UNSET || p->sl != UNSET)
        return true;
    const union address own = session_address_of(s, &s->port.gid);
    const union address peer = session_address_of(s, &path->ah.grh.dgid);
    return cm_sl_for_tos(&own, &peer, (uint8_t)p->tos, now_ns() + s->timeout, &path->ah.sl, &unused);
}

struct ibv_ah_attr session_ah_attr_for(const struct session *s, int64_t tos)
{
    struct point point = point_unset();
    struct ib_path path;

    point.tos = tos;
    session_path_for(s, &point, &path);
    return ib_path_ah_attr(&path, &point);
}
