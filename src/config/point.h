#ifndef CONFIG_POINT_H
#define CONFIG_POINT_H

#include "util/error.h"

/* These numbers cross the wire: add to the end only. */
enum test { TEST_BW, TEST_LAT, TEST_DEPTH, TEST_RNR, TEST_LOAD };
enum op { OP_SEND, OP_SEND_IMM, OP_WRITE, OP_WRITE_IMM, OP_READ, OP_FETCH_ADD, OP_CMP_SWAP };
enum transport { TRANSPORT_RC, TRANSPORT_UC, TRANSPORT_UD };
enum verbs { VERBS_CLASSIC, VERBS_EXTENDED };
enum arrivals { ARRIVALS_EVEN, ARRIVALS_POISSON };

enum side { SIDE_CLIENT, SIDE_SERVER };

extern const char *const test_names[], *const op_names[], *const transport_names[],
                                                              *const verbs_names[], *const arrivals_names[],
                                                                                        *const side_names[];

enum { MAX_THREADS = 1024, MAX_QPS = 65536 };

#define FOREVER INT64_C(0) /* as a duration */
#define DEFAULT_WARM_UP (100 * MILLISECOND)

/*
 * The settings of one measurement; config/settings.c describes each. As asked for, UNSET means "choose".
 * Once agreed, it means "does not apply". Times are nanoseconds.
 */
struct point {
    int64_t test, op, transport, reverse, bidirectional, size;
    int64_t depth, rx_depth, read_depth, qps, threads, batch, signal_every, inline_bytes;
    int64_t verbs, srq, events, verify, hugepages, working_set, numa;
    int64_t mtu, tos, sl, qp_timeout;
    int64_t rnr_timer, rnr_retry, recv_delay;
    int64_t rate, arrivals, background;
    int64_t iters, duration, warmup;

    /* Set only under perftest's names. */
    int64_t strict_order, retry_count, pkey_index, hop_limit, recv_batch, poll_batch, comp_vector;
    int64_t gap, burst, multicast, on_demand, keep_samples, cool_down;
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

static inline bool op_takes_receive(int64_t op)
{
    return op_is_send(op) || op == OP_WRITE_IMM;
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

static inline bool point_times_round_trips(const struct point *point)
{
    return point->test == TEST_LAT || point->test == TEST_LOAD;
}

/* Does the other end answer every message with one of its own? */
static inline bool point_is_pingpong(const struct point *point)
{
    return point_times_round_trips(point) && !op_is_rd_atomic(point->op);
}

static inline bool point_is_reliable(const struct point *point)
{
    return point->transport == TRANSPORT_RC;
}

static inline bool point_is_paced(const struct point *point)
{
    return point->rate > 0;
}

/* The unreported run that follows a point with a cool-down. */
static inline bool point_is_cooling_down(const struct point *point)
{
    return point->cool_down > 0 && point->warmup == 0;
}

/* Verified writes on RC are each followed by a read of the same bytes. */
static inline bool point_reads_back(const struct point *point)
{
    return is_on(point->verify) && point->op == OP_WRITE && point_is_reliable(point) &&
           !point_is_pingpong(point);
}

static inline bool point_initiates(const struct point *point, enum side side)
{
    return is_on(point->bidirectional) || is_on(point->reverse) == (side == SIDE_SERVER);
}

static inline enum side other_side(enum side side)
{
    return side == SIDE_CLIENT ? SIDE_SERVER : SIDE_CLIENT;
}

const char *point_direction(const struct point *point);

#endif
