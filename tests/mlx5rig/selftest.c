/* The rules that ordinary programs never test, because they keep them. Each case gets fresh queues. */
#include "loopback.h"

#include <errno.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

enum { TARGET = 4096, SECONDS = 5 };

static struct loopback l;
static struct ibv_comp_channel *channel;
static struct ibv_cq *sent, *received;
static struct ibv_qp *a, *b;

static struct ibv_qp *new_qp(uint32_t sends, uint32_t inline_bytes, bool signal_all)
{
    return ibv_create_qp(l.pd, &(struct ibv_qp_init_attr){.send_cq = sent,
                                                          .recv_cq = received,
                                                          .cap = {sends, 8, 2, 1, inline_bytes},
                                                          .qp_type = IBV_QPT_RC,
                                                          .sq_sig_all = signal_all});
}

static void start(uint8_t rnr_retry, bool signal_all)
{
    CHECK(sent = ibv_create_cq(l.context, 3, NULL, NULL, 0));
    CHECK(received = ibv_create_cq(l.context, 8, NULL, channel, 0));
    CHECK((a = new_qp(8, 300, signal_all)) && (b = new_qp(8, 0, false)));
    loopback_join(a, b, rnr_retry);
    loopback_join(b, a, rnr_retry);
    for (size_t i = 0; i < sizeof l.memory; i++)
        l.memory[i] = i < TARGET ? (uint8_t)(i % 251 + 1) : 0;
}

static void finish(void)
{
    CHECK(!ibv_destroy_qp(a) && (!b || !ibv_destroy_qp(b)) && !ibv_destroy_cq(sent) &&
          !ibv_destroy_cq(received));
}

static void post(enum ibv_wr_opcode opcode, uint32_t length, unsigned flags, uint32_t lkey, uint32_t rkey)
{
    struct ibv_sge sge = {(uintptr_t)l.memory, length, lkey};
    struct ibv_send_wr wr = {.sg_list = &sge, .num_sge = 1, .opcode = opcode, .send_flags = flags}, *bad;

    wr.wr.rdma.remote_addr = (uintptr_t)l.memory + TARGET;
    wr.wr.rdma.rkey = rkey;
    CHECK(!ibv_post_send(a, &wr, &bad));
}

static void post_good(enum ibv_wr_opcode opcode, uint32_t length, unsigned flags)
{
    post(opcode, length, flags | IBV_SEND_SIGNALED, l.mr->lkey, l.mr->rkey);
}

static void post_receive(uint32_t length)
{
    struct ibv_sge sge = {(uintptr_t)l.memory + TARGET, length, l.mr->lkey};
    struct ibv_recv_wr *bad;

    CHECK(!ibv_post_recv(b, &(struct ibv_recv_wr){.sg_list = &sge, .num_sge = 1}, &bad));
}

static enum ibv_wc_status next_status(struct ibv_cq *cq)
{
    struct ibv_wc wc;

    for (const time_t end = time(NULL) + SECONDS; !ibv_poll_cq(cq, 1, &wc); usleep(100))
        CHECK(time(NULL) < end);
    return wc.status;
}

static bool is_readable(int fd, int ms)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, ms) == 1;
}

static enum ibv_event_type next_async_event(void)
{
    struct ibv_async_event event;

    CHECK(is_readable(l.context->async_fd, 1000 * SECONDS) && !ibv_get_async_event(l.context, &event));
    ibv_ack_async_event(&event);
    return event.event_type;
}

