/* Connects to each watched host for long enough to register its rails, and again when one falls silent. */
#include "cmd/watch/peers.h"

#include "cmd/watch/watch.h"
#include "util/clock.h"
#include "util/random.h"
#include "util/wait.h"

#include <string.h>

/* A silent server may have been restarted, or a GID may have moved when its netdev was taken down. */
#define SILENCE_BEFORE_CONNECTING SECOND
#define FIRST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)

/* A rail that had no route at first, as on a port that was down, is found by a later attempt. */
#define LOOK_FOR_RAILS_EVERY (600 * SECOND)

static bool names_ports(const struct net_options *net)
{
    return *net->devices || *net->server_devices || *net->sources;
}

bool peers_open(struct peers *peers, const struct net_options *net, struct prober *prober,
                struct error *error)
{
    *peers = (struct peers){.net = *net, .prober = prober};
    if (!host_list_read(&peers->hosts, net->hosts, error))
        return false;
    if (peers->hosts.count > MAX_WATCHED_HOSTS)
        return fail(error, "watch takes up to %d hosts, not %zu", MAX_WATCHED_HOSTS, peers->hosts.count);
    peers->net.hosts = peers->hosts.names[0];
    peers->net.all_rails = !names_ports(net);
    peers->net.is_watcher = true;
    if (!net_options_are_valid(&peers->net, error))
        return false;
    peers->list = calloc(peers->hosts.count, sizeof *peers->list);
    if (!peers->list)
        return out_of_memory(error);
    for (size_t i = 0; i < peers->hosts.count; i++)
        peers->list[i] = (struct peer){.all = peers, .number = i, .pause = FIRST_PAUSE};
    return true;
}

static void register_rail(struct peer *peer, struct rail *rail)
{
    struct client *client = &rail->path.client;
    struct error error = rail->path.fault;

    if (client->connected && client->session.port.capabilities.link_layer == LINK_LAYER_IWARP)
        return;
    if (client->connected && prober_register(peer->all->prober, peer->number, rail->name, client, &error)) {
        peer->rails++;
        return;
    }
    if (*rail->name) {
        prober_expect(peer->all->prober, peer->number, rail->name);
        error_prefix(&error, "rail %s: ", rail->name);
    }
    error_merge(&peer->failure, &error);
}

static void register_rails(struct peer *peer, const struct net_options *net)
{
    struct rails rails;

    peer->failure = (struct error){0};
    peer->rails = 0;
    if (rails_open(&rails, net, &peer->failure))
        for (size_t i = 0; i < rails.count; i++)
            register_rail(peer, &rails.list[i]);
    rails_close(&rails);
}

static void *connect_peer(void *argument)
{
    struct peer *peer = argument;
    struct net_options net = peer->all->net;

    net.hosts = peer->all->hosts.names[peer->number];
    register_rails(peer, &net);
    /* Ports without IP addresses cannot be paired, but each end still has a first one. */
    if (peer->failure.code == ERROR_NOT_RDMA && net.all_rails && !peer->rails) {
        net.all_rails = false;
        register_rails(peer, &net);
    }
    if (!peer->rails && peer->failure.status == STATUS_OK)
        fail(&peer->failure, "its only ports are iWARP, which has no datagrams to probe with");
    atomic_store(&peer->is_done, true);
    return NULL;
}

static void end_attempt(struct peers *peers, struct peer *peer)
{
    const char *host = peers->hosts.names[peer->number];
    const bool is_news = !peer->is_registered;

    pthread_join(peer->thread, NULL);
    peer->has_thread = false;
    if (peer->failure.status == STATUS_INTERRUPTED)
        return;
    peer->is_registered = peer->failure.status == STATUS_OK;
    peer->was_registered |= peer->is_registered;
    /* Hosts that a restart has cut off together do not all come back at once. */
    peer->next_attempt = now_ns() + peer->pause + (int64_t)(random_bits() % (uint64_t)(peer->pause / 2));
    peer->next_look = now_ns() + LOOK_FOR_RAILS_EVERY;
    /* It grows slowly, since an outage that only a new registration ends is longer by this much. */
    peer->pause = min64(peer->pause + peer->pause / 4, LONGEST_PAUSE);
    if (peer->is_registered && is_news && !peers->is_quiet)
        print_error("watching %s on %zu rail%s", host, peer->rails, plural((int64_t)peer->rails));
    if (!peer->is_registered && strcmp(peer->reported, peer->failure.text) != 0)
        print_error("%s: %s", host, peer->failure.text);
    text_copy(peer->reported, sizeof peer->reported, peer->failure.text);
}

static void find_silent_hosts(struct prober *prober, bool is_silent[MAX_WATCHED_HOSTS])
{
    const int64_t now = now_ns();

    pthread_mutex_lock(&prober->lock);
    for (size_t i = 0; i < prober->paths.count; i++) {
        const struct watched_path *path = &prober->paths.items[i];

        is_silent[path->names.host] |= path_log_is_silent(&path->log, SILENCE_BEFORE_CONNECTING, now);
    }
    pthread_mutex_unlock(&prober->lock);
}

void peers_tend(struct peers *peers)
{
    bool is_silent[MAX_WATCHED_HOSTS] = {0};

    find_silent_hosts(peers->prober, is_silent);
    for (struct peer *peer = peers->list; peer < peers->list + peers->hosts.count; peer++) {
        struct error error;

        if (peer->has_thread && atomic_load(&peer->is_done))
            end_attempt(peers, peer);
        if (peer->has_thread || now_ns() < peer->next_attempt)
            continue;
        if (peer->is_registered && !is_silent[peer->number] && now_ns() < peer->next_look) {
            peer->pause = FIRST_PAUSE;
            continue;
        }
        atomic_store(&peer->is_done, false);
        peer->has_thread = thread_start(&peer->thread, connect_peer, peer, &error);
        if (!peer->has_thread) {
            print_error("%s", error.text);
            peer->next_attempt = now_ns() + LONGEST_PAUSE;
        }
    }
}

void peers_finish(struct peers *peers)
{
    for (size_t i = 0; peers->list && i < peers->hosts.count; i++)
        if (peers->list[i].has_thread)
            end_attempt(peers, &peers->list[i]);
}

void peers_close(struct peers *peers)
{
    free(peers->list);
    host_list_free(&peers->hosts);
}
