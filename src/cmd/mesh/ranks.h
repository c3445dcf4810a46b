/* The coordinator's table of ranks. A rank is one RDMA port that a member of the job measures. */
#ifndef CMD_MESH_RANKS_H
#define CMD_MESH_RANKS_H

#include "results/conclude/mesh.h"
#include "util/text.h"

enum { PORT_NAME_SIZE = NAME_SIZE + 4, DEVICES_SIZE = 1024 };

/* A port of a member's host, whatever its state. The numbers are 0 or 1. */
struct host_port {
    char name[PORT_NAME_SIZE]; /* DEVICE:PORT */
    char address[NAME_SIZE];   /* the best that rdma_cm can use, or empty */
    int64_t is_active, is_infiniband;
};

/* What one member has, and what it asks for. */
struct member_ports {
    char host[NAME_SIZE];
    const char *address; /* its host's, for --tcp */
    bool wants_tcp;
    int64_t local_rank;         /* or UNSET */
    char devices[DEVICES_SIZE]; /* its --device */
    struct host_port *ports;    /* in the order of their names */
    size_t count;
    struct error fault; /* if set, it has told no ports */
};

struct rank_info {
    char host[NAME_SIZE], device[PORT_NAME_SIZE];
    char port_name[PORT_NAME_SIZE]; /* as in host_port: with its number even if that is 1 */
    char group[NAME_SIZE];          /* from --groups, for the first rank of each host */
    char address[NAME_SIZE];        /* where its server listens */
    int64_t port;
    uint32_t member;
    uint32_t place; /* which item of a list such as --gpu is its own */
    bool is_software;
    struct error fault; /* if set, each of its paths fails with it, and no time is spent on them */
};

/* The first three arrays are indexed by rank. The texts of the ends point into `info`. */
struct rank_table {
    struct rank_info *info;
    struct mesh_end *ends;
    uint32_t *hosts;       /* for each rank, the first rank on its host */
    uint32_t *first_ranks; /* for each member, and one more: its ranks go up to the next member's first */
    uint32_t count, host_count;
    uint32_t faults_shown;
    bool tcp;                  /* whether the paths' control connections use TCP */
    char left_out[ERROR_SIZE]; /* a sentence on ports that no rank takes, or empty */
};

/*
 * Gives each member one port, or with `takes_all` every port of its host. A port that is down or missing
 * keeps its place, with a fault, if the other hosts or the number of ranks show that it should work. Close
 * the table even on failure, which is wrong usage.
 */
bool ranks_assign(struct rank_table *ranks, const struct member_ports *members, uint32_t member_count,
                  bool takes_all, struct error *error);
void ranks_close(struct rank_table *ranks);

/* Sets the rank's fault, and tells the user of the first few. */
void ranks_leave_out(struct rank_table *ranks, uint32_t rank, const struct error *fault);

/* HOST/RANK, as in a row's `rail`. */
struct phrase rank_name(const struct rank_table *ranks, uint32_t rank);

/* HOST/DEVICE, for people. */
struct phrase rank_port_name(const struct rank_table *ranks, uint32_t rank);

/* For lists between commas, such as --device. After its last item, a list starts again. */
size_t rank_list_length(const char *list);
struct phrase rank_list_item(const char *list, size_t index);

#endif
