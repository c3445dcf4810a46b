/* Tells when a port has failed so often that more of its paths would only cost time. */
#ifndef CMD_MESH_DEAD_PORTS_H
#define CMD_MESH_DEAD_PORTS_H

#include "cmd/mesh/schedule.h"

/* A dead link among equal-cost ones also fails paths, so a port that has worked gets more tries. */
enum { TRIES_OF_NEW_PORT = 4, TRIES_OF_PROVEN_PORT = 8 };

struct port_failure {
    uint32_t peer;
    uint32_t peers_successes; /* until then */
};

struct port_record {
    uint32_t successes;
    uint32_t failures;              /* since its last success */
    struct port_failure latest[32]; /* of those */
};

struct dead_ports {
    struct port_record *records; /* by rank */
    bool rails_are_joined;       /* a path from one rail to another has worked */
};

/* Only a path that worked, or failed as if a port were dead, counts. */
void dead_ports_note(struct dead_ports *dead, const struct rank_table *ranks, struct rank_pair pair,
                     bool worked);

/* A failure counts against a port only if its peer is seen to work with others. */
bool dead_ports_has(const struct dead_ports *dead, uint32_t rank);

#endif
