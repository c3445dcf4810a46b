#include "perftest/banner.h"

#include "mem/gpu.h"
#include "worker/workers.h"

#include <arpa/inet.h>
#include <inttypes.h>

#define DASHES "---------------------------------------------------------------------------------------"

void print_rule(FILE *out, int length)
{
    fprintf(out, "%.*s\n", length, DASHES DASHES);
}

static void add_field(struct banner *b, const char *label, const char *key, struct phrase value,
                      const char *unit)
{
    if (b->field_count < MAX_BANNER_FIELDS)
        b->fields[b->field_count++] = (struct banner_field){label, key, value, unit};
}

static void add_text(struct banner *b, const char *label, const char *key, const char *text)
{
    add_field(b, label, key, phrase("%s", text), NULL);
}

static void add_switch(struct banner *b, const char *label, const char *key, bool on)
{
    add_text(b, label, key, on ? "ON" : "OFF");
}

static void add_number(struct banner *b, const char *label, const char *key, int64_t number, const char *unit)
{
    add_field(b, label, key, phrase("%" PRId64, number), unit);
}

static struct phrase title_of(const struct point *p)
{
    static const char *const verbs[] = {
        [OP_SEND] = "Send",
        [OP_SEND_IMM] = "Send_imm",
        [OP_WRITE] = "RDMA_Write",
        [OP_WRITE_IMM] = "RDMA_Write_imm",
        [OP_READ] = "RDMA_Read",
        [OP_FETCH_ADD] = "Atomic FETCH_AND_ADD",
        [OP_CMP_SWAP] = "Atomic CMP_AND_SWAP",
    };

    return phrase("%s %s%s%s %sTest", verbs[p->op], is_on(p->bidirectional) ? "Bidirectional " : "",
                  p->batch > 1 ? "Post List " : "", p->test == TEST_BW ? "BW" : "Latency",
                  is_on(p->multicast) ? "Multicast " : "");
}

static void add_kind(struct banner *b, const struct invocation *in, const struct connected_info *info)
{
    const struct port *port = &info->session->port;
    const struct point *p = info->point;
    const bool relaxed = info->workers->config->layout.relaxed_ordering;

    if (is_on(p->events))
        add_field(b, "\n Test with events. ", "Test with events",
                  phrase("Using %s_comp%" PRId64, port->name.device, or_default(p->comp_vector, 0)), NULL);
    if (is_on(p->multicast))
        add_text(b, "\n MultiCast runs ", "MultiCast_runs", "on UD!");
    add_switch(b, "\n Dual-port       : ", "Dual_port", ports_of(in) > 1);
    add_text(b, "\t\tDevice         : ", "Device", port->name.device);
    add_number(b, "\n Number of qps   : ", "Number_of_qps", p->qps * (int64_t)ports_of(in), "");
    add_text(b, "\t\tTransport type : ", "Transport_type",
             port->capabilities.link_layer == LINK_LAYER_EFA     ? "Unknown"
             : port->capabilities.link_layer == LINK_LAYER_IWARP ? "IW"
                                                                 : "IB");
    add_text(b, "\n Connection type : ", "Connection_type", transport_of(p)->title);
    add_switch(b, "\t\tUsing SRQ      : ", "Using_SRQ", is_on(p->srq));
    add_switch(b, "\n PCIe relax order: ", "PCIe_relax_order", relaxed);
    add_switch(b, "\t\tLock-free      : ", NULL, info->workers->threads->thread_pd.td);
    add_switch(b, "\n ibv_wr* API     : ", "ibv_wr_API", p->verbs == VERBS_EXTENDED);
    add_switch(b, "\t\tUsing Enhanced Reorder      : ", NULL, false);
}

static void add_queues(struct banner *b, const struct point *p, enum side side)
{
    if (point_initiates(p, side))
        add_number(b, "\n TX depth        : ", "TX_depth", p->depth, "");
    if (p->batch > 1)
        add_number(b, "\n Post List       : ", "Post_List", p->batch, "");
    if (p->recv_batch > 1)
        add_number(b, "\n Recv Post List  : ", "Recv_Post_List", p->recv_batch, "");
    if (op_takes_receive(p->op) && point_initiates(p, other_side(side)))
        add_number(b, "\n RX depth        : ", "RX_depth", p->rx_depth, "");
    if (p->test != TEST_BW)
        return;
    add_number(b, "\n CQ Moderation   : ", "CQ_Moderation", p->signal_every, "");
    add_text(b, "\n CQE Poll Batch  : ", NULL,
             p->poll_batch == UNSET ? "Dynamic" : phrase("%" PRId64, p->poll_batch).text);
}

static bool uses_gid(const struct session *s)
{
    return s->port.capabilities.link_layer != LINK_LAYER_IB || s->ib_path.ah.is_global;
}

