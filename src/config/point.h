/* A point: the settings of one measurement, and what follows from them. */
#ifndef CONFIG_POINT_H
#define CONFIG_POINT_H

#include "config/mix.h"
#include "config/tests.h"
#include "config/transports.h"
#include "util/base.h"
#include "util/error.h"

/* These numbers cross the wire: add to the end only. */
enum op {
    OP_SEND,
    OP_SEND_IMM,
    OP_WRITE,
    OP_WRITE_IMM,
    OP_READ,
    OP_FETCH_ADD,
    OP_CMP_SWAP,
    OP_IO_READ,
    OP_IO_WRITE,
    OP_MIX,    /* of plain operations */
    OP_IO_MIX, /* of storage commands */
};
enum access { ACCESS_SEQUENTIAL, ACCESS_RANDOM };
enum verbs { VERBS_CLASSIC, VERBS_EXTENDED, VERBS_DIRECT };
enum arrivals { ARRIVALS_EVEN, ARRIVALS_POISSON };
enum side { SIDE_CLIENT, SIDE_SERVER };

extern const char *const op_names[], *const verbs_names[], *const arrivals_names[], *const side_names[];
extern const char *const access_names[], *const step_names[];

enum { MAX_THREADS = 1024, MAX_QPS = 65536, MAX_DEPTH = 1 << 20, MAX_FLOW_LABEL = (1 << 20) - 1 };
enum { MAX_SGES = 32, MAX_MRS = 1 << 18 };

#define FOREVER INT64_C(0) /* as a duration */
#define DEFAULT_WARM_UP (100 * MILLISECOND)

/*
 * The settings of one measurement; config/settings.def describes each. As asked for, UNSET means "choose".
 * Once agreed, it means "does not apply", or "each end chooses" (config/in_force.h). Times are nanoseconds.
 */
struct point {
#define SETTING(member, ...) int64_t member;
#include "config/settings.def"
};

struct point point_unset(void);

static inline bool is_on(int64_t flag)
{
    return flag > 0;
}

static inline bool op_is_send(int64_t op)
{
    return op == OP_SEND || op == OP_SEND_IMM;
}

static inline bool op_has_immediate(int64_t op)
{
    return op == OP_SEND_IMM || op == OP_WRITE_IMM;
}

/* A storage command: a SEND, the peer's RDMA write or read of the data, and its SEND in reply. */
static inline bool op_is_command(int64_t op)
{
    return op == OP_IO_READ || op == OP_IO_WRITE || op == OP_IO_MIX;
}

static inline bool op_is_mix(int64_t op)
{
    return op == OP_MIX || op == OP_IO_MIX;
}

static inline bool op_takes_receive(int64_t op)
{
    return op_is_send(op) || op == OP_WRITE_IMM || op_is_command(op);
}

static inline bool op_is_atomic(int64_t op)
{
    return op == OP_FETCH_ADD || op == OP_CMP_SWAP;
}

/* Its completion brings data back, so it is a round trip by itself. */
static inline bool op_is_rd_atomic(int64_t op)
{
    return op == OP_READ || op_is_atomic(op);
}

/* One end or the other posts an RDMA read or an atomic for it. */
static inline bool op_fetches(int64_t op)
{
    return op_is_rd_atomic(op) || op == OP_IO_WRITE;
}

/* Does the test hold for the point's operation, or for any class of its mix? */
bool point_has(const struct point *point, bool (*test)(int64_t op));

/* Its mix, or else its operation as the only class. */
struct mix point_classes(const struct point *point);

/* The bytes that a message counts for: the larger direction of a round trip, or the mean of a mix. */
static inline int64_t point_payload(const struct point *point)
{
    return max64(point->size, point->reply_size);
}

int64_t point_largest_message(const struct point *point);

static inline const struct test_traits *test_of(const struct point *point)
{
    return &test_traits[or_default(point->test, TEST_BW)];
}

static inline const struct transport_traits *transport_of(const struct point *point)
{
    return &transports[or_default(point->transport, TRANSPORT_RC)];
}

static inline bool point_times_round_trips(const struct point *point)
{
    return test_of(point)->times_round_trips;
}

/* Does the other end answer every message with one of its own? */
static inline bool point_is_pingpong(const struct point *point)
{
    if (op_is_command(point->op) || point->reply_size != UNSET)
        return true;
    return point_times_round_trips(point) && !op_is_rd_atomic(point->op) && point->op != OP_MIX;
}

