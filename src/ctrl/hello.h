/* The private data of rdma_cm's connect, accept and reject messages. */
#ifndef CTRL_HELLO_H
#define CTRL_HELLO_H

#include "util/buffer.h"
#include "util/error.h"

/* Transports pad private data with zeros, so only its length and its magic number identify it. */
enum { HELLO_SIZE = 20, LONGEST_REASON = 143, REJECTION_SIZE = 4 + LONGEST_REASON + 1 };

enum hello_kind {
    HELLO_CONTROL,
    HELLO_DATA,  /* one QP of a point, on iWARP */
    HELLO_PROBE, /* asks to be rejected, with a reason */
};

#define PROBE_REASON "a rejection was asked for"

struct hello {
    enum hello_kind kind;
    uint32_t index;
    uint64_t cookie;
};

void hello_encode(uint8_t data[HELLO_SIZE], const struct hello *hello);
bool hello_decode(struct bytes data, struct hello *hello, struct error *error);

/* Returns the size. */
uint8_t rejection_encode(uint8_t data[REJECTION_SIZE], const char *reason);
bool rejection_decode(struct bytes data, char reason[LONGEST_REASON + 1]);

#endif