static void add_path(struct banner *b, const struct invocation *in, const struct connected_info *info)
{
    const struct session *s = info->session;
    const struct capabilities *own = &s->port.capabilities;
    const struct point *p = info->point;

    add_number(b, "\n Mtu             : ", "Mtu", or_default(p->mtu, own->mtu), "[B]");
    add_text(b, "\n Link type       : ", "Link_type",
             own->link_layer == LINK_LAYER_IB || own->link_layer == LINK_LAYER_EFA ? "IB" : "Ethernet");
    if (uses_gid(s))
        add_number(b, "\n GID index       : ", "GID_index", s->port.gid_index, "");
    if (op_is_rd_atomic(p->op))
        add_number(b, "\n Outstand reads  : ", "Outstand_reads", p->read_depth, "");
    else
        add_number(b, "\n Max inline data : ", "Max_inline_data", p->inline_bytes, "[B]");
    add_switch(b, "\n rdma_cm QPs\t : ", "rdma_cm_QPs",
               is_given(in, FLAG_RDMA_CM) || own->link_layer == LINK_LAYER_IWARP);
    if (is_given(in, FLAG_CUDA))
        add_number(b, NULL, "cuda_device", number_of(in, FLAG_CUDA), "");
    add_switch(b, NULL, "Use_ROCm_memory", is_given(in, FLAG_ROCM));
    add_switch(b, NULL, "Use_MUSA_memory", false);
    add_text(b, "\n Data ex. method : ", "Data_ex_method", s->over_cm ? "rdma_cm" : "Ethernet");
    if (is_given(in, FLAG_TOS))
        add_number(b, " \tTOS    : ", "TOS", p->tos, "");
    if (is_given(in, FLAG_RDMA_CM) && s->side == SIDE_SERVER)
        add_text(b, "\n" DASHES "\n Waiting for client rdma_cm QP to connect\n", NULL,
                 " Please run the same command with the IB/RoCE interface IP");
    add_number(b, "\n NUMA node       : ", NULL, max64(info->workers->threads->cpu_slot.node, 0), "");
}

static void add_address(struct buffer *lines, const char *whose, int64_t lid, const struct qp_info *qp,
                        const struct invocation *in, const struct point *p)
{
    const bool shows_memory = !is_given(in, FLAG_RDMA_CM) && !op_is_send(p->op) && !op_is_atomic(p->op);

    buffer_add_text(
        lines,
        phrase(" %s address: LID %#04x QPN %#06x PSN %#06x", whose, (unsigned)lid, qp->qpn, qp->psn).text);
    if (shows_memory && p->op == OP_READ)
        buffer_add_text(lines, phrase(" OUT %#04x", (unsigned)p->read_depth).text);
    if (shows_memory)
        buffer_add_text(lines, phrase(" RKey 0x%06x VAddr 0x%014" PRIx64, qp->target_rkey, qp->target).text);
    buffer_add_text(lines, "\n");
}

static void add_gid(struct buffer *lines, const union ibv_gid *gid)
{
    for (size_t i = 0; i < sizeof gid->raw; i++)
        buffer_add_text(lines, phrase("%s%02d", i ? ":" : " GID: ", gid->raw[i]).text);
    buffer_add_text(lines, "\n");
}

static void add_addresses(struct banner *b, const struct invocation *in, const struct connected_info *info)
{
    const struct session *s = info->session;
    union ibv_gid peer_gid = {0};

    inet_pton(AF_INET6, s->peer_caps.gid, peer_gid.raw);
    for (size_t i = 0; i < workers_qp_count(info->workers); i++) {
        const struct qp_ctx *ctx = workers_qp_ctx(info->workers, i);

        add_address(&b->addresses[0], "local", s->port.attr.lid, &ctx->own, in, info->point);
        add_address(&b->addresses[1], "remote", s->peer_caps.lid, &ctx->peer, in, info->point);
        if (uses_gid(s)) {
            add_gid(&b->addresses[0], &s->port.gid);
            add_gid(&b->addresses[1], &peer_gid);
        }
    }
}

/*
 * Scripts look for "bytes of GPU buffer". They also take the first line that holds the message size for its
 * row, and a buffer may have just that size, so this one is in hexadecimal.
 */
static void add_gpu(struct banner *b, const struct connected_info *info)
{
    const struct gpu *gpu = info->session->gpu;
    const struct memory *memory = &info->workers->threads->memory;
    const struct mr_buf *buffers[] = {&memory->local, &memory->target};
    char description[sizeof(struct phrase)];

    gpu_describe(gpu, memory->local.size ? memory->local.registration : memory->target.registration,
                 description, sizeof description);
    buffer_add_text(&b->gpu, gpu_memory_kind(gpu) == MEM_HIP ? "Using ROCm" : "Using CUDA");
    buffer_add_text(&b->gpu, " Device with ID: ");
    buffer_add_text(&b->gpu, description);
    buffer_add_text(&b->gpu, "\n");
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (buffers[i]->size)
            buffer_add_text(&b->gpu, phrase("allocated %#zx bytes of GPU buffer at %p\n", buffers[i]->size,
                                            (const void *)buffers[i]->base)
                                         .text);
}

void banner_add_port(struct banner *b, const struct invocation *in,
                     const struct connected_info *connected_info)
{
    add_addresses(b, in, connected_info);
    if (connected_info->session->gpu)
        add_gpu(b, connected_info);
    if (b->ports++)
        return;
    b->title = title_of(connected_info->point);
    add_kind(b, in, connected_info);
    add_queues(b, connected_info->point, connected_info->session->side);
    add_path(b, in, connected_info);
}

void banner_print(const struct banner *b, FILE *out)
{
    if (b->gpu.size)
        fwrite(b->gpu.data, 1, b->gpu.size, out);
    print_rule(out, RULE);
    fprintf(out, "%20s%s", "", b->title.text);
    for (const struct banner_field *field = b->fields; field < b->fields + b->field_count; field++)
        if (field->label)
            fprintf(out, "%s%s%s", field->label, field->value.text, field->unit ? field->unit : "");
    fputc('\n', out);
    print_rule(out, RULE);
    for (size_t i = 0; i < COUNT_OF(b->addresses); i++)
        if (b->addresses[i].size)
            fwrite(b->addresses[i].data, 1, b->addresses[i].size, out);
}

void banner_free(struct banner *b)
{
    buffer_free(&b->gpu);
    buffer_free(&b->addresses[0]);
    buffer_free(&b->addresses[1]);
}
