/* The queue sizes and buffers that one end needs for a point. */
#ifndef CONFIG_LAYOUT_H
#define CONFIG_LAYOUT_H

#include "config/capabilities.h"
#include "config/point.h"

enum {
    GRH_BYTES = 40,        /* before the payload of every UD receive */
    MAX_POLL = 64,         /* completions taken at once */
    MAX_CREDIT_WRITES = 8, /* outstanding on one QP */
    COMMAND_BYTES = 64,    /* a storage command and its reply have the sizes of NVMe's */
    REPLY_BYTES = 16,
    ADDRESS_ENTRY_BYTES = 32, /* struct wr_addresses */
};

/*
 * It follows from the agreed point and the capabilities alone, so each end can work out that of its peer.
 * Counts and sizes are for one QP, and are 0 for what the end does not do.
 */
struct layout {
    bool initiates;         /* starts messages, and times them */
    bool posts;             /* initiates, or answers */
    bool receives;          /* posts receives */
    bool is_target;         /* the peer writes or reads its memory */
    bool polls_memory;      /* learns of writes by polling their last byte */
    bool credited;          /* iWARP, where a send without a receive is fatal */
    bool fenced;            /* iWARP, where a send or write completes before it arrives */
    bool addr_per_post;     /* each WR gets its addresses when it is posted, not once at set-up */
    bool has_address_table; /* those addresses are all worked out ahead, so a fast loop can set them */
    bool shares_buffer;     /* all QPs of a thread use the same buffers */
    bool inlined;
    bool completes_in_any_order; /* a stream on EFA. The slot that completed is the next to be posted */
    bool relaxed_ordering;

    struct mix mix;                  /* with one class for a plain point */
    int64_t send_size, receive_size; /* of this end's messages and the peer's; the largest of a mix */
    int64_t capsule_bytes;           /* the most data that a storage command carries */
    int64_t srq_size;                /* for all QPs together, or 0 if each posts its receive_queue */
    int64_t receive_delay;
    int64_t gap;       /* after each completion; with --transfer, the worker pauses instead */
    int64_t send_sges; /* the most in one WR */

    /* The working set has `places` buffers of `stride` bytes. The QP goes round `slots` of them. */
    int64_t working_set, stride, places, slots;
    int64_t mrs; /* that it is split into, or 0 */

    int64_t ring; /* WRs built at set-up */
    int64_t send_queue, receive_queue;
    int64_t receive_stride, receive_slots, repost_batch, credit_unit, poll_batch;
    int64_t source_bytes, receive_bytes, target_bytes, command_bytes;

    int64_t qps_per_cq;              /* QPs that can share a pair of CQs and an SRQ */
    int64_t completion_timeout;      /* how long a healthy QP may go without a completion */
    int64_t lone_completion_timeout; /* the same if no other QP were sending */
    int64_t arrival_timeout;         /* how long a healthy stream may go without an arrival on any QP */
    double footprint;                /* bytes for the whole point, queues included */
    double buffer_bytes;             /* the part of it that holds messages */
};

struct layout layout_of(const struct point *point, const struct capabilities *own, enum side side);

static inline bool class_in_capsule(const struct point *point, const struct traffic_class *class)
{
    return class->op == OP_IO_WRITE && class->size <= point->in_capsule;
}

/* Splits a count as evenly as it can be split. The first parts get the remainder. */
static inline int64_t share_of(int64_t count, int64_t parts, int64_t index)
{
    return count / parts + (index < count % parts);
}

int64_t slot_stride(int64_t size);
int64_t slots_needed(const struct point *point);
int64_t working_set_for(const struct point *point, int64_t slots); /* that gives each QP this many */
int64_t least_working_set(const struct point *point);
int64_t credit_unit_for(int64_t rx_depth);

#endif
