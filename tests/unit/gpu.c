#include "pci_tree.h"

#include "mem/gpu.h"
#include "verbs/mr.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

static struct ibv_device nic;
static struct ibv_context context = {.device = &nic};
static struct ibv_pd nic_pd = {.context = &context};
static struct ibv_mr mr;
static struct error error;

static struct gpu *gpu;
static struct mr_buf buf;

/* The kernel's copy fails where the CPU's would crash. */
static bool cpu_can_read(const void *address)
{
    int ends[2];

    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    const bool readable = write(ends[1], address, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return readable;
}

/* The NIC. It takes a dma-buf if it may, and keeps it open for the test. */
static bool nic_takes_dma_buf;
static int dma_buf_fd = -1;

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
                                 int access)
{
    assert_true(pd == &nic_pd && iova == (uintptr_t)buf.base && length == buf.size &&
                access == IBV_ACCESS_LOCAL_WRITE);
    assert_int_equal(offset, 0);
    dma_buf_fd = dup(fd);
    errno = EOPNOTSUPP;
    return nic_takes_dma_buf ? &mr : NULL;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned access)
{
    assert_true(pd == &nic_pd && iova == (uintptr_t)buf.base && length == buf.size &&
                access == IBV_ACCESS_LOCAL_WRITE);
    const bool readable = cpu_can_read(addr);
    errno = EFAULT;
    return readable ? &mr : NULL;
}

int ibv_dereg_mr(struct ibv_mr *registered) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    assert_ptr_equal(registered, &mr);
    return 0;
}

/* Once loaded by its path, the stand-in answers to its name, ahead of any real driver. */
static int set_up(void **state)
{
    char program[PATH_MAX], path[PATH_MAX + 32];

    if (!realpath("/proc/self/exe", program) || enter_scratch(state))
        return -1;
    *strrchr(program, '/') = '\0';
    snprintf(path, sizeof path, "%s/../gpu/libcuda.so.1", program);
    nic = use_pci_tree();
    nic_takes_dma_buf = true;
    setenv("SIMGPU_COUNT", "4", 1);
    unsetenv("SIMGPU_NO_DMABUF");
    unsetenv("SIMGPU_NO_GPUDIRECT");
    unsetenv("SIMGPU_PEER_MEMORY");
    return !dlopen(path, RTLD_NOW);
}

static int tear_down(void **state)
{
    mr_buf_close(&buf);
    gpu_close(gpu);
    gpu = NULL;
    return leave_scratch(state);
}

#define GPU_CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static const char *register_memory(size_t size)
{
    mr_buf_close(&buf);
    gpu_close(gpu);
    expect_ok(gpu = gpu_open("0", &nic, &error), error);

    const struct mr_config config = {&nic_pd, {.kind = MEM_CUDA, .gpu = gpu}};

    return mr_buf_open(&buf, &config, size, IBV_ACCESS_LOCAL_WRITE, &error) ? buf.registration : "refused";
}

static void write_hello(void)
{
    expect_ok(mr_buf_commit(&buf, buf.base, 5, (const uint8_t *)"hello", &error), error);
}

static void expect_refusal(const char *spec, const char *reason)
{
    assert_null(gpu_open(spec, &nic, &error));
    expect_part(error.text, reason);
}

