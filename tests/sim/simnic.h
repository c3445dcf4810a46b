/*
 * Each process is one node with a LID of its own. What a peer must reach (keys, the responder's half of each
 * QP, receive queues, CQs) lies in an arena that peers map, and the requester does the work of both ends.
 * A thread in each node does what cannot wait for a call: events, retries and the connection manager.
 */
#ifndef SIMNIC_H
#define SIMNIC_H

#include "clock/hooks.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(hidden)

enum {
    SLOTS = 1 << 14,
    MAX_WR = 1 << 15,
    MAX_CQE = (1 << 20) - 1,
    MAX_SGE = 4,
    MAX_INLINE = 512,
    MAX_READS = 16,
    MAX_MESSAGE = 1 << 30,
    MTU_BYTES = 4096,
    JUNK = 0x5a5a5a5a,
};
#define NEVER UINT64_MAX

/* In the arena. Each process maps it elsewhere, so its parts refer to each other by offset. */

struct ring {
    pthread_mutex_t lock;
    uint32_t size, pd;
    _Atomic uint64_t head, tail;
    bool armed;
    atomic_bool overrun;
    uint64_t last_due;
    _Atomic uint64_t event_due;
    _Atomic uint32_t poller; /* the simulated clock's number for the last thread to poll it */
};

struct completion {
    struct ibv_wc wc;
    uint64_t posted, due;
    uint32_t sends_done;
    bool is_receive;
};

struct receive {
    uint64_t wr_id;
    int num_sge;
    struct ibv_sge sge[MAX_SGE];
};

struct region {
    _Atomic uint32_t lkey;
    uint32_t pd, access;
    uint64_t iova, length;
    char *address;
};

struct endpoint {
    pthread_mutex_t serving;
    _Atomic uint32_t qpn, access, qkey, rnr_timer, sends_freed, receives_freed;
    _Atomic enum ibv_qp_state state;
    atomic_bool access_error;
    enum ibv_qp_type type;
    uint32_t pd, dest_qpn, dest_lid, psn, reads;
    size_t receives, recv_cq;
    bool shares_receives, under_test;
};

struct fault {
    uint64_t at;
    _Atomic uint64_t seen;
};

struct arena {
    pid_t pid;
    int wake_fd;
    pthread_mutex_t atomics;
    struct fault short_receive, empty_receive, bad_status;
    struct region regions[SLOTS];
    struct endpoint endpoints[SLOTS];
};

/* Private to a process. */

struct node {
    struct node *next;
    struct arena *arena;
    int wake_fd, users;
    uint16_t lid;
};

struct slots {
    void *items[SLOTS];
    uint32_t first_free, end;
};

struct event {
    struct event *next;
    atomic_int *unacked;
    union {
        struct ibv_cq *cq;
        struct ibv_async_event async;
        struct rdma_cm_event cm;
    };
    uint8_t private_data[196];
};

struct events {
    int fd;
    struct event *first;
};

struct context {
    struct events async;
    struct verbs_context verbs;
};

struct pd {
    struct ibv_pd ibv;
    struct pd *base;
    struct td *td;
    int users;
};

struct cq {
    union {
        struct ibv_cq ibv;
        struct ibv_cq_ex ex;
    };
    struct ring *ring;
    struct ibv_wc current;
    uint64_t fields;
    atomic_int unacked;
    int users;
    bool single_threaded, polling, overrun_reported;
};

struct srq {
    struct ibv_srq ibv;
    struct ring *ring;
    uint32_t max_sge;
    int users;
};

struct ah {
    struct ibv_ah ibv;
    struct node *peer;
};

struct work {
    struct work *next;
    uint64_t wr_id, remote_addr, compare_add, swap, length;
    uint64_t posted, lands_at; /* of a write that is on the link and not yet in memory */
    enum ibv_wr_opcode opcode;
    uint32_t flags, imm, rkey, qpn, qkey, number, rnr_tries, timeouts;
    struct ibv_ah *ah;
    size_t num_sge;
    struct ibv_sge sge[MAX_SGE];
    uint8_t data[MAX_INLINE];
};

struct qp {
    union {
        struct ibv_qp ibv;
        struct ibv_qp_ex ex;
    };
    struct endpoint *end;
    struct node *peer;
    struct ibv_qp_attr attr;
    pthread_mutex_t sending;
    struct work *waiting, *last_waiting, *batch;
    _Atomic uint64_t retry_at;
    uint64_t send_ops;
    uint32_t sends, batched, batch_room;
    int batch_error;
    atomic_int unacked;
    uint64_t serial; /* among the QPs under test, from 1, in the order of their first operations */
    bool signal_all, extended, building;
};

/* An attempt that the responder could not take yet has a wait and no status. */
struct outcome {
    enum ibv_wc_status status;
    uint64_t wait_ns, posted, due;
};

