/* The tables of perftest's programs and options. */
#ifndef PERFTEST_FLAGS_H
#define PERFTEST_FLAGS_H

#include "config/point.h"

/* One of perftest's programs. */
struct tool {
    const char *name;
    enum test test;
    enum op op; /* before any option changes it */
};

/* Scripts rename their copies, so the file's name need only contain the tool's. NULL if it contains none. */
const struct tool *tool_in_name(const char *name);

/* clang-format off */
enum flag_id {
    FLAG_HELP, FLAG_VERSION, FLAG_LIST,
    FLAG_PORT, FLAG_DEVICE, FLAG_IB_PORT, FLAG_GID_INDEX, FLAG_RDMA_CM, FLAG_CONTROL_CM, FLAG_SOURCE, FLAG_IPV6,
    FLAG_LINK, FLAG_DUAL_PORT,
    FLAG_CONNECTION, FLAG_SIZE, FLAG_ALL, FLAG_ITERS, FLAG_DURATION, FLAG_MARGIN, FLAG_ENDLESS, FLAG_QPS,
    FLAG_ATOMIC, FLAG_BIDIRECTIONAL, FLAG_REVERSED, FLAG_MULTICAST, FLAG_SEND_IMM, FLAG_WRITE_IMM, FLAG_VALIDATE,
    FLAG_TX_DEPTH, FLAG_RX_DEPTH, FLAG_POST_LIST, FLAG_RECV_LIST, FLAG_CQ_MOD, FLAG_INLINE, FLAG_OUTS, FLAG_SRQ,
    FLAG_EVENTS, FLAG_VECTOR, FLAG_POLL, FLAG_FIXED_POLL, FLAG_OLD_POST, FLAG_GAP,
    FLAG_RATE, FLAG_RATE_UNITS, FLAG_RATE_TYPE, FLAG_BURST,
    FLAG_MTU, FLAG_QP_TIMEOUT, FLAG_SL, FLAG_TOS, FLAG_TCLASS, FLAG_HOP_LIMIT, FLAG_RETRIES, FLAG_PKEY,
    FLAG_STRICT_ORDER, FLAG_ODP, FLAG_HUGEPAGES, FLAG_CORES, FLAG_NODE, FLAG_CUDA, FLAG_CUDA_BUS, FLAG_DMABUF,
    FLAG_ROCM, FLAG_ROCM_DMABUF, FLAG_DATA_DIRECT, FLAG_PCIE_MAPPING, FLAG_CUDA_TYPE,
    FLAG_MMAP, FLAG_MMAP_OFFSET, FLAG_MR_PER_QP, FLAG_FLOW_LABEL,
    FLAG_GBITS, FLAG_NO_PEAK, FLAG_BOTH, FLAG_PER_PORT, FLAG_CYCLES, FLAG_SORTED, FLAG_UNSORTED, FLAG_CPU,
    FLAG_COUNTERS, FLAG_OUTPUT, FLAG_OUT_JSON, FLAG_OUT_JSON_FILE, FLAG_MIN_BANDWIDTH, FLAG_MIN_RATE, FLAG_WAIT,
    FLAG_CSV, FLAG_JSON, FLAG_HISTOGRAM, FLAG_PROM, FLAG_APPEND, FLAG_LABEL, FLAG_TIMEOUT,
    FLAG_COUNT,
    FLAG_ACCEPTED, /* it asks for nothing that is not so already */
    FLAG_IGNORED,  /* the test runs as without it, and a note says so */
    FLAG_REFUSED,
};
/* clang-format on */

/* The words that these flags take, in order. A connection is an enum transport. */
enum atomic_type { TYPE_FETCH_AND_ADD, TYPE_CMP_AND_SWAP };
enum output_figure { OUTPUT_BANDWIDTH, OUTPUT_MESSAGE_RATE, OUTPUT_LATENCY };
enum rate_units { UNITS_GBIT, UNITS_MIB, UNITS_PACKETS };
enum rate_type { RATE_HW, RATE_SW };
enum forced_link { LAYER_IB, LAYER_ETHERNET };

enum flag_kind {
    TAKES_NOTHING,
    TAKES_TEXT,
    TAKES_WORD,
    TAKES_NUMBER,
    TAKES_DECIMAL,
    TAKES_TIME,
    TAKES_SIZES
};

/* Both ends run one plan. This says whose command line holds. */
enum flag_scope {
    SCOPE_OWN,    /* it concerns only the end that was given it */
    SCOPE_SAME,   /* it defines the test: the server follows the client, or refuses to if it was given another
                   * value
                   */
    SCOPE_SENDER, /* the sender's, given or not */
    SCOPE_RECEIVER, /* the receiver's, else the sender's */
    SCOPE_EITHER,   /* the client's, else the server's */
    SCOPE_LOWER,
};

/* One row drives an option's parsing, help and exchange. Rows with one id are names for one option. */
struct flag {
    const char *name;
    char letter;
    enum flag_id id;
    enum flag_scope scope;
    unsigned tools;
    enum flag_kind kind;
    const char *argument; /* as --help shows it; for a word, those that are taken, between slashes */
    int64_t min, max;
    const char *help; /* or why it is ignored or refused; NULL for a second name */
};

enum { MAX_FLAGS = 192 };

/* It ends with a row that has no name. */
extern const struct flag flags[];

const struct flag *flag_of(enum flag_id id);
bool flag_suits(const struct flag *flag, const struct tool *tool);

/* Whether a test that it does not suit must refuse it, since running without it would mislead. */
bool flag_is_binding(const struct flag *flag);

#endif
