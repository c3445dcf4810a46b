/* How ranks that something else has started find rank 0, and prove over TCP that they belong to its job. */
#ifndef LAUNCH_RENDEZVOUS_H
#define LAUNCH_RENDEZVOUS_H

#include "ctrl/key.h"
#include "ctrl/listen.h"
#include "launch/launch.h"
#include "launch/link.h"

enum { SALT_SIZE = 32, COORDINATOR_PORT = 18616 };

struct rendezvous {
    int64_t rank, ranks;
    int64_t local_rank;             /* or UNSET */
    char addresses[16 * NAME_SIZE]; /* of rank 0, between commas */
    int64_t port;
    bool uses_pmix, is_one_host;
    const char *slurm_hosts; /* or NULL */

    struct key secret;        /* what the ranks know before they meet */
    bool secret_is_guessable; /* it is made from the job's name, for lack of --key-file */
};

/* This process's rank by the options and the launcher's variables, or UNSET. */
int64_t rendezvous_rank(const struct launch_options *options);

/* Reads the options, the variables and the key, which may be NULL. What fails here is wrong usage. */
bool rendezvous_read(struct rendezvous *rendezvous, const struct launch_options *options,
                     const struct key *key, struct error *error);

/* Under PMIx, only this gives the rank and the job's size. */
bool rendezvous_join(struct rendezvous *rendezvous, int64_t deadline, struct error *error);

/* Rank 0 listens. Each caller gets a challenge, and its hello must answer that. */
bool rendezvous_listen(struct rendezvous *rendezvous, struct listener *listener, int64_t deadline,
                       struct error *error);
void rendezvous_challenge(struct link *link, struct challenges *challenges);
bool rendezvous_check(const struct rendezvous *rendezvous, struct challenges *challenges,
                      const union address *peer, const struct link_hello *hello, struct error *error);

/* The job's key is made from the secret and the salt, so it is fresh and never crosses the network. */
void rendezvous_welcome(const struct rendezvous *rendezvous, const struct challenges *challenges,
                        const uint8_t salt[SALT_SIZE], struct link *link);
struct key rendezvous_job_key(const struct rendezvous *rendezvous, const uint8_t salt[SALT_SIZE]);

/* Another rank calls until it is welcomed or refused, or the deadline has passed. */
bool rendezvous_call(struct rendezvous *rendezvous, struct link_hello hello, int64_t deadline,
                     struct link *link, struct key *key, struct error *error);

#endif
