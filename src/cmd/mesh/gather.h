/* Carries batches of rows to rank 0, over a TCP connection from each other rank. */
/*
 * PMIx cannot carry them, because it keeps every value on every host until the job ends. RDMA cannot either,
 * because the rows of a broken port matter most.
 */
#ifndef CMD_MESH_GATHER_H
#define CMD_MESH_GATHER_H

#include "ctrl/listen.h"

/* It starts zeroed. */
struct gather {
    struct listener listener;
    bool is_listening;
    int *sockets; /* rank 0 has one for each rank, and another rank has one; -1 until connected */
    uint32_t count;
};

/* How to reach rank 0. The token proves that a connection belongs to this job. */
struct gather_addr {
    char addresses[16 * NAME_SIZE]; /* separated by commas */
    int64_t port, token;
};

void gather_close(struct gather *gather);

/* Rank 0. Its address under test, if any, is offered after the others. A job on one host uses the loopback.
 */
bool gather_listen(struct gather *gather, uint32_t ranks, bool one_host, const char *tested,
                   struct gather_addr *addr, struct error *error);

/* Rank 0. Returns the first rank that has not connected by the deadline, or 0 when all have. */
uint32_t gather_accept(struct gather *gather, int64_t token, int64_t deadline);

/* Rank 0. Data that has arrived is taken even after the deadline. Put the rank's name before an error. */
bool gather_receive(struct gather *gather, uint32_t rank, int64_t deadline, struct buffer *batch,
                    struct error *error);

/* Rank 0. The two ends of the connection from a rank. */
struct phrase gather_address_of(const struct gather *gather, uint32_t rank);
struct phrase gather_address_reached_by(const struct gather *gather, uint32_t rank);

/* The other ranks. The address from which this rank has reached rank 0. */
struct phrase gather_own_address(const struct gather *gather);

/* The other ranks. Each address is tried for up to the timeout. */
bool gather_connect(struct gather *gather, uint32_t rank, const struct gather_addr *addr, int64_t timeout,
                    int64_t deadline, struct error *error);
bool gather_send(const struct gather *gather, const struct buffer *batch, int64_t deadline,
                 struct error *error);

#endif