TEST(specs_are_checked)
{
    static const char *const good[] = {"0", "12", "NEAR", "0000:3b:00.0", "3B:00.0"};
    static const char *const bad[] = {"", "-1", "1x", "far", "12345", "pci:3b"};

    for (size_t i = 0; i < COUNT_OF(good); i++)
        expect(gpu_spec_is_valid(good[i]), "'%s' was refused", good[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        expect(!gpu_spec_is_valid(bad[i]), "'%s' was accepted", bad[i]);
}

TEST(a_gpu_is_chosen_by_index_address_or_distance)
{
    static const char *const rows[][2] = {
        {"0", "0 Simulated GPU 0000:10:00.0; no buffer; other NUMA node"},
        {"0000:20:00.0", "1 Simulated GPU 0000:20:00.0; no buffer; same NUMA node"},
        {"30:00.0", "2 Simulated GPU 0000:30:00.0; no buffer; same host bridge"},
        {"near", "3 Simulated GPU 0000:40:00.0; no buffer; same PCIe switch"},
    };
    char text[128];

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        gpu_close(gpu);
        expect_ok(gpu = gpu_open(rows[i][0], &nic, &error), error);
        gpu_describe(gpu, NULL, text, sizeof text);
        assert_string_equal(text, rows[i][1]);
    }
}

TEST(a_gpu_that_will_not_do_is_refused_with_the_reason)
{
    expect_refusal("4", "there is no GPU 4: this host has 4");
    expect_refusal("99:00.0", "there is no GPU 99:00.0");
    nic = (struct ibv_device){.name = "rxe0", .ibdev_path = "virtual"};
    expect_refusal("near", "rxe0 has no known place on the PCI bus");
    setenv("SIMGPU_NO_GPUDIRECT", "1", 1);
    expect_refusal("0", "GPU 0 (Simulated GPU) has no GPUDirect RDMA");
    setenv("SIMGPU_COUNT", "0", 1);
    expect_refusal("0", "shows no GPU");
}

static void *read_elsewhere(void *into)
{
    return mr_buf_view(&buf, buf.base + 1, 5, into, &error) ? into : NULL;
}

TEST(memory_is_zeroed_and_reached_only_through_the_driver_on_any_thread)
{
    pthread_t thread;
    char text[5];
    void *result;

    assert_string_equal(register_memory(100), "dma-buf");
    write_hello();
    assert_int_equal(buf.size, 2 * MIB);
    assert_false(cpu_can_read(buf.base));
    assert_int_equal(pthread_create(&thread, NULL, read_elsewhere, text), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    expect_ok(result, error);
    assert_memory_equal(text, "ello", 5);
    assert_null(mr_buf_view(&buf, buf.base + buf.size - 1, 2, (uint8_t *)text, &error));
    expect_part(error.text, "cannot copy from the GPU: invalid argument (1)");
}

TEST(too_much_memory_is_refused_with_its_size)
{
    assert_string_equal(register_memory(100 * GIB), "refused");
    expect_part(error.text, "cannot allocate 100 GiB: out of memory");
}

TEST(dma_buf_is_tried_first_then_peer_memory)
{
    char seen_by_nic[6] = "";

    setenv("SIMGPU_PEER_MEMORY", "1", 1);
    assert_string_equal(register_memory(100), "dma-buf");
    write_hello();
    assert_int_equal(pread(dma_buf_fd, seen_by_nic, 5, 0), 5);
    assert_string_equal(seen_by_nic, "hello");
    nic_takes_dma_buf = false;
    assert_string_equal(register_memory(100), "peer-memory");
}

TEST(a_refused_registration_gives_both_causes)
{
    nic_takes_dma_buf = false;
    assert_string_equal(register_memory(100), "refused");
    expect_part(error.text,
                "nic0 cannot register GPU memory as a dma-buf (Operation not supported) or as peer "
                "memory (Bad address)");
    setenv("SIMGPU_NO_DMABUF", "1", 1);
    assert_string_equal(register_memory(100), "refused");
    expect_part(error.text, "(the GPU's driver exports none)");
}

RUN_CASES(CASE(specs_are_checked), GPU_CASE(a_gpu_is_chosen_by_index_address_or_distance),
          GPU_CASE(a_gpu_that_will_not_do_is_refused_with_the_reason),
          GPU_CASE(memory_is_zeroed_and_reached_only_through_the_driver_on_any_thread),
          GPU_CASE(too_much_memory_is_refused_with_its_size),
          GPU_CASE(dma_buf_is_tried_first_then_peer_memory),
          GPU_CASE(a_refused_registration_gives_both_causes))
