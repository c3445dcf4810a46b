/* For CARD=trap: right and wrong ways to ring. Each runs in a process of its own, and the rig's report is
 * read. */
#include "loopback.h"

#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define RAN(wqes, doorbells, blueflames) \
    " wqes=" #wqes " ", " doorbells=" #doorbells " blueflames=" #blueflames " "

enum { TARGET = 4096, WORDS = 8, SEGMENTS = 3 };

static struct loopback l;
static struct ibv_qp *qp;
static struct mlx5dv_qp bare;

static void start(void)
{
    loopback_open(&l);
    struct ibv_cq *cq = ibv_create_cq(l.context, 8, NULL, NULL, 0);
    struct ibv_qp_init_attr attr = {.send_cq = cq, .recv_cq = cq, .cap = {16, 0, 1}, .qp_type = IBV_QPT_RC};
    CHECK(cq && (qp = ibv_create_qp(l.unlocked, &attr)));
    loopback_join(qp, qp, 0);
    CHECK(!mlx5dv_init_obj(&(struct mlx5dv_obj){.qp = {qp, &bare}}, MLX5DV_OBJ_QP) && bare.bf.size);
}

static uint64_t *build(uint16_t n)
{
    uint64_t *wqe = (uint64_t *)bare.sq.buf + (size_t)n * WORDS;

    mlx5dv_set_ctrl_seg((void *)wqe, n, MLX5_OPCODE_RDMA_WRITE, 0, qp->qp_num, 0, SEGMENTS, 0, 0);
    wqe[2] = htobe64((uintptr_t)l.memory + TARGET);
    wqe[3] = htobe32(l.mr->rkey);
    mlx5dv_set_data_seg((void *)&wqe[4], 8, l.mr->lkey, (uintptr_t)l.memory);
    return wqe;
}

static uint64_t *record(uint16_t n)
{
    uint64_t *wqe = build(n);

    __atomic_store_n(&bare.dbrec[MLX5_SND_DBR], htobe32(n + 1), __ATOMIC_SEQ_CST);
    return wqe;
}

static volatile uint64_t *half(unsigned n)
{
    return (uint64_t *)((char *)bare.bf.reg + (size_t)n % 2 * bare.bf.size);
}

static void flame(unsigned n, const uint64_t *wqe, size_t words)
{
    for (size_t i = 0; i < words; i++)
        half(n)[i] = wqe[i];
}

static void one_doorbell_covers_two_records(void)
{
    l.memory[0] = 1;
    record(0);
    const uint64_t *last = record(1);
    usleep(20000);
    CHECK(!l.memory[TARGET]);
    flame(0, last, 1);
    CHECK(((volatile uint8_t *)l.memory)[TARGET]);
    flame(0, record(2), 1);
}

#ifdef __x86_64__
/* The load fills a register from (%0), and the store writes it to (%1). */
#define FLAME_BY(needs, size, load, store)                                                             \
    for (size_t at = 0, usable = __builtin_cpu_supports(needs); at < 64; at += (size)) {               \
        if (usable)                                                                                    \
            __asm__ volatile(                                                                          \
                load ";" store /* NOLINT(bugprone-macro-parentheses) */ ::"r"((char *)record(n) + at), \
                "r"((char *)half(n) + at)                                                              \
                : "r9", "xmm1", "xmm9", "memory");                                                     \
        else if (!at)                                                                                  \
            flame(n, record(n), WORDS);                                                                \
    }                                                                                                  \
    n++
#else
#define FLAME_BY(...) flame(n, record(n), WORDS), n++
#endif

static void stores_of_many_kinds(void)
{
    uint16_t n = 0;

    FLAME_BY("sse2", 8, "mov (%0),%%r9", "movnti %%r9,(%1)");
    FLAME_BY("sse2", 8, "movq (%0),%%xmm9", "movq %%xmm9,(%1)");
    FLAME_BY("sse2", 8, "movhps (%0),%%xmm1", "movhps %%xmm1,(%1)");
    FLAME_BY("avx2", 8, "movbe (%0),%%r9", "movbe %%r9,(%1)");
    FLAME_BY("sse2", 16, "movups (%0),%%xmm1; mov $1024,%%r9", "movups %%xmm1,-1024(%1,%%r9)");
    FLAME_BY("sse2", 16, "movups (%0),%%xmm9; lea -16(%1),%%r9", "movntdq %%xmm9,16(%%r9)");
    FLAME_BY("avx", 32, "vmovups (%0),%%ymm1", "vmovdqa %%ymm1,(%1)");
    FLAME_BY("avx", 32, "vmovups (%0),%%ymm9; mov %1,%%r9", "vmovntps %%ymm9,(%%r9)");
    FLAME_BY("avx512f", 64, "vmovups (%0),%%zmm9", "vmovdqa64 %%zmm9,(%1)");
    FLAME_BY("avx512f", 64, "vmovups (%0),%%zmm25; lea -64(%1),%%r9", "vmovntdq %%zmm25,64(%%r9)");
}

