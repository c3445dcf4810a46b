/* Made-up hosts for the tests of a mesh's ranks. */
#ifndef UNIT_FLEET_H
#define UNIT_FLEET_H

#include "check.h"

#include "cmd/mesh/ranks.h"

enum { MOST_PORTS = 8 };

/*
 * A member, with a letter for each of the devices d0, d1...: e is Ethernet with an address, n Ethernet
 * without, i InfiniBand without, - a port that is down, and a space a device that is missing. NULL is a
 * member that is lost.
 */
struct made_up_member {
    const char *host, *ports, *devices;
};

static inline void make_up_member(struct member_ports *has, struct made_up_member member, bool tcp)
{
    *has = (struct member_ports){.address = "192.0.2.1",
                                 .wants_tcp = tcp,
                                 .local_rank = UNSET,
                                 .ports = calloc(MOST_PORTS, sizeof *has->ports)};
    expect(has->ports, "out of memory");
    text_copy(has->host, sizeof has->host, member.host);
    text_copy(has->devices, sizeof has->devices, member.devices ? member.devices : "");
    if (!member.ports)
        error_set(&has->fault, STATUS_FAILED, "lost");
    for (const char *kind = member.ports; kind && *kind; kind++) {
        if (*kind == ' ')
            continue;

        struct host_port *port = &has->ports[has->count++];
        *port = (struct host_port){.is_active = *kind != '-', .is_infiniband = *kind == 'i'};
        text_append(port->name, sizeof port->name, "d%d:1", (int)(kind - member.ports));
        text_copy(port->address, sizeof port->address, strchr("e-", *kind) ? "198.51.100.1" : "");
    }
}

static inline struct rank_table ranks_of(const struct made_up_member *members, uint32_t count, bool takes_all,
                                         bool tcp)
{
    struct member_ports *all = calloc(count, sizeof *all);
    struct rank_table ranks;
    struct error error;

    expect(all, "out of memory");
    for (uint32_t i = 0; i < count; i++)
        make_up_member(&all[i], members[i], tcp);
    expect_ok(ranks_assign(&ranks, all, count, takes_all, &error), error);
    for (uint32_t i = 0; i < count; i++)
        free(all[i].ports);
    free(all);
    return ranks;
}

/* Rank r is on rail r % rails of host r / rails. The last host may lack rails. */
static inline struct rank_table cluster_of(uint32_t count, uint32_t rails)
{
    struct made_up_member *members = calloc(count, sizeof *members);
    struct phrase *hosts = calloc(count, sizeof *hosts);

    expect(members && hosts, "out of memory");
    for (uint32_t rank = 0; rank < count; rank++) {
        hosts[rank] = phrase("node%u", rank / rails);
        members[rank] =
            (struct made_up_member){.host = hosts[rank].text, .ports = &"eeeeeeee"[MOST_PORTS - rails]};
    }

    const struct rank_table ranks = ranks_of(members, count, false, false);
    free(members);
    free(hosts);
    return ranks;
}

#endif
