/*
 * Proves that the simulated device is strict and that its faults fire. Settings are read once in a process,
 * so each scenario runs in a new one, with the library that lies beside this program preloaded.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) check(condition, __LINE__, #condition)

enum {
    DEPTH = 4,
    SIZE = 64,
    QKEY = 7,
    PATIENCE_S = 60,
    ACCESS =
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
};

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_comp_channel *channel;
static struct ibv_mr *mr;
static struct ibv_qp *sender, *receiver;
static struct ibv_port_attr port;
static struct {
    _Alignas(8) uint8_t from[SIZE], to[2 * SIZE];
} memory;
static struct ibv_sge source, sink;
static uint32_t rkey;
static uint8_t rnr_retry = 7;

static void check(bool condition, int line, const char *text)
{
    if (condition)
        return;
    fprintf(stderr, "selftest.c:%d: %s\n", line, text);
    _exit(1);
}

static struct ibv_qp_init_attr_ex qp_wishes(enum ibv_qp_type type, int cq_size)
{
    struct ibv_cq *cq = ibv_create_cq(context, cq_size, NULL, channel, 0);
    return (struct ibv_qp_init_attr_ex){.send_cq = cq,
                                        .recv_cq = cq,
                                        .cap = {DEPTH, DEPTH, 1, 1, SIZE / 2},
                                        .qp_type = type,
                                        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                        .pd = pd,
                                        .send_ops_flags = IBV_QP_EX_WITH_SEND};
}

static struct ibv_qp *new_qp(enum ibv_qp_type type, int cq_size)
{
    struct ibv_qp_init_attr_ex init = qp_wishes(type, cq_size);
    struct ibv_qp *qp = ibv_create_qp_ex(context, &init);
    CHECK(qp);
    return qp;
}

static void connect_qp(struct ibv_qp *qp, const struct ibv_qp *peer)
{
    const bool rc = qp->qp_type == IBV_QPT_RC, ud = qp->qp_type == IBV_QPT_UD;
    struct ibv_qp_attr attr = {.path_mtu = IBV_MTU_4096,
                               .qkey = QKEY,
                               .dest_qp_num = peer->qp_num,
                               .qp_access_flags = ACCESS,
                               .ah_attr = {.dlid = port.lid, .port_num = 1},
                               .max_rd_atomic = 1,
                               .max_dest_rd_atomic = 1,
                               .min_rnr_timer = 1,
                               .port_num = 1,
                               .timeout = 1,
                               .rnr_retry = rnr_retry};
    const int masks[] = {
        IBV_QP_PKEY_INDEX | IBV_QP_PORT | (ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
        (ud ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
            (rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0),
        IBV_QP_SQ_PSN |
            (rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0)};
    for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
        CHECK(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state - IBV_QPS_INIT]));
}

static void new_pair(enum ibv_qp_type type, int cq_size)
{
    sender = new_qp(type, cq_size);
    receiver = new_qp(type, cq_size);
    connect_qp(sender, receiver);
    connect_qp(receiver, sender);
    source = (struct ibv_sge){(uintptr_t)memory.from, SIZE, mr->lkey};
    sink = (struct ibv_sge){(uintptr_t)memory.to, 2 * SIZE, mr->lkey};
    rkey = mr->rkey;
}

static void set_up(void)
{
    struct ibv_context **contexts = rdma_get_devices(NULL);
    CHECK(contexts && !strcmp(ibv_get_device_name(contexts[0]->device), "simnic0"));
    context = contexts[0];
    rdma_free_devices(contexts);
    CHECK(!ibv_query_port(context, 1, &port));
    pd = ibv_alloc_pd(context);
    channel = ibv_create_comp_channel(context);
    mr = ibv_reg_mr(pd, &memory, sizeof memory, ACCESS);
    memset(memory.from, 1, SIZE);
    new_pair(IBV_QPT_RC, DEPTH);
}

static int post(enum ibv_wr_opcode opcode, unsigned flags)
{
    struct ibv_send_wr *bad, wr = {.wr_id = 9,
                                   .sg_list = &source,
                                   .num_sge = 1,
                                   .opcode = opcode,
                                   .send_flags = flags,
                                   .imm_data = 5,
                                   .wr.rdma = {sink.addr, rkey}};
    if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
        wr.wr.atomic.compare_add = 3;
        wr.wr.atomic.swap = 8;
        wr.wr.atomic.rkey = rkey;
    } else if (sender->qp_type == IBV_QPT_UD) {
        wr.wr.ud.ah = ibv_create_ah(pd, &(struct ibv_ah_attr){.dlid = port.lid, .port_num = 1});
        wr.wr.ud.remote_qpn = receiver->qp_num;
        wr.wr.ud.remote_qkey = QKEY;
    }
    return ibv_post_send(sender, &wr, &bad);
}

static int post_receive(void)
{
    struct ibv_recv_wr *bad, wr = {.sg_list = &sink, .num_sge = 1};
    return receiver->srq ? ibv_post_srq_recv(receiver->srq, &wr, &bad) : ibv_post_recv(receiver, &wr, &bad);
}

static struct ibv_wc await(const struct ibv_qp *qp)
{
    struct ibv_wc wc;
    while (!ibv_poll_cq(qp->send_cq, 1, &wc))
        usleep(10);
    return wc;
}

static bool is_quiet(const struct ibv_qp *qp)
{
    return !ibv_poll_cq(qp->send_cq, 1, &(struct ibv_wc){0});
}

static enum ibv_wc_status run(enum ibv_wr_opcode opcode)
{
    CHECK(!post(opcode, IBV_SEND_SIGNALED));
    return await(sender).status;
}

static struct ibv_wc exchange(enum ibv_wr_opcode opcode)
{
    CHECK(!post_receive() && !run(opcode));
    return await(receiver);
}

static void operations_move_data(void)
{
    CHECK(!run(IBV_WR_RDMA_WRITE) && !memcmp(memory.from, memory.to, SIZE) && !memory.to[SIZE]);
    memset(memory.to, 0, SIZE);
    CHECK(!run(IBV_WR_RDMA_READ) && !memory.from[SIZE - 1]);
    source.length = 8;
    CHECK(!run(IBV_WR_ATOMIC_FETCH_AND_ADD) && memory.to[0] == 3 && !memory.from[0]);
    CHECK(!run(IBV_WR_ATOMIC_CMP_AND_SWP) && memory.to[0] == 8 && memory.from[0] == 3);
    CHECK(!run(IBV_WR_ATOMIC_CMP_AND_SWP) && memory.to[0] == 8 && memory.from[0] == 8);
    const struct ibv_wc wc = exchange(IBV_WR_RDMA_WRITE_WITH_IMM);
    CHECK(wc.opcode == IBV_WC_RECV_RDMA_WITH_IMM && wc.imm_data == 5 && wc.byte_len == 8);
    source.length = 0;
    CHECK(!exchange(IBV_WR_SEND_WITH_IMM).byte_len);
}

static void queues_are_exact(void)
{
    for (int i = 0; i < DEPTH; i++)
        CHECK(!post(IBV_WR_RDMA_WRITE, i == 1 ? IBV_SEND_SIGNALED : 0) && !post_receive());
    CHECK(post(IBV_WR_RDMA_WRITE, 0) == ENOMEM && post_receive() == ENOMEM);
    CHECK(await(sender).byte_len != SIZE);
    CHECK(post(IBV_WR_RDMA_WRITE, IBV_SEND_INLINE) == ENOMEM);
    CHECK(!post(IBV_WR_RDMA_WRITE, 0) && !post(IBV_WR_RDMA_WRITE, 0) && post(IBV_WR_RDMA_WRITE, 0) == ENOMEM);
}

static void shared_queue_is_exact(void)
{
    struct ibv_qp_init_attr_ex init = qp_wishes(IBV_QPT_RC, DEPTH);
    init.srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {1, 1, 0}});
    receiver = ibv_create_qp_ex(context, &init);
    sender = new_qp(IBV_QPT_RC, DEPTH);
    connect_qp(sender, receiver);
    connect_qp(receiver, sender);
    CHECK(exchange(IBV_WR_SEND).qp_num == receiver->qp_num);
    CHECK(!post_receive());
    CHECK(post_receive() == ENOMEM && ibv_destroy_srq(init.srq) == EBUSY);
}

static void cq_overruns(void)
{
    struct ibv_async_event event;
    new_pair(IBV_QPT_RC, 1);
    CHECK(!post(IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED) && !post(IBV_WR_RDMA_READ, IBV_SEND_SIGNALED));
    CHECK(!ibv_get_async_event(context, &event) && event.event_type == IBV_EVENT_CQ_ERR);
}

static void expect_failure(enum ibv_wr_opcode opcode, enum ibv_wc_status status)
{
    CHECK(!post(opcode, 0));
    const struct ibv_wc wc = await(sender);
    CHECK(wc.status == status && wc.wr_id == 9 && wc.qp_num == sender->qp_num && wc.opcode > IBV_WC_RECV);
    CHECK(run(opcode) == IBV_WC_WR_FLUSH_ERR);
    new_pair(IBV_QPT_RC, DEPTH);
}

static void memory_is_protected(void)
{
    rkey = mr->lkey;
    expect_failure(IBV_WR_RDMA_WRITE, IBV_WC_REM_ACCESS_ERR);
    source.lkey = mr->rkey;
    expect_failure(IBV_WR_RDMA_WRITE, IBV_WC_LOC_PROT_ERR);
    sink.addr += SIZE + 1;
    expect_failure(IBV_WR_RDMA_READ, IBV_WC_REM_ACCESS_ERR);
    rkey = ibv_reg_mr(pd, &memory, sizeof memory, IBV_ACCESS_REMOTE_READ)->rkey;
    expect_failure(IBV_WR_RDMA_WRITE, IBV_WC_REM_ACCESS_ERR);
    rkey = ibv_reg_mr(ibv_alloc_pd(context), &memory, sizeof memory, ACCESS)->rkey;
    expect_failure(IBV_WR_RDMA_WRITE, IBV_WC_REM_ACCESS_ERR);
    sink.length = SIZE - 1;
    CHECK(!post_receive());
    expect_failure(IBV_WR_SEND, IBV_WC_REM_INV_REQ_ERR);
    CHECK(!memory.to[0]);
}

static void states_are_checked(void)
{
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1};
    CHECK(!post_receive());
    CHECK(!ibv_modify_qp(receiver, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
    CHECK(await(receiver).status == IBV_WC_WR_FLUSH_ERR && run(IBV_WR_SEND) == IBV_WC_RETRY_EXC_ERR);
    CHECK(ibv_modify_qp(sender, &attr, IBV_QP_STATE) == EINVAL);
    sender = receiver = new_qp(IBV_QPT_RC, DEPTH);
    CHECK(ibv_modify_qp(sender, &attr, IBV_QP_STATE | IBV_QP_PORT) == EINVAL);
    CHECK(post(IBV_WR_SEND, 0) == EINVAL && post_receive() == EINVAL);
    new_pair(IBV_QPT_UC, DEPTH);
    CHECK(post(IBV_WR_RDMA_READ, 0) == EINVAL);
}

static void objects_in_use_stay(void)
{
    struct ibv_td *td = ibv_alloc_td(context, &(struct ibv_td_init_attr){0});
    struct ibv_pd *parent =
        ibv_alloc_parent_domain(context, &(struct ibv_parent_domain_init_attr){.pd = pd, .td = td});
    CHECK(ibv_dealloc_td(td) == EBUSY && !ibv_dealloc_pd(parent) && !ibv_dealloc_td(td));
    CHECK(ibv_dealloc_pd(pd) == EBUSY && ibv_destroy_cq(sender->send_cq) == EBUSY);
    CHECK(ibv_destroy_comp_channel(channel) == EBUSY);
}

static void extended_calls_are_checked(void)
{
    struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(sender);
    CHECK(!post_receive());
    ibv_wr_start(ex);
    ibv_wr_send(ex);
    ibv_wr_set_inline_data(ex, memory.from, 8);
    memory.from[0] = 2;
    CHECK(!ibv_wr_complete(ex) && await(receiver).byte_len == 8 && memory.to[0] == 1);
    ibv_wr_start(ex);
    ibv_wr_rdma_write(ex, rkey, sink.addr);
    ibv_wr_set_sge(ex, source.lkey, source.addr, SIZE);
    CHECK(ibv_wr_complete(ex) == EINVAL);
    struct ibv_cq_ex *cq = ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex){.cqe = 1});
    CHECK(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) == ENOENT);
    ibv_end_poll(cq);
}

static void sends_wait_for_receives(void)
{
    struct ibv_cq *cq;
    void *cq_context;
    CHECK(!ibv_req_notify_cq(receiver->recv_cq, 0) && !post(IBV_WR_SEND, IBV_SEND_SIGNALED) &&
          is_quiet(sender));
    CHECK(!fcntl(channel->fd, F_SETFL, O_NONBLOCK) && ibv_get_cq_event(channel, &cq, &cq_context) &&
          errno == EAGAIN);
    CHECK(!post_receive() && poll(&(struct pollfd){.fd = channel->fd, .events = POLLIN}, 1, -1) == 1);
    CHECK(!ibv_get_cq_event(channel, &cq, &cq_context) && cq == receiver->recv_cq && !is_quiet(receiver));
    CHECK(!await(sender).status);
    rnr_retry = 2;
    new_pair(IBV_QPT_RC, DEPTH);
    expect_failure(IBV_WR_SEND, IBV_WC_RNR_RETRY_EXC_ERR);
}

static void dmabuf_is_reached(void)
{
    uint8_t byte = 0;
    const int fd = memfd_create("buffer", 0);
    CHECK(!ftruncate(fd, SIZE));
    const struct ibv_mr *buffer = ibv_reg_dmabuf_mr(pd, 0, SIZE, 0, fd, ACCESS);
    if (getenv("SIMNIC_NO_DMABUF")) {
        CHECK(!buffer && errno == EOPNOTSUPP);
        return;
    }
    sink.addr = 0;
    rkey = buffer->rkey;
    CHECK(!run(IBV_WR_RDMA_WRITE) && pread(fd, &byte, 1, SIZE - 1) == 1 && byte == 1);
}

static void long_writes_move_nothing(void)
{
    CHECK(!run(IBV_WR_RDMA_WRITE) && !memory.to[0]);
    source.length = 8;
    CHECK(!run(IBV_WR_RDMA_WRITE) && memory.to[0]);
    source.length = SIZE;
    CHECK(!exchange(IBV_WR_SEND).status && memory.to[SIZE - 1]);
}

static void lengths_go_wrong(void)
{
    const uint32_t lengths[] = {SIZE, SIZE - 1, 0, SIZE};
    for (size_t i = 0; i < 4; i++)
        CHECK(exchange(IBV_WR_SEND).byte_len == lengths[i]);
}

static void completion_fails(void)
{
    CHECK(!run(IBV_WR_RDMA_WRITE));
    CHECK(run(IBV_WR_RDMA_READ) == IBV_WC_GENERAL_ERR && run(IBV_WR_RDMA_WRITE) == IBV_WC_WR_FLUSH_ERR);
}

static void byte_flips(void)
{
    for (int i = 1; i <= 3; i++)
        CHECK(!run(IBV_WR_RDMA_WRITE) && memory.to[SIZE / 2] == (i == 2 ? 0xfe : 1) &&
              memory.from[SIZE / 2] == 1);
}

static void datagrams_get_lost(void)
{
    new_pair(IBV_QPT_UD, DEPTH);
    CHECK(exchange(IBV_WR_SEND).byte_len == SIZE + 40 && !memory.to[39] && memory.to[40]);
    CHECK(!post_receive() && !run(IBV_WR_SEND) && is_quiet(receiver));
    new_pair(IBV_QPT_UC, DEPTH);
    CHECK(!exchange(IBV_WR_SEND).status && !post_receive() && !run(IBV_WR_SEND) && is_quiet(receiver));
}

static struct rdma_cm_id *expect_event(struct rdma_event_channel *events, enum rdma_cm_event_type type,
                                       uint8_t padded)
{
    struct rdma_cm_event *event;
    CHECK(!rdma_get_cm_event(events, &event) && event->event == type);
    const uint8_t *data = event->param.conn.private_data;
    CHECK(!padded || (event->param.conn.private_data_len == padded && data[0] == 'x' && !data[padded - 1]));
    struct rdma_cm_id *id = event->id;
    rdma_ack_cm_event(event);
    return id;
}

static struct ibv_qp *give_qp(struct rdma_cm_id *id)
{
    struct ibv_qp_init_attr_ex init = qp_wishes(IBV_QPT_RC, DEPTH);
    CHECK(!rdma_create_qp_ex(id, &init));
    return id->qp;
}

static struct rdma_conn_param greeting = {.private_data = "x", .private_data_len = 1, .rnr_retry_count = 7};

static void dial(const char *service)
{
    struct rdma_event_channel *events = rdma_create_event_channel();
    struct sockaddr_in6 address = {AF_INET6, (in_port_t)strtoul(service, NULL, 10),
                                   .sin6_addr = in6addr_loopback};
    for (int attempt = 0; attempt < 2; attempt++) {
        struct rdma_cm_id *id;
        CHECK(!rdma_create_id(events, &id, NULL, RDMA_PS_TCP));
        CHECK(!rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, 1));
        CHECK(!rdma_resolve_route(expect_event(events, RDMA_CM_EVENT_ADDR_RESOLVED, 0), 1));
        sender = give_qp(expect_event(events, RDMA_CM_EVENT_ROUTE_RESOLVED, 0));
        CHECK(!rdma_connect(id, &greeting));
        expect_event(events, attempt ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_REJECTED,
                     attempt ? 196 : 148);
    }
    CHECK(!run(IBV_WR_SEND));
    raise(SIGKILL);
}

static pid_t spawn(const char *scenario, const char *argument, int output)
{
    const pid_t child = fork();
    if (!child) {
        dup2(output, STDERR_FILENO);
        execl("/proc/self/exe", "selftest", scenario, argument, NULL);
        _exit(1);
    }
    return child;
}

static void peer_connects_and_dies(void)
{
    struct rdma_event_channel *events = rdma_create_event_channel();
    struct rdma_cm_id *listener, *id;
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
    char service[8];
    CHECK(!rdma_create_id(events, &listener, NULL, RDMA_PS_TCP));
    CHECK(!rdma_bind_addr(listener, (struct sockaddr *)&address) && listener->verbs &&
          !rdma_listen(listener, 1));
    snprintf(service, sizeof service, "%u", rdma_get_src_port(listener));
    const pid_t peer = spawn("dial", service, STDERR_FILENO);
    id = expect_event(events, RDMA_CM_EVENT_CONNECT_REQUEST, 56);
    CHECK(!rdma_reject(id, "x", 1) && !rdma_destroy_id(id));
    id = expect_event(events, RDMA_CM_EVENT_CONNECT_REQUEST, 56);
    receiver = give_qp(id);
    events = rdma_create_event_channel();
    CHECK(!rdma_migrate_id(id, events) && !post_receive() && !rdma_accept(id, &greeting));
    expect_event(events, RDMA_CM_EVENT_ESTABLISHED, 0);
    CHECK(await(receiver).byte_len == (getenv("SIMNIC_FAULT_ON") ? SIZE - 1 : SIZE) && memory.to[0]);
    expect_event(events, RDMA_CM_EVENT_DISCONNECTED, 0);
    CHECK(waitpid(peer, NULL, 0) == peer);
}

static struct scenario {
    const char *name;
    void (*run)(void);
    const char *settings, *exit_line_has;
} scenarios[] = {
#define SCENARIO(function, settings, exit_line_has)               \
    {                                                             \
#function " " settings, function, settings, exit_line_has \
    }
    SCENARIO(operations_move_data, "", "violations=0 leaked=7"),
    SCENARIO(queues_are_exact, "", "violations=4 "),
    SCENARIO(shared_queue_is_exact, "", "violations=2 "),
    SCENARIO(cq_overruns, "", "violations=1 "),
    SCENARIO(memory_is_protected, "", "violations=6 "),
    SCENARIO(states_are_checked, "", "violations=5 "),
    SCENARIO(objects_in_use_stay, "", "thread_domains=1 violations=4 "),
    SCENARIO(extended_calls_are_checked, "", "violations=2 "),
    SCENARIO(sends_wait_for_receives, "", " rnr=2 "),
    SCENARIO(sends_wait_for_receives, "SIMNIC_MODE=timed SIMNIC_DELAY_US=2000", "violations=0 "),
    SCENARIO(dmabuf_is_reached, "", "violations=0 "),
    SCENARIO(dmabuf_is_reached, "SIMNIC_NO_DMABUF=1", "violations=0 "),
    SCENARIO(long_writes_move_nothing, "SIMNIC_MODE=null SIMNIC_COPY_BELOW=9 SIMNIC_NAP=1", "wrs=3 "),
    SCENARIO(long_writes_move_nothing,
             "SIMNIC_MODE=timed SIMNIC_COPY_BELOW=9 SIMNIC_GBPS=0 SIMNIC_STALL_EVERY=2 SIMNIC_STALL_US=100",
             "true_min_ns=5000 true_mean_ns=38333 true_max_ns=105000 "),
    SCENARIO(lengths_go_wrong, "SIMNIC_FAULT_SHORT=2 SIMNIC_FAULT_EMPTY=3", "faults=2 "),
    SCENARIO(completion_fails, "SIMNIC_FAULT_STATUS=2", "faults=1 "),
    SCENARIO(byte_flips, "SIMNIC_FAULT_FLIP=2", "faults=1 "),
    SCENARIO(datagrams_get_lost, "SIMNIC_FAULT_DROP_EVERY=2", "dropped=2 faults=2 "),
    SCENARIO(peer_connects_and_dies, "SIMNIC_FAULT_SHORT=1", "faults=0 "),
    SCENARIO(peer_connects_and_dies, "SIMNIC_FAULT_SHORT=1 SIMNIC_FAULT_ON=cm", "faults=1 "),
};
enum { SCENARIOS = sizeof scenarios / sizeof *scenarios };

static void run_in_new_process(void **state)
{
    const struct scenario *scenario = *state;
    char output[8192] = "";
    int status;
    const int log = memfd_create("log", 0);
    assert_true(waitpid(spawn(scenario->name, NULL, log), &status, 0) > 0);
    assert_true(pread(log, output, sizeof output - 1, 0) >= 0);
    close(log);
    if (status || !strstr(output, scenario->exit_line_has))
        fail_msg("status %#x, expected \"%s\" in:\n%s", status, scenario->exit_line_has, output);
}

static int play(const char *name, const char *argument)
{
    static char settings[256];
    const struct scenario *scenario = NULL;
    alarm(PATIENCE_S);
    for (size_t i = 0; i < SCENARIOS; i++)
        scenario = strcmp(scenarios[i].name, name) ? scenario : &scenarios[i];
    snprintf(settings, sizeof settings, "%s", scenario ? scenario->settings : "");
    for (char *setting = strtok(settings, " "); setting; setting = strtok(NULL, " "))
        putenv(setting);
    set_up();
    if (argument)
        dial(argument);
    CHECK(scenario);
    scenario->run();
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return play(argv[1], argv[2]);
    char program[PATH_MAX], text[PATH_MAX + 16];
    CHECK(realpath("/proc/self/exe", program));
    snprintf(text, sizeof text, "%.*s/libsimnic.so", (int)(strrchr(program, '/') - program), program);
    setenv("LD_PRELOAD", text, 1);
    snprintf(text, sizeof text, "selftest%d", getpid());
    setenv("SIMNIC_NET", text, 1);
    unsetenv("SIMNIC_LOG");
    /* The scenarios leave their objects behind. */
    setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
    struct CMUnitTest tests[SCENARIOS];
    for (size_t i = 0; i < SCENARIOS; i++)
        tests[i] = (struct CMUnitTest){scenarios[i].name, run_in_new_process, .initial_state = &scenarios[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
