#ifndef CMD_MESH_COURIER_H
#define CMD_MESH_COURIER_H

#include "util/address.h"
#include "util/buffer.h"

/*
 * Carries parcels to rank 0, over a TCP connection from each other rank. PMIx cannot: its store keeps every
 * value on every host until the job ends. Nor can RDMA, since the rows of a broken port matter most.
 */
struct courier {
    int listener;
    int *sockets; /* rank 0 has one for each rank, and the others just one */
    uint32_t count;
};

/* How to reach rank 0. The token shows that a caller is of this job. */
struct directions {
    char addresses[16 * NAME_SIZE]; /* between commas */
    int64_t port, token;
};

#define COURIER_CLOSED \
    {                  \
        .listener = -1 \
    }

void courier_close(struct courier *courier);

/* Rank 0's. The address under test is offered late. A job on one host keeps to the loopback. */
bool courier_listen(struct courier *courier, uint32_t ranks, bool one_host, const char *tested,
                    struct directions *directions, struct error *error);

/* Returns the first rank that has not called by the deadline, or 0 when all have. */
uint32_t courier_admit(struct courier *courier, int64_t token, int64_t deadline);

/* Takes what has come even past the deadline. An error reads on from the rank's name. */
bool courier_receive(struct courier *courier, uint32_t rank, int64_t deadline, struct buffer *parcel,
                     struct error *error);

/* The others'. Each address is tried for up to the timeout. */
bool courier_call(struct courier *courier, uint32_t rank, const struct directions *directions,
                  int64_t timeout, int64_t deadline, struct error *error);
bool courier_send(const struct courier *courier, const struct buffer *parcel, int64_t deadline,
                  struct error *error);

#endif
