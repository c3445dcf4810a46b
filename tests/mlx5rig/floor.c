/*
 * The least that a program can spend on an 8-byte message: bare loops through a QP joined to its neighbour.
 *
 *   floor WAY write COUNT LIST EVERY [inline]   at depth 128, LIST to a doorbell, one in EVERY signalled
 *   floor WAY read COUNT                        one at a time, with a timestamp for each
 *
 * WAY is classic, extended, or direct, which writes WQEs and reads CQEs itself. All are without locks where
 * the interface allows it, and none knows of the rig.
 */
#include "loopback.h"

#include <errno.h>
#include <time.h>

#define STAMPED static inline __attribute__((always_inline))

enum { DEPTH = 128, BYTES = 8, TARGET = 4096, WQE_SEGMENTS = 3 };
enum way { CLASSIC, EXTENDED, DIRECT };

struct shape {
    enum way way;
    bool reads, inlined, singly;
};

typedef uint32_t segment __attribute__((vector_size(16), may_alias));

struct direct {
    segment *sq, *controls, remote, data;
    uint32_t *sq_record, *cq_record, consumed;
    uintptr_t flame, half;
    struct mlx5_cqe64 *cqes;
};

struct job {
    struct ibv_qp *qp;
    struct ibv_cq_ex *cq;
    struct ibv_sge source;
    uint64_t target;
    uint32_t rkey, count, list, every;
    struct direct direct;
    struct ibv_send_wr requests[DEPTH];
};

static struct loopback loopback;

STAMPED void flush_stores(void)
{
#ifdef __x86_64__
    __asm__ volatile("sfence" ::: "memory");
#else
    __sync_synchronize();
#endif
}

STAMPED uint64_t ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return (uint64_t)clock();
#endif
}

/* All three segments are written for every message, though the addresses are swapped to big-endian once. */
STAMPED segment *build_wqe(const struct direct *d, uint32_t n, const struct shape shape)
{
    const uint32_t opcode = shape.reads ? MLX5_OPCODE_RDMA_READ : MLX5_OPCODE_RDMA_WRITE;
    segment *wqe = d->sq + n % DEPTH * (MLX5_SEND_WQE_BB / sizeof *wqe);

    wqe[0] = d->controls[n % DEPTH];
    *(uint32_t *)wqe = htobe32((uint32_t)(uint16_t)n << 8 | opcode);
    wqe[1] = d->remote;
    wqe[2] = d->data;
    if (shape.inlined)
        memcpy((uint32_t *)&wqe[2] + 1, loopback.memory, BYTES);
    return wqe;
}

/* The same fences as libmlx5, and BlueFlame when it would use it. */
STAMPED void post_direct(struct direct *d, uint32_t n, uint32_t list, const struct shape shape)
{
    volatile segment *flame = (segment *)d->flame;
    const segment *last;

    do
        last = build_wqe(d, n++, shape);
    while (--list);
    __atomic_store_n(d->sq_record, htobe32((uint16_t)n), __ATOMIC_RELEASE);
    flush_stores();
    if (shape.singly) {
        flame[0] = last[0];
        flame[1] = last[1];
        flame[2] = last[2];
        flame[3] = last[3];
    } else {
        *(volatile uint64_t *)flame = *(const uint64_t *)last;
    }
    flush_stores();
    d->flame ^= d->half;
}

STAMPED void post_extended(const struct job *job, uint32_t n, const struct shape shape)
{
    struct ibv_qp_ex *qp = (struct ibv_qp_ex *)job->qp;
    const uint32_t end = n + (shape.singly ? 1 : job->list);

    ibv_wr_start(qp);
    do {
        qp->wr_flags = job->requests[n % DEPTH].send_flags;
        if (shape.reads)
            ibv_wr_rdma_read(qp, job->rkey, job->target);
        else
            ibv_wr_rdma_write(qp, job->rkey, job->target);
        if (shape.inlined)
            ibv_wr_set_inline_data(qp, loopback.memory, BYTES);
        else
            ibv_wr_set_sge(qp, job->source.lkey, job->source.addr, BYTES);
    } while (++n != end);
    CHECK(!ibv_wr_complete(qp));
}

