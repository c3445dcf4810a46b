#include "perftest/flags.h"

#include "ctrl/messages.h"
#include "mem/gpu.h"

#include <string.h>

static const struct tool tools[] = {
    {"ib_send_bw", TEST_BW, OP_SEND},   {"ib_write_bw", TEST_BW, OP_WRITE},
    {"ib_read_bw", TEST_BW, OP_READ},   {"ib_atomic_bw", TEST_BW, OP_FETCH_ADD},
    {"ib_send_lat", TEST_LAT, OP_SEND}, {"ib_write_lat", TEST_LAT, OP_WRITE},
    {"ib_read_lat", TEST_LAT, OP_READ}, {"ib_atomic_lat", TEST_LAT, OP_FETCH_ADD},
};

/* A bit for each of the tools, and one for a flag that is binding. */
enum {
    BW = 0x0f,
    LAT = 0xf0,
    SEND = 0x11,
    WRITE = 0x22,
    READ = 0x44,
    ATOMIC = 0x88,
    ANY = 0xff,
    ONLY = 0x100
};

#define SWITCH TAKES_NOTHING, NULL, 0, 0
#define TEXT(argument) TAKES_TEXT, argument, 0, 0
#define WORD(words) TAKES_WORD, words, 0, 0
#define NUMBER(min, max) TAKES_NUMBER, "n", min, max
#define DECIMAL TAKES_DECIMAL, "number", 0, 0
#define SECONDS(min, max) TAKES_TIME, "seconds", min, max
#define ACCEPTED(name, letter, takes, why)                      \
    {                                                           \
        name, letter, FLAG_ACCEPTED, SCOPE_OWN, ANY, takes, why \
    }
#define IGNORED(name, letter, takes, why)                      \
    {                                                          \
        name, letter, FLAG_IGNORED, SCOPE_OWN, ANY, takes, why \
    }
#define REFUSED(name, letter, takes, why)                      \
    {                                                          \
        name, letter, FLAG_REFUSED, SCOPE_OWN, ANY, takes, why \
    }
#define VALUE TEXT("value")

static const char raw[] = "there is no raw Ethernet test", crypto[] = "there is no vendor crypto",
                  vendor[] = "the device keeps its own default", dc[] = "a DCI has one stream",
                  memory[] = "buffers are in host memory, in a file, or on an NVIDIA or AMD GPU";