static sigjmp_buf escape;

static void leave(int number)
{
    (void)number;
    siglongjmp(escape, 1);
}

static void the_program_keeps_its_signals(void)
{
    volatile char *forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigset_t all;

    CHECK(!sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave}, NULL));
    if (!sigsetjmp(escape, 1))
        CHECK(*forbidden && false);
    CHECK(!sigfillset(&all) && !sigdelset(&all, SIGALRM) && !pthread_sigmask(SIG_BLOCK, &all, NULL));
    flame(0, record(0), WORDS);
}

static void no_register_write(void)
{
    record(0);
}

static void no_register_write_and_a_wait(void)
{
    record(0);
    for (struct pollfd unread = {STDIN_FILENO, POLLIN, 0}; !poll(&unread, 1, 0);)
        usleep(10000);
    exit(0);
}

static void the_first_wqe_is_rung(void)
{
    const uint64_t *first = build(0);

    record(1);
    flame(0, first, 1);
}

static void the_size_is_wrong(void)
{
    half(0)[0] = *record(0) + htobe64(1);
}

static void the_bytes_are_swapped(void)
{
    half(0)[0] = __builtin_bswap64(*record(0));
}

static void the_register_comes_first(void)
{
    flame(0, record(0), WORDS);
    flame(1, build(1), WORDS);
    record(1);
}

static void the_copy_differs(void)
{
    uint64_t copy[WORDS];

    memcpy(copy, record(0), sizeof copy);
    copy[5] ^= 1;
    flame(0, copy, WORDS);
}

static void one_half_twice(void)
{
    flame(0, record(0), WORDS);
    flame(0, record(1), WORDS);
}

static void the_copy_is_short(void)
{
    flame(0, record(0), (size_t)2 * SEGMENTS);
}

static void the_copy_skips(void)
{
    const uint64_t *wqe = record(0);

    half(0)[0] = wqe[0];
    half(0)[2] = wqe[2];
}

static const struct trial {
    void (*run)(void);
    const char *wqes, *doorbells, *complaint;
} trials[] = {
    {one_doorbell_covers_two_records, RAN(3, 2, 0), NULL},
    {stores_of_many_kinds, RAN(10, 10, 10), NULL},
    {the_program_keeps_its_signals, RAN(1, 1, 1), NULL},
    {no_register_write, RAN(0, 0, 0), "with no register write"},
    {no_register_write_and_a_wait, RAN(0, 0, 0), "with no register write"},
    {the_first_wqe_is_rung, RAN(0, 1, 0), "first 8 bytes of the last WQE"},
    {the_size_is_wrong, RAN(0, 1, 0), "first 8 bytes of the last WQE"},
    {the_bytes_are_swapped, RAN(0, 1, 0), "names no QP"},
    {the_register_comes_first, RAN(1, 2, 1), "before the doorbell record"},
    {the_copy_differs, RAN(1, 1, 1), "differs from the WQE"},
    {one_half_twice, RAN(2, 2, 2), "did not alternate"},
    {the_copy_is_short, RAN(1, 1, 1), "stopped short"},
    {the_copy_skips, RAN(1, 1, 1), "out of order"},
};

static bool passes(const struct trial *trial)
{
    char report[4096] = "";
    int said[2], status;

    CHECK(!pipe(said));
    if (!fork()) {
        dup2(said[0], STDIN_FILENO); /* so that a trial can see when the rig has spoken */
        dup2(said[1], STDERR_FILENO);
        alarm(30);
        start();
        trial->run();
        exit(ibv_destroy_qp(qp));
    }
    CHECK(!close(said[1]) && wait(&status) > 0 && read(said[0], report, sizeof report - 1) >= 0);
    close(said[0]);
    if (!status && strstr(report, trial->wqes) && strstr(report, trial->doorbells) &&
        strstr(report, trial->complaint ?: " violations=0 "))
        return true;
    fprintf(stderr, "trial %td ended with status %#x:\n%s", trial - trials, status, report);
    return false;
}

int main(void)
{
    int failures = 0;

    for (size_t i = 0; i < sizeof trials / sizeof *trials; i++)
        failures += !passes(&trials[i]);
    return failures;
}
