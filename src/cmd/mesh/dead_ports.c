/* Keeps each port's latest failures, and weighs them by what is known of the peers. */
#include "cmd/mesh/dead_ports.h"

static void note_end(const struct dead_ports *dead, uint32_t rank, uint32_t peer, bool worked)
{
    struct port_record *record = &dead->records[rank];

    record->successes += worked;
    if (worked)
        record->failures = 0;
    else
        record->latest[record->failures++ % COUNT_OF(record->latest)] =
            (struct port_failure){.peer = peer, .peers_successes = dead->records[peer].successes};
}

void dead_ports_note(struct dead_ports *dead, const struct rank_table *ranks, struct rank_pair pair,
                     bool worked)
{
    const bool is_across = ranks->ends[pair.client].rail != ranks->ends[pair.server].rail;

    /* Within a host, a path may work without the switch. */
    if (worked && ranks->host_count > 1 && ranks->hosts[pair.client] == ranks->hosts[pair.server])
        return;
    /* The rails may be separate networks. */
    if (!worked && is_across && !dead->rails_are_joined)
        return;
    dead->rails_are_joined |= worked && is_across;
    note_end(dead, pair.client, pair.server, worked);
    note_end(dead, pair.server, pair.client, worked);
}

bool dead_ports_has(const struct dead_ports *dead, uint32_t rank)
{
    const struct port_record *record = &dead->records[rank];
    uint32_t telling = 0;
    bool has_two_peers = false;

    for (uint32_t i = 0; i < record->failures && i < COUNT_OF(record->latest); i++) {
        const struct port_failure *failure = &record->latest[i];
        const struct port_record *peer = &dead->records[failure->peer];

        /* The peer has worked since then, or until its two paths with this port. */
        telling += peer->successes > failure->peers_successes || (peer->successes && peer->failures <= 2);
        has_two_peers |= failure->peer != record->latest->peer;
    }
    return has_two_peers && telling >= (record->successes ? TRIES_OF_PROVEN_PORT : TRIES_OF_NEW_PORT);
}
