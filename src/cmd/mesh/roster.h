#ifndef CMD_MESH_ROSTER_H
#define CMD_MESH_ROSTER_H

#include "cmd/mesh/courier.h"
#include "cmd/mesh/job.h"
#include "server/server.h"

/* What each rank tells rank 0 before anything runs. */
struct card {
    char host[NAME_SIZE], device[NAME_SIZE], address[NAME_SIZE];
    char refusal[ERROR_SIZE]; /* of its command line */
    int64_t fingerprint;      /* of its version, and of the options that all must share */
    int64_t is_software;
};

/* Rank 0's answer. */
struct ruling {
    int64_t go;
    char subnets[MAX_ALLOWED * NAME_SIZE]; /* that the servers accept, between commas */
    struct directions rows;
};

/* Where a rank's server is, or why it has none. */
struct door {
    char address[NAME_SIZE], fault[ERROR_SIZE];
    int64_t port;
};

/* Each puts its own, and waits for all. Only rank 0's ruling counts, and every rank gets it. */
bool card_share(const struct job_place *job, const struct card *card, struct error *error);
bool ruling_share(const struct job_place *job, struct ruling *ruling, struct error *error);
bool door_share(const struct job_place *job, const struct door *door, struct error *error);

bool card_of(const struct job_place *job, uint32_t rank, struct card *card, struct error *error);
bool door_of(const struct job_place *job, uint32_t rank, struct door *door, struct error *error);

/* Rank 0's list of the ranks. */
struct roster {
    struct card *cards;
    uint32_t *hosts; /* for each rank, the first rank on its host */
    uint32_t ranks, host_count;
};

/* Close it even on failure. Fill in the cards, then settle it. */
bool roster_open(struct roster *roster, uint32_t ranks, struct error *error);
void roster_close(struct roster *roster);

/* False if a rank refused its options, or has others than rank 0. */
bool roster_settle(struct roster *roster, struct error *error);

/* The ranks' addresses, or as few subnets around them as a server's list has room for. */
void roster_subnets(const struct roster *roster, char *text, size_t size);

/* host/rank */
struct phrase roster_name(const struct roster *roster, uint32_t rank);

#endif