STAMPED void post(struct job *job, struct direct *d, uint32_t n, const struct shape shape)
{
    struct ibv_send_wr *bad;

    if (shape.way == DIRECT)
        post_direct(d, n, shape.singly ? 1 : job->list, shape);
    else if (shape.way == EXTENDED)
        post_extended(job, n, shape);
    else
        CHECK(!ibv_post_send(job->qp, &job->requests[n % DEPTH], &bad));
}

STAMPED uint32_t reap_direct(struct direct *d, uint32_t most)
{
    uint32_t found = 0;

    for (; found < most; found++, d->consumed++) {
        const uint8_t mark = __atomic_load_n(&d->cqes[d->consumed % DEPTH].op_own, __ATOMIC_ACQUIRE);

        if (mark != (MLX5_CQE_REQ << 4 | d->consumed / DEPTH % 2)) {
            CHECK(mark >> 4 != MLX5_CQE_REQ_ERR);
            break;
        }
    }
    *d->cq_record = htobe32(d->consumed & 0xffffff);
    return found;
}

STAMPED uint32_t reap(const struct job *job, struct direct *d, uint32_t most, const struct shape shape)
{
    static struct ibv_poll_cq_attr attr;
    struct ibv_wc wc[DEPTH];
    int found = 0;

    if (shape.way == DIRECT)
        return reap_direct(d, most);
    if (shape.way == CLASSIC) {
        CHECK((found = ibv_poll_cq(ibv_cq_ex_to_cq(job->cq), (int)most, wc)) >= 0);
        for (int i = 0; i < found; i++)
            CHECK(!wc[i].status);
    } else if (!ibv_start_poll(job->cq, &attr)) {
        do
            CHECK(!job->cq->status);
        while (++found < (int)most && !ibv_next_poll(job->cq));
        ibv_end_poll(job->cq);
    }
    return (uint32_t)found;
}

STAMPED void run(struct job *job, const struct shape shape)
{
    static volatile uint64_t stamps[DEPTH];
    struct direct d = job->direct;
    const uint32_t count = job->count, list = shape.singly ? 1 : job->list;

    for (uint32_t n = 0; shape.reads && n < count; n++) {
        post(job, &d, n, shape);
        while (!reap(job, &d, 1, shape))
            continue;
        stamps[n % DEPTH] = ticks();
    }
    for (uint32_t posted = 0, done = 0; !shape.reads && done < count;) {
        for (const uint32_t end = done + DEPTH < count ? done + DEPTH : count; posted + list <= end;
             posted += list)
            post(job, &d, posted, shape);
        done += reap(job, &d, DEPTH, shape) * job->every;
    }
    (void)stamps[0];
}

STAMPED void run_way(struct job *job, enum way way, struct shape shape)
{
    if (shape.reads)
        run(job, (struct shape){.way = way, .reads = true, .singly = true});
    else if (shape.inlined && shape.singly)
        run(job, (struct shape){.way = way, .inlined = true, .singly = true});
    else if (shape.inlined)
        run(job, (struct shape){.way = way, .inlined = true});
    else if (shape.singly)
        run(job, (struct shape){.way = way, .singly = true});
    else
        run(job, (struct shape){.way = way});
}

static void take_over(struct job *job, struct shape shape)
{
    static segment controls[DEPTH];
    struct mlx5dv_qp qp = {0};
    struct mlx5dv_cq cq = {0};
    struct mlx5dv_obj wanted = {.qp = {job->qp, &qp}, .cq = {ibv_cq_ex_to_cq(job->cq), &cq}};
    struct direct *d = &job->direct;

    CHECK(!mlx5dv_init_obj(&wanted, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ));
    CHECK(qp.sq.wqe_cnt == DEPTH && qp.bf.size && cq.cqe_cnt == DEPTH && cq.cqe_size == sizeof *d->cqes);
    *d = (struct direct){.sq = qp.sq.buf,
                         .controls = controls,
                         .sq_record = &qp.dbrec[MLX5_SND_DBR],
                         .cq_record = cq.dbrec,
                         .flame = (uintptr_t)qp.bf.reg,
                         .half = qp.bf.size,
                         .cqes = cq.buf};
    for (size_t i = 0; i < DEPTH; i++)
        mlx5dv_set_ctrl_seg((void *)&controls[i], 0, 0, 0, job->qp->qp_num,
                            job->requests[i].send_flags & IBV_SEND_SIGNALED ? MLX5_WQE_CTRL_CQ_UPDATE : 0,
                            WQE_SEGMENTS, 0, 0);
    memcpy(&d->remote, &(struct mlx5_wqe_raddr_seg){htobe64(job->target), htobe32(job->rkey), 0},
           sizeof d->remote);
    if (shape.inlined)
        d->data[0] = htobe32(MLX5_INLINE_SEG | BYTES);
    else
        mlx5dv_set_data_seg((void *)&d->data, BYTES, job->source.lkey, job->source.addr);
}

