/*
 * The least that a program can do per operation: the lower bound for a benchmark's cost, and the reference
 * for its latency. One-sided operations need nothing of their target, so one QP is connected to itself.
 */
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { POLL_BATCH = 16, MAX_DEPTH = 4096, MAX_TICKS = 1 << 22 };

static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct ibv_mr *mr;
static struct ibv_sge sge;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "floor: %s failed\n", what);
    exit(1);
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static uint64_t ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return (uint64_t)now_ns();
#endif
}

static void set_up(uint32_t depth, uint32_t size)
{
    const unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = devices && devices[0] ? ibv_open_device(devices[0]) : NULL;
    struct ibv_port_attr port = {0};
    require(context && !ibv_query_port(context, 1, &port), "opening a device");
    ibv_free_device_list(devices);
    struct ibv_pd *pd = ibv_alloc_pd(context);
    void *buffer = calloc(2, size);
    require(pd && buffer, "allocating");
    mr = ibv_reg_mr(pd, buffer, 2 * (size_t)size, access);
    cq = ibv_create_cq(context, (int)depth, NULL, NULL, 0);
    qp = ibv_create_qp(pd,
                       &(struct ibv_qp_init_attr){
                           .send_cq = cq, .recv_cq = cq, .cap = {depth, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC});
    require(mr && cq && qp, "creating the QP");
    sge = (struct ibv_sge){(uintptr_t)buffer, size, mr->lkey};
    struct ibv_qp_attr attr = {.path_mtu = port.active_mtu,
                               .dest_qp_num = qp->qp_num,
                               .qp_access_flags = access,
                               .ah_attr = {.dlid = port.lid, .port_num = 1},
                               .max_rd_atomic = 1,
                               .max_dest_rd_atomic = 1,
                               .port_num = 1,
                               .timeout = 14,
                               .retry_cnt = 7};
    const int masks[] = {IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                         IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                             IBV_QP_MAX_QP_RD_ATOMIC};
    for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
        require(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state - IBV_QPS_INIT]), "connecting");
}

static void tear_down(void)
{
    struct ibv_pd *pd = mr->pd;
    struct ibv_context *context = mr->context;
    void *buffer = mr->addr;
    require(!ibv_destroy_qp(qp) && !ibv_destroy_cq(cq) && !ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd) &&
                !ibv_close_device(context),
            "closing");
    free(buffer);
}

static struct ibv_send_wr request(enum ibv_wr_opcode opcode, bool signalled)
{
    return (struct ibv_send_wr){.sg_list = &sge,
                                .num_sge = 1,
                                .opcode = opcode,
                                .send_flags = signalled ? IBV_SEND_SIGNALED : 0,
                                .wr.rdma = {sge.addr + sge.length, mr->rkey}};
}

static uint64_t reap(void)
{
    struct ibv_wc wc[POLL_BATCH];
    const int count = ibv_poll_cq(cq, POLL_BATCH, wc);
    /* After an error every later completion is one too. */
    require(!count || (count > 0 && !wc[count - 1].status), "a request");
    return (uint64_t)count;
}

/* A round is the longer of a batch and a signal interval, built once, so that the loop only posts. */
static void run_writes(uint64_t count, uint64_t depth, uint64_t batch, uint64_t interval, uint64_t size)
{
    static struct ibv_send_wr wrs[MAX_DEPTH];
    const uint64_t round = batch > interval ? batch : interval;
    require(round <= depth && depth <= MAX_DEPTH && round % batch == 0 && round % interval == 0,
            "fitting batch and interval into each other and the depth");
    set_up((uint32_t)depth, (uint32_t)size);
    for (uint64_t i = 0; i < round; i++) {
        wrs[i] = request(IBV_WR_RDMA_WRITE, (i + 1) % interval == 0);
        wrs[i].next = (i + 1) % batch ? &wrs[i + 1] : NULL;
    }
    struct ibv_qp *const sender = qp;
    struct ibv_send_wr *bad;
    uint64_t posted = 0, done = 0;
    const double start = now_ns();
    for (; posted < count; posted += round) {
        while (posted + round - done > depth)
            done += reap() * interval;
        for (struct ibv_send_wr *wr = wrs; wr < wrs + round; wr += batch)
            require(!ibv_post_send(sender, wr, &bad), "posting");
    }
    while (done < posted)
        done += reap() * interval;
    const double ns = (now_ns() - start) / (double)posted;
    printf("floor: writes=%lu ns_per_write=%.2f gbps=%.4f\n", posted, ns, (double)size * 8 / ns);
}

static void run_reads(uint64_t count, uint64_t size)
{
    static uint32_t histogram[MAX_TICKS];
    set_up(1, (uint32_t)size);
    struct ibv_send_wr wr = request(IBV_WR_RDMA_READ, true), *bad;
    struct ibv_wc wc;
    const double start = now_ns();
    const uint64_t first = ticks();
    uint64_t before = first;
    for (uint64_t left = count; left; left--) {
        int polled;
        require(!ibv_post_send(qp, &wr, &bad), "posting");
        while (!(polled = ibv_poll_cq(cq, 1, &wc)))
            continue;
        const uint64_t after = ticks();
        require(polled > 0 && !wc.status, "a request");
        histogram[after - before < MAX_TICKS ? after - before : MAX_TICKS - 1]++;
        before = after;
    }
    const double ns = now_ns() - start;
    uint64_t median = 0;
    for (uint64_t below = histogram[0]; below * 2 < count;)
        below += histogram[++median];
    require(median < MAX_TICKS - 1, "fitting the median into the histogram");
    printf("floor: reads=%lu median_ns=%.1f mean_ns=%.1f\n", count,
           (double)median * ns / (double)(before - first), ns / (double)count);
}

static uint64_t positive(const char *text)
{
    char *rest;
    const long long value = strtoll(text, &rest, 10);
    require(value > 0 && value <= UINT32_MAX && !*rest, "reading a positive number");
    return (uint64_t)value;
}

int main(int argc, char **argv)
{
    if (argc == 7 && !strcmp(argv[1], "write")) {
        run_writes(positive(argv[2]), positive(argv[3]), positive(argv[4]), positive(argv[5]),
                   positive(argv[6]));
    } else if (argc == 4 && !strcmp(argv[1], "read")) {
        run_reads(positive(argv[2]), positive(argv[3]));
    } else {
        fputs("usage: floor write COUNT DEPTH BATCH SIGNAL_INTERVAL SIZE\n       floor read COUNT SIZE\n",
              stderr);
        return 2;
    }
    tear_down();
    return 0;
}
