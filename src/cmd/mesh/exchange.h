/* The values that ranks exchange through PMIx at the start of a job. */
#ifndef CMD_MESH_EXCHANGE_H
#define CMD_MESH_EXCHANGE_H

#include "cmd/mesh/gather.h"
#include "cmd/mesh/job.h"
#include "cmd/mesh/schedule.h"
#include "server/server.h"

/* What each rank tells rank 0 first. */
struct rank_info {
    char host[NAME_SIZE], device[NAME_SIZE], address[NAME_SIZE];
    char refusal[ERROR_SIZE]; /* what is wrong with its command line, or empty */
    int64_t build;            /* a hash; UNSET from the first release */
    int64_t fingerprint;      /* a hash of the build and of the options that all ranks must share */
    int64_t is_software, has_port;
    int64_t ports_without_ip; /* the active ports of its host that only --tcp can use */

    char group[NAME_SIZE]; /* not sent: rank 0 reads it from --groups, for the first rank of each host */
};

/* Rank 0's answer. The other members are set only if the job is accepted. */
struct job_config {
    int64_t accepted;
    char subnets[MAX_ALLOWED * NAME_SIZE]; /* from which the servers accept clients, separated by commas */
    struct gather_addr gather;
};

/* With --tcp, the servers listen on the network by which the ranks have reached rank 0. */
struct tcp_config {
    char subnets[MAX_ALLOWED * NAME_SIZE]; /* in place of job_config's */
    char first_host[NAME_SIZE],
        first_host_address[NAME_SIZE]; /* rank 0's host, as the other hosts reach it */
};

/* Where a rank's server listens, or why the rank has no server. */
struct rank_addr {
    char address[NAME_SIZE], fault[ERROR_SIZE];
    int64_t port;
};

/* Each publishes this rank's value and waits for all ranks. Of a config and the members, every rank gets rank
 * 0's. */
bool rank_info_share(const struct job *job, const struct rank_info *info, struct error *error);
bool job_config_share(const struct job *job, struct job_config *config, struct error *error);
bool tcp_config_share(const struct job *job, struct tcp_config *config, struct error *error);
bool rail_members_share(const struct job *job, struct rail_member *members, struct error *error);
bool rank_addr_share(const struct job *job, const struct rank_addr *addr, struct error *error);

bool rank_info_get(const struct job *job, uint32_t rank, struct rank_info *info, struct error *error);
bool rank_addr_get(const struct job *job, uint32_t rank, struct rank_addr *addr, struct error *error);

#endif