static inline bool point_is_reliable(const struct point *point)
{
    return transport_of(point)->is_reliable;
}

/* Each message arrives, and in its turn, so the receiver knows which it is. */
static inline bool point_keeps_sequence(const struct point *point)
{
    return point_is_reliable(point) && !transport_of(point)->is_unordered;
}

/* Its WRs name their destination in a way that only the transport's own code knows. */
static inline bool point_is_routed(const struct point *point)
{
    return transport_of(point)->has_target_qp || transport_of(point)->is_unordered;
}

static inline bool point_is_datagram(const struct point *point)
{
    return transport_of(point)->is_datagram;
}

/* A stream of plain writes with no acknowledgement: nothing tells either end that one has arrived. */
static inline bool point_streams_unacknowledged_writes(const struct point *point)
{
    return point->op == OP_WRITE && !point_is_reliable(point) && !point_is_pingpong(point);
}

/* A stream without acknowledgements, whose messages are counted where they arrive. */
static inline bool point_counts_arrivals(const struct point *point)
{
    return !point_is_reliable(point) && !point_is_pingpong(point) && op_takes_receive(point->op);
}

static inline bool point_counts_each_qp(const struct point *point)
{
    return !point_counts_arrivals(point) || !is_on(point->srq);
}

static inline bool point_is_paced(const struct point *point)
{
    return point->rate > 0;
}

static inline bool point_is_timed(const struct point *point)
{
    return point->iters == UNSET;
}

static inline bool point_sleeps_on_events(const struct point *point)
{
    return is_on(point->events);
}

static inline bool point_has_ack_timeout(const struct point *point)
{
    return point->qp_timeout != UNSET;
}

/* With --transfer, --iters counts transfers, and --rate and --gap space them. */
static inline bool point_has_transfers(const struct point *point)
{
    return point->transfer > 0;
}

/* The messages that make one sample: 1 without --transfer. */
static inline int64_t point_transfer_messages(const struct point *point)
{
    return point_has_transfers(point) && point->size > 0
               ? round_up(point->transfer, point->size) / point->size
               : 1;
}

static inline bool point_paces_messages(const struct point *point)
{
    return point_is_paced(point) && !point_has_transfers(point);
}

/* The unreported run that follows a point with a cool-down. */
static inline bool point_is_cooling_down(const struct point *point)
{
    return point->cool_down > 0 && point->warmup == 0;
}

/* Verified writes on RC are each followed by a read of the same bytes. */
static inline bool point_reads_back(const struct point *point)
{
    return is_on(point->verify) && (point->op == OP_WRITE || point->op == OP_MIX) &&
           point_is_reliable(point) && !point_is_pingpong(point);
}

/* Relaxed ordering lets writes pass each other, which memory that is polled or checked cannot allow. */
static inline bool point_needs_strict_ordering(const struct point *point)
{
    return is_on(point->verify) || (point_is_pingpong(point) && point->op == OP_WRITE);
}

static inline bool point_initiates(const struct point *point, enum side side)
{
    return is_on(point->bidirectional) || is_on(point->reverse) == (side == SIDE_SERVER);
}

static inline enum side other_side(enum side side)
{
    return side == SIDE_CLIENT ? SIDE_SERVER : SIDE_CLIENT;
}

/* Would this end be the one to post RDMA reads and atomics? */
static inline bool point_fetches(const struct point *point, enum side side)
{
    return point_initiates(point, op_is_command(point->op) ? other_side(side) : side);
}

/* It times rdma_cm or the registration of memory, and moves no data. */
static inline bool point_times_setup(const struct point *point)
{
    return test_of(point)->step_count > 0;
}

const char *point_direction(const struct point *point);

/* Flow labels, and the UDP source ports by which switches choose among equal-cost paths. */

/* 0 if the point sets none. */
uint32_t flow_label_of(const struct point *point, uint32_t qp_index);

/* The UDP source port that Linux gives a connected QP on RoCE v2. It is the same in both directions. */
uint16_t udp_sport_of(uint32_t flow_label, uint32_t qpn, uint32_t peer_qpn);

/* The table of min_rnr_timer codes. */

enum { RNR_CODES = 32, RNR_RETRY_FOREVER = 7 };

/* Codes 1 to 31 rise from 10 us. Code 0, or 32 here, is the longest: 655.36 ms. */
int64_t rnr_timer_ns(int64_t code);

/* UNSET if no code stands for that time. */
int64_t rnr_timer_code(int64_t ns);

#endif