/* report.c */
extern struct settings {
    const char *net;
    bool moves_data, timed, nap, test_cm_qps, no_dmabuf;
    double delay_us, gbps, stall_us, slow_qp_us;
    uint64_t stall_every, copy_below, nap_after, drop_every, part_id, ports, two_lanes, pause_every, pause_us;
    uint64_t slow_qp, route_us, create_qp_us, register_us, deregister_us, signal, signal_at;
    uint64_t *stall_list_ns;
    size_t stall_list_length;
    struct fault flip, stale, cut;
} settings;

static inline bool clock_is_simulated(void)
{
    return &simclock != NULL;
}

static inline bool has_port(uint32_t number)
{
    return number >= 1 && number <= settings.ports;
}

extern struct counts {
    _Atomic uint64_t wrs, doorbells, signalled, inlined, extended_wrs, bytes, recvs, rnr, dropped, faults,
        thread_domains, violations, objects;
} counts;
void read_settings(struct arena *arena);
int violation(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool fault_fires(struct fault *fault);
void *new_object(size_t size);
int free_object(void *object);
void *fail_with(int error);
_Noreturn void give_up(const char *what);

/* node.c */
extern struct node self;
void start_node(void);
int named_socket(const char *kind, unsigned number, bool claim);
struct node *find_peer(uint16_t lid);
void release_peer(struct node *peer);
void wake(const struct node *node);
void lock_shared(pthread_mutex_t *mutex);
struct endpoint *own_endpoint(uint32_t slot);
struct ring *new_ring(uint32_t size, size_t entry_size);
void free_ring(struct ring *ring, size_t entry_size);
uint32_t take_slot(struct slots *slots, void *item);
void free_slot(struct slots *slots, uint32_t slot);

/* engine.c */
pthread_mutex_t *lock_device(void);
void unlock_device(pthread_mutex_t *const *mutex);
#define LOCK_DEVICE_UNTIL_RETURN \
    pthread_mutex_t *const held __attribute__((cleanup(unlock_device), unused)) = lock_device()
void start_engine(int wake_fd, int lid_socket);
void watch_socket(int fd, void *id);
void close_socket(int *fd);
int open_events(struct events *events);
struct event *add_event(struct events *events, atomic_int *unacked);
void append_event(struct events *events, struct event *event);
struct event *remove_event(struct events *events, const atomic_int *unacked);
void drop_events(struct events *events, const atomic_int *unacked);
struct event *next_event(struct events *events);
int await_acks(const atomic_int *unacked, const char *call);

/* link.c */
uint64_t now_ns(void);
void cross_link(struct qp *qp, const struct work *work, struct outcome *outcome);
void record_seen(uint64_t ns);
void describe_link(char *text, size_t size);

/* device.c, memory.c */
struct ibv_context *cm_context(void);
struct events *async_events(struct ibv_context *context);
void add_memory_ops(struct verbs_context *verbs);
void *translate(const struct node *node, uint32_t pd, uint32_t lkey, uint64_t iova, uint64_t length,
                uint32_t access);

/* cq.c, receive.c */
void add_cq_ops(struct verbs_context *verbs);
void complete(const struct node *node, struct endpoint *end, struct ring *cq, struct completion entry);
uint64_t raise_cq_events(uint64_t now);
void add_receive_ops(struct verbs_context *verbs);
bool take_receive(struct ring *ring, struct receive *receive);
void fail_endpoint(const struct node *node, struct endpoint *end);

/* qp.c, send.c, builder.c, transfer.c, cm_connect.c */
struct ibv_qp *create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *init);
uint64_t tend_qps(uint64_t now);
uint64_t transport_ops(enum ibv_qp_type type);
struct ibv_qp_init_attr_ex extend_init(struct ibv_pd *pd, const struct ibv_qp_init_attr *init);
int post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
void enter_qp(struct qp *qp);
int set_buffers(const struct qp *qp, struct work *work, const struct ibv_sge *sge, size_t count);
int check_work(const struct qp *qp, const struct work *work, uint32_t ahead);
void submit(struct qp *qp, struct work *work);
void retry_waiting(struct qp *qp);
void add_builder_ops(struct ibv_qp_ex *ex);
struct outcome transfer(struct qp *qp, struct work *work);
void serve_cm(void *ready);

static inline void require(bool condition, const char *what)
{
    if (!condition)
        give_up(what);
}

static inline struct ring *ring_at(const struct node *node, size_t offset)
{
    return (struct ring *)((char *)node->arena + offset);
}

static inline size_t ring_offset(const struct ring *ring)
{
    return (size_t)((const char *)ring - (const char *)self.arena);
}

static inline bool is_atomic(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static inline bool is_send(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
}

static inline bool fetches(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_RDMA_READ || is_atomic(opcode);
}

#pragma GCC visibility pop

static inline void take_time(uint64_t us)
{
    if (us)
        usleep((useconds_t)us);
}

#endif
