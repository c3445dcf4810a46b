/* The device, its port and its asynchronous events. */
#include "simnic.h"

#include <endian.h>

static struct ibv_device simnic0 = {
    .node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB, .name = "simnic0", .dev_name = "simnic0"};

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    struct ibv_device **list = calloc(2, sizeof(void *));
    require(list, "calloc");
    list[0] = &simnic0;
    if (num_devices)
        *num_devices = 1;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
    (void)device;
    start_node();
    return htobe64(0x0200000000000000 | self.lid);
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    *device_attr = (struct ibv_device_attr){.fw_ver = "1.0",
                                            .node_guid = ibv_get_device_guid(context->device),
                                            .max_mr_size = UINT64_MAX,
                                            .vendor_id = settings.part_id ? 0x02c9 : 0,
                                            .vendor_part_id = (uint32_t)settings.part_id,
                                            .max_qp = SLOTS,
                                            .max_qp_wr = MAX_WR,
                                            .max_sge = MAX_SGE,
                                            .max_sge_rd = MAX_SGE,
                                            .max_cq = SLOTS,
                                            .max_cqe = MAX_CQE,
                                            .max_mr = SLOTS,
                                            .max_pd = SLOTS,
                                            .max_qp_rd_atom = MAX_READS,
                                            .max_qp_init_rd_atom = MAX_READS,
                                            .max_res_rd_atom = MAX_READS * SLOTS,
                                            .atomic_cap = IBV_ATOMIC_HCA,
                                            .max_ah = SLOTS,
                                            .max_srq = SLOTS,
                                            .max_srq_wr = MAX_WR,
                                            .max_srq_sge = MAX_SGE,
                                            .max_pkeys = 1,
                                            .device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN,
                                            .page_size_cap = 4096,
                                            .phys_port_cnt = (uint8_t)settings.ports};
    return 0;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr, size_t size)
{
    enum { WIDTH_4X = 2, WIDTH_2X = 16, SPEED_EDR = 32, LINK_UP = 5 };
    (void)context;
    if (!has_port(port))
        return errno = EINVAL;
    const struct ibv_port_attr all = {.state = IBV_PORT_ACTIVE,
                                      .max_mtu = IBV_MTU_4096,
                                      .active_mtu = IBV_MTU_4096,
                                      .gid_tbl_len = 1,
                                      .max_msg_sz = MAX_MESSAGE,
                                      .pkey_tbl_len = 1,
                                      .lid = self.lid,
                                      .sm_lid = 1,
                                      .active_width = settings.two_lanes ? WIDTH_2X : WIDTH_4X,
                                      .active_speed = SPEED_EDR,
                                      .phys_state = LINK_UP,
                                      .link_layer = IBV_LINK_LAYER_INFINIBAND};
    memcpy(attr, &all, size < sizeof all ? size : sizeof all);
    return 0;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
                      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
    if (!has_port(port_num) || gid_index || flags || entry_size < sizeof *entry)
        return EINVAL;
    *entry =
        (struct ibv_gid_entry){.gid.global = {htobe64(0xfe80UL << 48), ibv_get_device_guid(context->device)},
                               .port_num = port_num,
                               .gid_type = IBV_GID_TYPE_IB};
    return 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries, size_t max_entries,
                             uint32_t flags, size_t entry_size)
{
    for (uint32_t port = 1; has_port(port); port++)
        if (max_entries < port || _ibv_query_gid_ex(context, port, 0, &entries[port - 1], flags, entry_size))
            return -EINVAL;
    return (ssize_t)settings.ports;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
    struct ibv_gid_entry entry;
    if (ibv_query_gid_ex(context, port_num, (uint32_t)index, &entry, 0)) {
        errno = EINVAL;
        return -1;
    }
    *gid = entry.gid;
    return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    (void)context;
    *pkey = 0xffff;
    return has_port(port_num) && !index ? 0 : -1;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    start_node();
    struct context *context = new_object(sizeof *context);
    context->verbs = (struct verbs_context){.sz = sizeof context->verbs,
                                            .query_port = query_port,
                                            .create_qp_ex = create_qp,
                                            .context = {.device = device,
                                                        .ops.post_send = post_send,
                                                        .cmd_fd = -1,
                                                        .async_fd = open_events(&context->async),
                                                        .num_comp_vectors = 1,
                                                        .abi_compat = __VERBS_ABI_IS_EXTENDED}};
    add_memory_ops(&context->verbs);
    add_cq_ops(&context->verbs);
    add_receive_ops(&context->verbs);
    return &context->verbs.context;
}

/* librdmacm keeps its context open until exit, so that one is no leak. */
struct ibv_context *cm_context(void)
{
    LOCK_DEVICE_UNTIL_RETURN;
    static struct ibv_context *context;
    if (!context) {
        context = ibv_open_device(&simnic0);
        counts.objects--;
    }
    return context;
}

static struct context *context_of(struct ibv_context *context)
{
    return (struct context *)((char *)context - offsetof(struct context, verbs.context));
}

struct events *async_events(struct ibv_context *context)
{
    return &context_of(context)->async;
}

int ibv_close_device(struct ibv_context *context)
{
    close(context->async_fd);
    return free_object(context_of(context));
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    struct event *next = next_event(async_events(context));
    if (!next)
        return -1;
    *event = next->async;
    free(next);
    return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
    if (event->event_type == IBV_EVENT_CQ_ERR)
        ((struct cq *)event->element.cq)->unacked--;
    else
        ((struct qp *)event->element.qp)->unacked--;
}