static void set_up(struct job *job, struct shape shape)
{
    struct ibv_cq_init_attr_ex cq = {.cqe = DEPTH - 1,
                                     .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
                                     .flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED};
    struct ibv_qp *peer;

    loopback_open(&loopback);
    CHECK(job->cq = ibv_create_cq_ex(loopback.context, &cq));
    struct ibv_qp_init_attr_ex attr = {.send_cq = ibv_cq_ex_to_cq(job->cq),
                                       .recv_cq = ibv_cq_ex_to_cq(job->cq),
                                       .cap = {DEPTH, 0, 1, 0, BYTES},
                                       .qp_type = IBV_QPT_RC,
                                       .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                       .pd = loopback.unlocked,
                                       .send_ops_flags =
                                           IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ};
    CHECK((job->qp = ibv_create_qp_ex(loopback.context, &attr)) &&
          (peer = ibv_create_qp_ex(loopback.context, &attr)));
    loopback_join(job->qp, peer, 0);
    loopback_join(peer, job->qp, 0);
    job->source = (struct ibv_sge){(uintptr_t)loopback.memory, BYTES, loopback.mr->lkey};
    job->target = (uintptr_t)loopback.memory + TARGET;
    job->rkey = loopback.mr->rkey;
    for (uint32_t i = 0; i < DEPTH; i++)
        job->requests[i] = (struct ibv_send_wr){.next = (i + 1) % job->list ? &job->requests[i + 1] : NULL,
                                                .sg_list = &job->source,
                                                .num_sge = 1,
                                                .opcode = shape.reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
                                                .send_flags = ((i + 1) % job->every ? 0 : IBV_SEND_SIGNALED) |
                                                              (shape.inlined ? IBV_SEND_INLINE : 0),
                                                .wr.rdma = {job->target, job->rkey}};
    if (shape.way == DIRECT)
        take_over(job, shape);
}

int main(int argc, char **argv)
{
    static struct job job = {.list = 1, .every = 1};
    static const char *const ways[] = {"classic", "extended", "direct"};
    struct shape shape = {.reads = argc == 4 && !strcmp(argv[2], "read"), .inlined = argc == 7};

    while (argc > 1 && shape.way <= DIRECT && strcmp(argv[1], ways[shape.way]) != 0)
        shape.way++;
    if (shape.way > DIRECT || (!shape.reads && (argc < 6 || strcmp(argv[2], "write") != 0))) {
        fputs("usage: floor classic|extended|direct write COUNT LIST EVERY [inline] | read COUNT\n", stderr);
        return 2;
    }
    job.count = (uint32_t)(atoi(argv[3]) + DEPTH - 1) / DEPTH * DEPTH;
    if (!shape.reads) {
        job.list = (uint32_t)atoi(argv[4]);
        job.every = (uint32_t)atoi(argv[5]);
    }
    CHECK(job.count && job.list && job.every && DEPTH % job.list == 0 && DEPTH % job.every == 0);
    shape.singly = job.list == 1;
    set_up(&job, shape);
    memcpy(loopback.memory + (shape.reads ? TARGET : 0), "a message", BYTES);
    if (shape.way == DIRECT)
        run_way(&job, DIRECT, shape);
    else if (shape.way == EXTENDED)
        run_way(&job, EXTENDED, shape);
    else
        run_way(&job, CLASSIC, shape);
    CHECK(!memcmp(loopback.memory, loopback.memory + TARGET, BYTES));
    return 0;
}