/* clang-format off */
const struct flag flags[] = {
    {"help", 'h', FLAG_HELP, SCOPE_OWN, ANY, SWITCH, "show this help"},
    {"version", 'V', FLAG_VERSION, SCOPE_OWN, ANY, SWITCH, "show the version of perftest that this stands in for"},
    {"port", 'p', FLAG_PORT, SCOPE_OWN, ANY, NUMBER(1, 65535), "the server's port (18515)"},
    {"ib-dev", 'd', FLAG_DEVICE, SCOPE_OWN, ANY, TEXT("name"), "RDMA device (the one with this end's address, else the first)"},
    {"ib-port", 'i', FLAG_IB_PORT, SCOPE_OWN, ANY, NUMBER(1, 255), "port of that device (1)"},
    {"gid-index", 'x', FLAG_GID_INDEX, SCOPE_OWN, ANY, NUMBER(0, 255), "GID (on Ethernet the RoCE v2 one, else none)"},
    {"rdma_cm", 'R', FLAG_RDMA_CM, SCOPE_OWN, ANY, SWITCH, "meet, and find the path, through rdma_cm"},
    {"comm_rdma_cm", 'z', FLAG_CONTROL_CM, SCOPE_OWN, ANY, SWITCH, "the same as -R"},
    {"bind_source_ip", 0, FLAG_SOURCE, SCOPE_OWN, ANY, TEXT("address"), "address of this end"},
    {"source_ip", 'j', FLAG_SOURCE, SCOPE_OWN, ANY, TEXT("address"), NULL},
    {"ipv6", 0, FLAG_IPV6, SCOPE_OWN, ANY, SWITCH, "prefer an IPv6 GID"},
    {"force-link", 0, FLAG_LINK, SCOPE_OWN, ANY, WORD("IB/Ethernet"), "run only on a port of this kind"},
    {"dualport", 'O', FLAG_DUAL_PORT, SCOPE_SAME, BW | ONLY, SWITCH, "run on ports 1 and 2 at once"},

    {"connection", 'c', FLAG_CONNECTION, SCOPE_SAME, ANY, WORD("RC/UC/UD/XRC/DC/SRD"), "QP type (RC)"},
    {"size", 's', FLAG_SIZE, SCOPE_SAME, ANY, TAKES_SIZES, "size", 0, 0, "bytes in a message, or a list (65536; 2 for latency; 8 for atomics)"},
    {"all", 'a', FLAG_ALL, SCOPE_SAME, SEND | WRITE | READ | ONLY, SWITCH, "every size from 2 to 2^23, by doubling"},
    {"iters", 'n', FLAG_ITERS, SCOPE_SAME, ANY, NUMBER(1, INT64_C(1) << 46), "messages on each QP (1000; 5000 for ib_write_bw)"},
    {"duration", 'D', FLAG_DURATION, SCOPE_SAME, ANY, SECONDS(10 * MILLISECOND, SECOND * 86400 * 366), "run for this long"},
    {"margin", 'f', FLAG_MARGIN, SCOPE_EITHER, ANY, SECONDS(0, 3600 * SECOND), "unmeasured time at each end of -D (a quarter of it)"},
    {"run_infinitely", 0, FLAG_ENDLESS, SCOPE_SAME, BW | ONLY, SWITCH, "run until stopped, with a row every -D seconds (5)"},
    {"qp", 'q', FLAG_QPS, SCOPE_SAME, ANY, NUMBER(1, MAX_QPS), "QPs (1)"},
    {"atomic_type", 'A', FLAG_ATOMIC, SCOPE_SAME, ATOMIC, WORD("FETCH_AND_ADD/CMP_AND_SWAP"), "operation (FETCH_AND_ADD)"},
    {"bidirectional", 'b', FLAG_BIDIRECTIONAL, SCOPE_SAME, BW | ONLY, SWITCH, "both ends send"},
    {"reversed", 0, FLAG_REVERSED, SCOPE_SAME, ANY, SWITCH, "the server sends"},
    {"mcg", 'g', FLAG_MULTICAST, SCOPE_SAME, SEND | ONLY, SWITCH, "send to a multicast group, on one UD QP"},
    {"send_with_imm", 0, FLAG_SEND_IMM, SCOPE_SAME, SEND, SWITCH, "add immediate data"},
    {"write_with_imm", 0, FLAG_WRITE_IMM, SCOPE_SAME, WRITE, SWITCH, "add immediate data"},
    {"data_validation", 0, FLAG_VALIDATE, SCOPE_EITHER, ANY, SWITCH, "check every byte"},
    {"data_validation_debug", 0, FLAG_VALIDATE, SCOPE_EITHER, ANY, SWITCH, NULL},

    {"tx-depth", 't', FLAG_TX_DEPTH, SCOPE_SENDER, BW, NUMBER(1, 1 << 20), "requests in flight on each QP (128)"},
    {"rx-depth", 'r', FLAG_RX_DEPTH, SCOPE_RECEIVER, SEND | WRITE, NUMBER(1, 1 << 20), "receives posted for each QP (512)"},
    {"post_list", 'l', FLAG_POST_LIST, SCOPE_SENDER, BW, NUMBER(1, 1 << 20), "requests to a doorbell (1)"},
    {"recv_post_list", 0, FLAG_RECV_LIST, SCOPE_RECEIVER, BW & (SEND | WRITE), NUMBER(1, 1 << 20), "receives posted at once (1)"},
    {"cq-mod", 'Q', FLAG_CQ_MOD, SCOPE_SENDER, BW, NUMBER(1, 1 << 20), "requests to a completion (100; 1 above 8192 bytes)"},
    {"inline_size", 'I', FLAG_INLINE, SCOPE_SENDER, SEND | WRITE, NUMBER(0, 4096), "send messages up to this size inline (0; for latency about 220)"},
    {"outs", 'o', FLAG_OUTS, SCOPE_LOWER, READ | ATOMIC, NUMBER(1, 65535), "reads or atomics outstanding in the device (the most)"},
    {"use-srq", 0, FLAG_SRQ, SCOPE_EITHER, SEND | WRITE, SWITCH, "receive through a shared receive queue"},
    {"events", 'e', FLAG_EVENTS, SCOPE_EITHER, ANY, SWITCH, "sleep on completion events instead of spinning"},
    {"vector", 'X', FLAG_VECTOR, SCOPE_EITHER, ANY, NUMBER(0, 2048), "completion vector of those events (0)"},
    {"cqe_poll", 0, FLAG_POLL, SCOPE_EITHER, BW, NUMBER(1, 65535), "completions taken in one poll (16)"},
    {"disable_dynamic_polling", 0, FLAG_FIXED_POLL, SCOPE_EITHER, BW, SWITCH, "keep to that number under -D too"},
    {"use_old_post_send", 0, FLAG_OLD_POST, SCOPE_EITHER, ANY, SWITCH, "post with ibv_post_send"},
    {"latency_gap", 0, FLAG_GAP, SCOPE_SENDER, LAT, NUMBER(0, 60000000), "microseconds between round trips (0)"},
    {"rate_limit", 0, FLAG_RATE, SCOPE_SENDER, BW, DECIMAL, "send at this rate"},
    {"rate_units", 0, FLAG_RATE_UNITS, SCOPE_SENDER, BW, WORD("g/M/p"), "its unit: Gbit, MiB or messages a second (g)"},
    {"rate_limit_type", 0, FLAG_RATE_TYPE, SCOPE_SENDER, BW, WORD("HW/SW"), "evenly or in bursts; both are paced by the CPU (HW)"},
    {"burst_size", 0, FLAG_BURST, SCOPE_SENDER, BW, NUMBER(1, 1 << 20), "messages in a burst (1; with SW, the depth)"},

    {"mtu", 'm', FLAG_MTU, SCOPE_LOWER, ANY, WORD("256/512/1024/2048/4096"), "path MTU (the largest that both ports allow)"},
    {"qp-timeout", 'u', FLAG_QP_TIMEOUT, SCOPE_EITHER, ANY, NUMBER(0, 31), "ACK timeout, as n in 4.096 us x 2^n (14)"},
    {"sl", 'S', FLAG_SL, SCOPE_EITHER, ANY, NUMBER(0, 15), "service level (0)"},
    {"tos", 'T', FLAG_TOS, SCOPE_EITHER, ANY, NUMBER(0, 255), "IP type of service"},
    {"tclass", 0, FLAG_TCLASS, SCOPE_EITHER, ANY, NUMBER(0, 255), "the same; of the two, -T holds with -R and this one without"},
    {"hop_limit", 'L', FLAG_HOP_LIMIT, SCOPE_EITHER, ANY, NUMBER(0, 255), "hop limit (64)"},
    {"retry_count", 0, FLAG_RETRIES, SCOPE_EITHER, ANY, NUMBER(0, 7), "retries after a timeout and, with -R, after an RNR NAK (7)"},
    {"pkey_index", 0, FLAG_PKEY, SCOPE_EITHER, ANY, NUMBER(0, 65535), "partition, by its index on both ends (0)"},
    {"flow_label", 0, FLAG_FLOW_LABEL, SCOPE_EITHER, ANY, TEXT("list"), "flow label of the first QP; each further QP gets the next"},

    {"disable_pcie_relaxed", 0, FLAG_STRICT_ORDER, SCOPE_EITHER, ANY, SWITCH, "register memory without relaxed ordering"},
    {"odp", 0, FLAG_ODP, SCOPE_EITHER, ANY, SWITCH, "register memory for paging on demand"},
    {"use_hugepages", 0, FLAG_HUGEPAGES, SCOPE_EITHER, ANY, SWITCH, "put the buffers in huge pages"},
    {"pin_cores", 0, FLAG_CORES, SCOPE_OWN, ANY, TEXT("list"), "CPUs of this end, such as 0-3,8 (cores near the device)"},
    {"numa_node", 0, FLAG_NODE, SCOPE_OWN, ANY, NUMBER(0, 1023), "NUMA node of this end's CPUs and memory (the device's)"},
    {"use_cuda", 0, FLAG_CUDA, SCOPE_OWN, ANY, NUMBER(0, MAX_GPUS - 1), "this end's buffers on that NVIDIA GPU"},
    {"use_cuda_bus_id", 0, FLAG_CUDA_BUS, SCOPE_OWN, ANY, TEXT("address"), "the same, by its PCI address"},
    {"use_cuda_dmabuf", 0, FLAG_DMABUF, SCOPE_OWN, ANY, SWITCH, "insist on dma-buf, which is tried first anyway"},
    {"use_data_direct", 0, FLAG_DATA_DIRECT, SCOPE_EITHER, ANY, SWITCH, "reach the GPU through the device's Data Direct port"},
    {"use_cuda_pcie_mapping", 0, FLAG_PCIE_MAPPING, SCOPE_OWN, ANY, SWITCH, "implied by --use_data_direct, and without effect otherwise"},
    {"cuda_mem_type", 0, FLAG_CUDA_TYPE, SCOPE_OWN, ANY, NUMBER(0, 255), "only 0, device memory"},
    {"use_rocm", 0, FLAG_ROCM, SCOPE_OWN, ANY, NUMBER(0, MAX_GPUS - 1), "this end's buffers on that AMD GPU"},
    {"use_rocm_dmabuf", 0, FLAG_ROCM_DMABUF, SCOPE_OWN, ANY, SWITCH, "insist on dma-buf, which is tried first anyway"},
    {"mmap", 0, FLAG_MMAP, SCOPE_OWN, ANY, TEXT("file"), "this end's buffers in a file or device, which is overwritten"},
    {"mmap-offset", 0, FLAG_MMAP_OFFSET, SCOPE_OWN, ANY, NUMBER(0, INT64_C(1) << 50), "where in it they start (0)"},
    {"mr_per_qp", 0, FLAG_MR_PER_QP, SCOPE_EITHER, ANY, SWITCH, "give each QP its own memory regions"},

    {"report_gbits", 0, FLAG_GBITS, SCOPE_OWN, BW, SWITCH, "give Gbit/s, not MiB/s"},
    {"noPeak", 'N', FLAG_NO_PEAK, SCOPE_OWN, BW, SWITCH, "give the peak as 0"},
    {"report-both", 0, FLAG_BOTH, SCOPE_OWN, BW, SWITCH, "with -b, also give each direction"},
    {"report-per-port", 0, FLAG_PER_PORT, SCOPE_OWN, BW, SWITCH, "with -O, also give each port"},
    {"report-cycles", 'C', FLAG_CYCLES, SCOPE_OWN, LAT, SWITCH, "give clock cycles, not microseconds"},
    {"report-histogram", 'H', FLAG_SORTED, SCOPE_OWN, LAT, SWITCH, "list every sample, sorted"},
    {"report-histogrm", 0, FLAG_SORTED, SCOPE_OWN, LAT, SWITCH, NULL},
    {"report-unsorted", 'U', FLAG_UNSORTED, SCOPE_OWN, LAT, SWITCH, "list every sample, in the order of time"},
    {"cpu_util", 0, FLAG_CPU, SCOPE_OWN, ANY, SWITCH, "with -D, give this end's CPU use; 100 is one core"},
    {"report-counters", 'W', FLAG_COUNTERS, SCOPE_OWN, ANY, TEXT("list"), "give the change in these files of the port, such as counters/port_xmit_data"},
    {"output", 0, FLAG_OUTPUT, SCOPE_OWN, ANY, WORD("bandwidth/message_rate/latency"), "print only that average"},
    {"out_json", 0, FLAG_OUT_JSON, SCOPE_OWN, ANY, SWITCH, "also write perftest's JSON"},
    {"out_json_file", 0, FLAG_OUT_JSON_FILE, SCOPE_OWN, ANY, TEXT("file"), "its name (perftest_out.json)"},
    {"limit_bw", 'w', FLAG_MIN_BANDWIDTH, SCOPE_OWN, BW, DECIMAL, "exit 1 below this average, in the table's unit"},
    {"limit_msgrate", 'y', FLAG_MIN_RATE, SCOPE_OWN, BW, DECIMAL, "exit 1 below this many million messages a second"},
    {"wait_destroy", 0, FLAG_WAIT, SCOPE_OWN, ANY, SECONDS(0, 86400 * SECOND), "wait this long before exiting (0)"},

    {"csv", 0, FLAG_CSV, SCOPE_OWN, ANY, TEXT("file"), "rdmabench's row for each size; - is standard output"},
    {"json", 0, FLAG_JSON, SCOPE_OWN, ANY, TEXT("file"), "the same rows as JSON"},
    {"histogram", 0, FLAG_HISTOGRAM, SCOPE_OWN, ANY, TEXT("file"), "the latency buckets, as CSV"},
    {"prom", 0, FLAG_PROM, SCOPE_OWN, ANY, TEXT("file"), "a textfile for node_exporter"},
    {"append", 0, FLAG_APPEND, SCOPE_OWN, ANY, SWITCH, "add to the CSV, JSON and histogram files"},
    {"label", 0, FLAG_LABEL, SCOPE_OWN, ANY, TEXT("text"), "goes into each of those rows"},
    {"timeout", 0, FLAG_TIMEOUT, SCOPE_OWN, ANY, SECONDS(100 * MILLISECOND, MAX_TIMEOUT_SECONDS * SECOND), "how long a silent peer is waited for (3)"},
    {"list-options", 0, FLAG_LIST, SCOPE_OWN, ANY, SWITCH, "list every option as applied, accepted, ignored or refused"},

    ACCEPTED("CPU-freq", 'F', SWITCH, "no effect: the clock does not depend on the CPU's frequency"),
    ACCEPTED("perform_warm_up", 0, SWITCH, "no effect: every run has a warm-up"),
    ACCEPTED("ipv6-addr", 0, SWITCH, "no effect: the ends meet over IPv4 or IPv6"),
    ACCEPTED("no_lock", 0, SWITCH, "no effect: a thread domain is used wherever there is one"),
    ACCEPTED("disable_numa", 0, SWITCH, "no effect: an inherited affinity and memory policy always hold"),
    ACCEPTED("dont_xchg_versions", 0, SWITCH, "no effect: the handshake always compares the versions"),

    IGNORED("MGID", 'M', VALUE, "each run of -g joins groups of its own"),
    IGNORED("unsolicited_write", 0, SWITCH, "a write with immediate data always takes a receive"),
    IGNORED("typical_pkt_size", 0, VALUE, "messages are paced by the CPU"),
    IGNORED("inline_recv", 0, VALUE, "the device's library chooses what it receives inline"),
    IGNORED("use-null-mr", 0, SWITCH, "payloads always go to real memory"),
    IGNORED("payload_file_path", 0, VALUE, "the payload is zeros, or the pattern of --data_validation"),
    IGNORED("dlid", 0, VALUE, "packets always go to the LID that the peer reports"),
    IGNORED("gpu_touch", 0, VALUE, "no kernel runs on the GPU"),
    IGNORED("opencl_platform_id", 0, VALUE, memory),

    IGNORED("encrypt_on_tx", 0, SWITCH, crypto), IGNORED("sig_before", 0, SWITCH, crypto),
    IGNORED("aes_block_size", 0, VALUE, crypto), IGNORED("kek_path", 0, VALUE, crypto), IGNORED("credentials_path", 0, VALUE, crypto),
    IGNORED("data_enc_keys_number", 0, VALUE, crypto), IGNORED("data_enc_key_app_path", 0, VALUE, crypto),

    IGNORED("log_dci_streams", 0, VALUE, dc), IGNORED("log_active_dci_streams", 0, VALUE, dc),
    IGNORED("use_ooo", 0, SWITCH, vendor), IGNORED("no_enhanced_reorder", 0, SWITCH, vendor), IGNORED("congest_type", 0, VALUE, vendor),
    IGNORED("tph_mem", 0, VALUE, vendor), IGNORED("cpu_id", 0, VALUE, vendor), IGNORED("ph", 0, VALUE, vendor),

    /* A run without one of these would be another test than the one that was asked for. */
    REFUSED("connectionless", 0, SWITCH, "a server always has one client"),
    REFUSED("aes_xts", 0, SWITCH, crypto), REFUSED("sig_offload", 0, SWITCH, crypto),

    REFUSED("use_musa", 0, VALUE, memory), REFUSED("use_musa_bus_id", 0, VALUE, memory),
    REFUSED("use_musa_dmabuf", 0, SWITCH, memory), REFUSED("use_musa_pcie_mapping", 0, SWITCH, memory),
    REFUSED("use_neuron", 0, VALUE, memory), REFUSED("use_neuron_dmabuf", 0, SWITCH, memory),
    REFUSED("use_hl", 0, VALUE, memory), REFUSED("use_mlu", 0, VALUE, memory), REFUSED("use_mlu_dmabuf", 0, SWITCH, memory),
    REFUSED("use_opencl", 0, VALUE, memory), REFUSED("use_ib_dm_dmabuf", 0, VALUE, memory),

    REFUSED("source_mac", 'B', VALUE, raw), REFUSED("dest_mac", 'E', VALUE, raw), REFUSED("dest_ip", 'J', VALUE, raw),
    REFUSED("dest_port", 'K', VALUE, raw), REFUSED("source_port", 'k', VALUE, raw), REFUSED("ethertype", 0, VALUE, raw),
    REFUSED("server", 'Z', SWITCH, raw), REFUSED("client", 'P', SWITCH, raw), REFUSED("mac_fwd", 'v', SWITCH, raw),
    REFUSED("use_rss", 0, SWITCH, raw), REFUSED("remote_mac", 0, VALUE, raw), REFUSED("local_mac", 0, VALUE, raw),
    REFUSED("remote_ip", 0, VALUE, raw), REFUSED("local_ip", 0, VALUE, raw), REFUSED("remote_port", 0, VALUE, raw),
    REFUSED("local_port", 0, VALUE, raw), REFUSED("tcp", 0, SWITCH, raw), REFUSED("raw_ipv6", 0, SWITCH, raw),
    REFUSED("promiscuous", 0, SWITCH, raw), REFUSED("sniffer", 0, SWITCH, raw), REFUSED("raw_mcast", 0, SWITCH, raw),
    REFUSED("flows", 0, VALUE, raw), REFUSED("flows_burst", 0, VALUE, raw), REFUSED("reply_every", 0, VALUE, raw),
    REFUSED("vlan_en", 0, SWITCH, raw), REFUSED("vlan_pcp", 0, VALUE, raw),
    {0},
};
/* clang-format on */

_Static_assert(COUNT_OF(flags) <= MAX_FLAGS, "raise MAX_FLAGS");

const struct tool *tool_in_name(const char *name)
{
    const char *slash = strrchr(name, '/');

    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (strstr(slash ? slash + 1 : name, tools[i].name))
            return &tools[i];
    return NULL;
}

const struct flag *flag_of(enum flag_id id)
{
    const struct flag *flag = flags;

    while (flag->id != id)
        flag++;
    return flag;
}

bool flag_suits(const struct flag *flag, const struct tool *tool)
{
    return flag->tools & 1U << (tool - tools);
}

bool flag_is_binding(const struct flag *flag)
{
    return flag->tools & ONLY;
}