static void limits(void)
{
    struct ibv_qp *qp;

    CHECK(!new_qp(1, 829, false) && !new_qp(8193, 0, false));
    CHECK((qp = new_qp(1, 828, false)) && !ibv_destroy_qp(qp) && (qp = new_qp(8192, 0, false)));
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1};
    const int needed = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    CHECK(ibv_modify_qp(qp, &attr, needed & ~IBV_QP_PORT) == EINVAL);
    CHECK(ibv_modify_qp(qp, &attr, needed | IBV_QP_QKEY) == EINVAL);
    CHECK(!ibv_modify_qp(qp, &attr, needed) && !ibv_destroy_qp(qp));
    CHECK(!ibv_query_qp(a, &attr, 0, &(struct ibv_qp_init_attr){0}) && attr.max_rd_atomic == 4);
    CHECK(ibv_destroy_cq(sent) == EBUSY);
}

static void wqes_wrap_and_the_counter_too(void)
{
    for (uint32_t i = 0; i < 20000; i++) {
        const uint32_t length = 300 - i % 100;

        memset(l.memory + TARGET, 0, 301);
        post_good(IBV_WR_RDMA_WRITE, length, IBV_SEND_INLINE);
        CHECK(!next_status(sent) && !memcmp(l.memory, l.memory + TARGET, length) &&
              !l.memory[TARGET + length]);
    }
}

static void small_receives_ride_in_the_cqe(void)
{
    for (uint32_t length = 32; length <= 33; length++) {
        l.memory[TARGET] = 0;
        post_receive(64);
        post_good(IBV_WR_SEND, length, 0);
        CHECK(!next_status(sent) && !l.memory[TARGET] == (length == 32));
        CHECK(!next_status(received) && !memcmp(l.memory, l.memory + TARGET, length));
    }
}

static void small_replies_ride_in_the_cqe(void)
{
    post_good(IBV_WR_RDMA_READ, 32, 0);
    usleep(20000);
    CHECK(l.memory[0] && !next_status(sent) && !l.memory[0] && l.memory[32]);
}

static void a_send_waits_for_a_receive(void)
{
    post_good(IBV_WR_SEND, 8, 0);
    usleep(5000);
    CHECK(!ibv_poll_cq(sent, 1, &(struct ibv_wc){0}));
    post_receive(8);
    CHECK(!next_status(sent) && !next_status(received));
}

static void rnr_retries_run_out(void)
{
    post_good(IBV_WR_SEND, 8, 0);
    CHECK(next_status(sent) == IBV_WC_RNR_RETRY_EXC_ERR);
}

static void nobody_answers(void)
{
    CHECK(!ibv_destroy_qp(b));
    b = NULL;
    post_good(IBV_WR_RDMA_WRITE, 8, 0);
    CHECK(next_status(sent) == IBV_WC_RETRY_EXC_ERR);
}

static void a_bad_lkey_flushes_the_rest(void)
{
    post(IBV_WR_RDMA_WRITE, 8, 0, l.mr->lkey + 1, l.mr->rkey);
    post(IBV_WR_RDMA_WRITE, 8, 0, l.mr->lkey, l.mr->rkey);
    CHECK(next_status(sent) == IBV_WC_LOC_PROT_ERR);
    CHECK(next_status(sent) == IBV_WC_WR_FLUSH_ERR && !l.memory[TARGET]);
}

static void an_overreach_ends_both(void)
{
    post_receive(8);
    post_good(IBV_WR_RDMA_WRITE, sizeof l.memory - TARGET + 1, 0);
    CHECK(next_status(sent) == IBV_WC_REM_ACCESS_ERR && next_status(received) == IBV_WC_WR_FLUSH_ERR);
    CHECK(next_async_event() == IBV_EVENT_QP_ACCESS_ERR);
}

static void a_receive_is_too_short(void)
{
    post_receive(100);
    post_good(IBV_WR_SEND, 101, 0);
    CHECK(next_status(sent) == IBV_WC_REM_INV_REQ_ERR && next_status(received) == IBV_WC_LOC_LEN_ERR);
}

/* This leaves an event unread, which must not hold up the QP's destruction. */
static void a_cq_overruns(void)
{
    for (int i = 0; i < 5; i++)
        post_good(IBV_WR_RDMA_WRITE, 8, 0);
    CHECK(next_async_event() == IBV_EVENT_CQ_ERR);
}

