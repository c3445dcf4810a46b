/*
 * The second card of the rig, an EFA beneath the real libefa. It shares the objects, memory keys and card
 * thread of the mlx5 model. Its rings and doorbells are the driver's memory, which libefa maps, so the card
 * has each at an address of its own.
 */
#ifndef EFA_H
#define EFA_H

#include "../rig.h"

/* The limits of a second-generation card. */
enum {
    EFA_MAX_SENDS = 4096,
    EFA_MAX_RECEIVES = 32768,
    EFA_MAX_CQ_ENTRIES = 32768,
    EFA_SEND_SGES = 2,
    EFA_RECEIVE_SGES = 3,
    EFA_INLINE_BYTES = 32,
    EFA_SRD_MTU = 8928,
    EFA_UD_MTU = 4096,
    EFA_SUB_CQS = 2, /* a CQ is this many rings, and a QP writes to one of them */
};

enum { EFA_SEND, EFA_READ, EFA_WRITE };

enum efa_status {
    EFA_OK = 0,
    EFA_FLUSHED = 1,
    EFA_BAD_OPERATION = 3,
    EFA_BAD_AH = 4,
    EFA_BAD_LKEY = 5,
    EFA_BAD_LENGTH = 6,
    EFA_BAD_REMOTE_ADDRESS = 7,
    EFA_BAD_DEST_QPN = 9,
    EFA_RNR = 10,
    EFA_RECEIVE_TOO_SHORT = 11,
    EFA_UNREACHABLE = 15,
};

/* The card's descriptors are little-endian. */
struct efa_buffer {
    uint32_t length, key;
    uint64_t address;
};

struct efa_send {
    uint16_t id;
    uint8_t operation : 4, has_immediate : 1, is_inline : 1, : 1, is_valid : 1;
    uint8_t phase : 1, : 1, is_first : 1, is_last : 1, is_signalled : 1, : 3;
    uint16_t dest_qpn, count; /* of buffers, or of inline bytes */
    uint32_t immediate;
    uint16_t ah, reserved;
    uint32_t qkey, more_reserved[3];
    union {
        struct efa_buffer buffers[EFA_SEND_SGES]; /* for RDMA, the remote one and then the local */
        uint8_t bytes[EFA_INLINE_BYTES];
    };
};

struct efa_receive {
    uint64_t address;
    uint16_t id, length;
    uint32_t key : 24, : 6, is_first : 1, is_last : 1;
};

/* A CQ of short entries gets what comes before length_high. */
struct efa_cqe {
    uint16_t id;
    uint8_t status;
    uint8_t phase : 1, is_send : 1, is_receive : 1, has_immediate : 1, operation : 4;
    uint16_t qpn, length, ah, source_qpn;
    uint32_t immediate;
    uint16_t length_high, reserved[7];
};

_Static_assert(sizeof(struct efa_send) == 64 && sizeof(struct efa_receive) == 16 &&
                   sizeof(struct efa_cqe) == 32,
               "the sizes that the card reads and writes");

/* device.c */
int efa_get_context(const struct call *call);
int efa_query_device(const struct call *call);
int efa_allocate_pd(const struct call *call);
int efa_create_ah(const struct call *call);
int efa_register_mr(const struct call *call);

/* queues.c */
int efa_create_cq(const struct call *call);
int efa_create_qp(const struct call *call);
int efa_modify_qp(const struct call *call);
struct qp *efa_qp_numbered(uint32_t number);

/* complete.c */
void efa_complete(const struct qp *qp, struct efa_cqe cqe);

#endif
