/* The part of sysfs that rdma-core and benchmarks read, as plain files. */
#include "rig.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* A name that starts with this is inside the device's folder. */
#define DEVICE "/"
#define PORT DEVICE "ports/1/"

struct entry {
    const char *name, *text, *roce_text;
};

static const struct entry mlx5_entries[] = {
    {"vendor", "0x15b3", NULL}, /* UCX takes the folder two above the device's for its PCI function. */
    {"device", "0x101b", NULL},
    {"misc/rdma_cm/abi_version", "4", NULL},
    {DEVICE "node_type", "1: CA", NULL},
    {DEVICE "node_guid", "0200:0000:0000:0515", NULL},
    {DEVICE "sys_image_guid", "0200:0000:0000:0515", NULL},
    {DEVICE "fw_ver", "20.39.1002", NULL},
    {DEVICE "board_id", "MLX5RIG", NULL},
    {DEVICE "device/modalias", "pci:v000015B3d0000101Bsv000015B3sd00000007bc02sc07i00", NULL},
    {DEVICE "device/current_link_speed", "16.0 GT/s PCIe", NULL},
    {DEVICE "device/current_link_width", "16", NULL},
    {PORT "link_layer", "InfiniBand", "Ethernet"},
    {PORT "rate", "200 Gb/sec (4X HDR)", "100 Gb/sec (4X EDR)"},
    {PORT "counters/symbol_error", "0", NULL},
    {PORT "counters/port_rcv_errors", "0", NULL},
    {PORT "counters/link_downed", "0", NULL},
    {PORT "counters/port_xmit_wait", "0", NULL},
    {PORT "hw_counters/lifespan", "10", NULL},
    {PORT "hw_counters/packet_seq_err", "0", NULL},
    {PORT "hw_counters/implied_nak_seq_err", "0", NULL},
};

static const struct entry efa_entries[] = {
    {DEVICE "node_type", "7: unspecified", NULL},
    {DEVICE "node_guid", "0000:0000:0000:0000", NULL},
    {DEVICE "device/modalias", "pci:v00001D0Fd0000EFA1sv00001D0Fsd0000EFA1bc02sc00i00", NULL},
    {PORT "link_layer", "Unknown", NULL},
    {PORT "rate", "100 Gb/sec (4X EDR)", NULL},
    {PORT "hw_counters/rx_drops", "0", NULL},
};

static const struct entry common_entries[] = {
    {"infiniband_verbs/abi_version", "6", NULL},
    {"infiniband_verbs/uverbs0/abi_version", "1", NULL},
    {"infiniband_verbs/uverbs0/dev", "1:3", NULL},
    {DEVICE "device/numa_node", "-1", NULL},
    {PORT "state", "4: ACTIVE", NULL},
};

static const char *const counter_names[COUNTERS] = {
    [OUT_OF_BUFFER] = PORT "hw_counters/out_of_buffer",
    [RNR_NAKS] = PORT "hw_counters/rnr_nak_retry_err",
    [ACK_TIMEOUTS] = PORT "hw_counters/local_ack_timeout_err",
};

static int open_entry(const char *name)
{
    char path[PATH_MAX];

    if (*name == *DEVICE)
        snprintf(path, sizeof path, "%s/class/infiniband/%s%s", settings.folder, settings.device_name, name);
    else
        snprintf(path, sizeof path, "%s/class/%s", settings.folder, name);
    make_folders(path);
    return open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

static bool put(const char *name, const char *text)
{
    const int fd = open_entry(name);

    if (fd < 0)
        return false;
    const bool ok = !ftruncate(fd, 0) && dprintf(fd, "%s\n", text) > 0;
    close(fd);
    return ok;
}

static bool put_indexed(const char *folder, uint32_t index, const char *text)
{
    char name[96];

    snprintf(name, sizeof name, PORT "%s/%u", folder, index);
    return put(name, text);
}

static bool put_gid(const struct ibv_gid_entry *entry)
{
    const uint32_t index = entry->gid_index;
    char text[48];

    for (size_t i = 0; i < 8; i++)
        snprintf(text + 5 * i, 6, "%02x%02x:", entry->gid.raw[2 * i], entry->gid.raw[2 * i + 1]);
    text[39] = '\0';
    return put_indexed("gids", index, text) &&
           put_indexed("gid_attrs/types", index,
                       entry->gid_type == IBV_GID_TYPE_ROCE_V2 ? "RoCE v2" : "IB/RoCE v1") &&
           (!settings.roce || put_indexed("gid_attrs/ndevs", index, "lo"));
}

static bool put_all(const struct entry *entries, size_t count)
{
    for (const struct entry *entry = entries; entry < entries + count; entry++)
        if (!put(entry->name, settings.roce && entry->roce_text ? entry->roce_text : entry->text))
            return false;
    return true;
}

bool sysfs_create(void)
{
    struct ibv_gid_entry entry;
    bool ok = settings.efa ? put_all(efa_entries, COUNT_OF(efa_entries))
                           : put_all(mlx5_entries, COUNT_OF(mlx5_entries));

    ok = ok && put_all(common_entries, COUNT_OF(common_entries));
    ok = ok && put("infiniband_verbs/uverbs0/ibdev", settings.device_name);
    for (size_t i = 0; i < COUNTERS && !settings.efa; i++)
        ok = ok && put(counter_names[i], "0");
    for (uint32_t i = 0; i < port_attributes()->pkey_tbl_len; i++)
        ok = ok && put_indexed("pkeys", i, i ? "0x0000" : "0xffff");
    for (uint32_t i = 0; port_gid(i, &entry); i++)
        ok = ok && put_gid(&entry);
    return ok;
}

/* Written over, since a counter only grows and a reader must not find it empty. */
void sysfs_count(enum counter counter)
{
    static int fds[COUNTERS];
    char text[24];
    const int length = snprintf(text, sizeof text, "%" PRIu64 "\n", ++host->counters[counter]);

    if (fds[counter] <= 0)
        fds[counter] = open_entry(counter_names[counter]);
    if (pwrite(fds[counter], text, (size_t)length, 0) < 0)
        fds[counter] = 0;
}

/* Not in a real sysfs: it tells a script that it may start the client. */
void sysfs_mark_listener(void)
{
    put("misc/rdma_cm/listening", "1");
}