static void only_solicited_sends_wake(void)
{
    CHECK(!ibv_req_notify_cq(received, 1));
    for (unsigned flags = 0; flags <= IBV_SEND_SOLICITED; flags += IBV_SEND_SOLICITED) {
        post_receive(8);
        post_good(IBV_WR_SEND, 8, flags);
        CHECK(!next_status(sent) && is_readable(channel->fd, 0) == !!flags);
    }
}

/* Returns the syndrome that a write gets, built by hand with the given index and length. */
static uint8_t syndrome_by_hand(uint16_t index, uint32_t length)
{
    struct mlx5dv_qp qp = {0};
    struct mlx5dv_cq cq = {0};

    CHECK(!mlx5dv_init_obj(&(struct mlx5dv_obj){.qp = {a, &qp}, .cq = {sent, &cq}},
                           MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ));
    struct mlx5_wqe_raddr_seg *remote = (void *)((struct mlx5_wqe_ctrl_seg *)qp.sq.buf + 1);
    const volatile struct mlx5_err_cqe *cqe = cq.buf;
    mlx5dv_set_ctrl_seg(qp.sq.buf, index, MLX5_OPCODE_RDMA_WRITE, 0, a->qp_num, MLX5_WQE_CTRL_CQ_UPDATE, 3, 0,
                        0);
    *remote = (struct mlx5_wqe_raddr_seg){htobe64((uintptr_t)l.memory + TARGET), htobe32(l.mr->rkey), 0};
    mlx5dv_set_data_seg((void *)(remote + 1), length, l.mr->lkey, (uintptr_t)l.memory);
    __atomic_store_n(&qp.dbrec[MLX5_SND_DBR], htobe32(1), __ATOMIC_SEQ_CST);
    *(volatile uint64_t *)qp.bf.reg = *(uint64_t *)qp.sq.buf;
    for (const time_t end = time(NULL) + SECONDS; cqe->op_own >> 4 == MLX5_CQE_INVALID; usleep(100))
        CHECK(time(NULL) < end);
    return cqe->op_own >> 4 == MLX5_CQE_REQ_ERR ? cqe->syndrome : 0;
}

static void a_wqe_by_hand_works(void)
{
    CHECK(!syndrome_by_hand(0, 8) && !memcmp(l.memory, l.memory + TARGET, 8));
}

static void a_wrong_index_is_refused(void)
{
    CHECK(syndrome_by_hand(UINT16_MAX, 8) == MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
}

static void a_count_of_zero_is_not_empty(void)
{
    CHECK(syndrome_by_hand(0, 0) == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR);
}

int main(void)
{
    static const struct {
        void (*run)(void);
        uint8_t rnr_retry;
        bool signal_all;
    } cases[] = {
        {.run = limits},
        {.run = wqes_wrap_and_the_counter_too},
        {.run = small_receives_ride_in_the_cqe},
        {.run = small_replies_ride_in_the_cqe, .signal_all = true},
        {.run = a_send_waits_for_a_receive, .rnr_retry = 7},
        {.run = rnr_retries_run_out, .rnr_retry = 2},
        {.run = nobody_answers},
        {.run = a_bad_lkey_flushes_the_rest},
        {.run = an_overreach_ends_both},
        {.run = a_receive_is_too_short},
        {.run = a_cq_overruns},
        {.run = only_solicited_sends_wake},
        {.run = a_wqe_by_hand_works},
        {.run = a_wrong_index_is_refused},
        {.run = a_count_of_zero_is_not_empty},
    };

    loopback_open(&l);
    CHECK(channel = ibv_create_comp_channel(l.context));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        start(cases[i].rnr_retry, cases[i].signal_all);
        cases[i].run();
        finish();
        CHECK(!is_readable(l.context->async_fd, 0) && !is_readable(channel->fd, 0));
    }
    return 0;
}
