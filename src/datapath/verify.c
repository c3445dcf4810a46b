/* Numbers, fills and checks each message, for every operation and transport. */
#include "datapath/verify.h"

#include "datapath/pattern.h"
#include "datapath/wc_errors.h"
#include "datapath/wr.h"
#include "util/clock.h"

#include <byteswap.h>
#include <endian.h>
#include <inttypes.h>
#include <string.h>

enum { TAG_BYTES = 4, CLOSING_BYTES = 8, CLOSING_VALUE = 0xa5 };

/* Where the target polls memory, the last byte announces the write and is not content. */
static size_t content_size(const struct cq_group *group)
{
    return (size_t)group->layout->receive_size - group->layout->polls_memory;
}

static size_t sent_content_size(const struct cq_group *group)
{
    return (size_t)group->layout->send_size - group->layout->polls_memory;
}

static int64_t slot_of(const struct cq_group *group, uint64_t sequence)
{
    return (int64_t)(sequence % (uint64_t)group->layout->slots);
}

static uint8_t *slot_in(const struct cq_group *group, uint8_t *base, uint64_t sequence)
{
    return base + slot_offset(group, slot_of(group, sequence));
}

/* Where messages can be lost or overtaken, each carries its number: in the immediate, or else in this many
 * first bytes. */
static size_t tag_size(const struct cq_group *group)
{
    const struct point *p = group->point;
    const size_t size = (size_t)min64((int64_t)content_size(group), (int64_t)sent_content_size(group));

    if (point_keeps_sequence(p) || op_has_immediate(p->op) || p->op == OP_READ)
        return 0;
    /* A short verified message would be all tag, with nothing left to check it by. */
    if (is_on(p->verify))
        return size >= 8 ? TAG_BYTES : 0;
    if (!point_is_pingpong(p) || group->layout->polls_memory)
        return 0;
    return size < TAG_BYTES ? size : TAG_BYTES;
}

/* The number from which a message's bytes follow. Where its target cannot know which it is, it is the slot.
 */
static uint64_t content_of(const struct cq_group *group, uint64_t sequence)
{
    const struct point *p = group->point;

    if (p->op == OP_READ || point_streams_unacknowledged_writes(p))
        return (uint64_t)slot_of(group, sequence);
    if (point_keeps_sequence(p) || op_has_immediate(p->op) || tag_size(group))
        return sequence;
    return 0;
}

/* Nothing holds back a UC write, so the peer may write a slot again while it is being checked. */
static bool may_be_overwritten(const struct point *p)
{
    return !point_keeps_sequence(p) && !op_is_send(p->op) && p->op != OP_READ;
}

static const uint8_t *view(struct cq_group *group, const struct mr_buf *mr_buf, const uint8_t *at,
                           size_t size)
{
    struct error error;
    const uint8_t *data = mr_buf_view(mr_buf, at, size, group->memory->scratch, &error);

    if (!data)
        cq_group_fail(group, &error);
    return data;
}

static void commit(struct cq_group *group, const struct mr_buf *mr_buf, uint8_t *at, size_t size)
{
    struct error error;

    if (!mr_buf_commit(mr_buf, at, size, group->memory->scratch, &error))
        cq_group_fail(group, &error);
}

static void fill(struct cq_group *group, const struct mr_buf *mr_buf, uint8_t *at, size_t size,
                 uint32_t qp_index, uint64_t content)
{
    pattern_fill(mr_buf_edit(mr_buf, at, group->memory->scratch), size, qp_index, content);
    commit(group, mr_buf, at, size);
}

static void blank(struct cq_group *group, const struct mr_buf *mr_buf, uint8_t *at)
{
    if (!content_size(group))
        return;
    pattern_blank(mr_buf_edit(mr_buf, at, group->memory->scratch), content_size(group));
    commit(group, mr_buf, at, content_size(group));
}

/* Would the buffer have held the right bytes even if the message had not been placed? */
static bool could_be_stale(const struct cq_group *group, const struct qp_ctx *ctx, uint64_t sequence)
{
    const struct point *p = group->point;
    const uint64_t slots = (uint64_t)group->layout->slots;
    uint8_t right[PATTERN_WORD], before[PATTERN_WORD];
    const size_t size = (size_t)min64((int64_t)content_size(group), PATTERN_WORD);

    if (!size || p->op == OP_READ)
        return false;
    pattern_fill(right, size, ctx->index, content_of(group, sequence));
    pattern_blank(before, size);
    if (sequence >= slots && (may_be_overwritten(p) || point_reads_back(p)))
        pattern_fill(before, size, ctx->index, content_of(group, sequence - slots));
    return memcmp(right, before, size) == 0;
}

/* Only a whole word says which message it is, and one word may be half written. */
static bool was_overwritten(const struct cq_group *group, const struct qp_ctx *ctx, const uint8_t *data,
                            uint64_t sequence)
{
    if (!may_be_overwritten(group->point) || group->point->op != OP_WRITE_IMM)
        return false;
    if (content_size(group) < 2 * (size_t)PATTERN_WORD)
        return true;
    return pattern_has_later(data, content_size(group), ctx->index, content_of(group, sequence));
}

static void report_corruption(struct cq_group *group, const struct qp_ctx *ctx, size_t offset,
                              uint64_t sequence)
{
    struct error error;

    fail(&error,
         "--verify found corrupt data: byte %zu of message %" PRIu64
         " on QP %#x, exchanged with %s, is wrong; suspect the NIC, its driver or memory",
         offset, sequence, ctx->own.qpn, group->peer);
    cq_group_fail(group, &error);
}

/* Counts the message as verified or as unverified, or fails. */
static void check(struct cq_group *group, const struct mr_buf *mr_buf, const uint8_t *at,
                  const struct qp_ctx *ctx, uint64_t sequence)
{
    const size_t size = content_size(group);
    const uint8_t *data = view(group, mr_buf, at, size);

    if (!data)
        return;
    const size_t good = pattern_match(data, size, ctx->index, content_of(group, sequence));
    if (good < size && !was_overwritten(group, ctx, data, sequence))
        report_corruption(group, ctx, good, sequence);
    else if (good < size || could_be_stale(group, ctx, sequence))
        group->unverified++;
    else
        group->verified++;
}

void payload_fill(struct cq_group *group, const struct qp_ctx *ctx, struct payload payload, uint64_t content)
{
    fill(group, payload.mr_buf, payload.at, payload.size, ctx->index, content);
}

void payload_check(struct cq_group *group, const struct qp_ctx *ctx, struct payload payload, uint64_t content)
{
    const uint8_t *data = view(group, payload.mr_buf, payload.at, payload.size);

    if (!data)
        return;
    const size_t good = pattern_match(data, payload.size, ctx->index, content);
    if (good < payload.size)
        report_corruption(group, ctx, good, content);
    else if (payload.size < PATTERN_WORD)
        group->unverified++;
    else
        group->verified++;
}

void payload_prepare(struct cq_group *group, struct qp_ctx *ctx, struct send_slot *send, uint64_t sequence)
{
    const struct point *p = group->point;
    const struct mr_buf *local = &group->memory->local;

    /* The warm-up keeps to the slot of the closing write, so whatever is in another was measured. */
    if (is_on(p->verify) && point_streams_unacknowledged_writes(p) && !group->is_measuring)
        sequence = 0;
    send->sequence = sequence;
    if (group->layout->addr_per_post)
        wr_set_addresses(group, ctx, send, slot_of(group, sequence + (uint64_t)ctx->first_slot));
    send->wr.imm_data = htobe32((uint32_t)sequence);
    uint8_t *data = pointer_in(send->sge.addr);
    if (!is_on(p->verify)) {
        if (tag_size(group))
            fill(group, local, data, tag_size(group), ctx->index, sequence);
        return;
    }
    /* The buffer of a read or atomic is made wrong first, so that an earlier result in it cannot pass. */
    fill(group, local, data, sent_content_size(group), ctx->index,
         op_is_rd_atomic(p->op) ? ~content_of(group, sequence) : content_of(group, sequence));
    if (p->op == OP_CMP_SWAP) {
        send->wr.wr.atomic.compare_add = sequence;
        send->wr.wr.atomic.swap = sequence + 1;
    }
}

void payload_start_measuring(struct cq_group *group)
{
    group->is_measuring = true;
    if (point_streams_unacknowledged_writes(group->point))
        FOR_EACH_QP (ctx, group)
            ctx->sequence = 1;
}

static void blank_receives(struct cq_group *group, const struct qp_ctx *ctx)
{
    const struct layout *l = group->layout;
    const int64_t header = point_is_datagram(group->point) ? CACHE_LINE : 0;

    for (int64_t i = 0; i < l->receive_slots; i++)
        blank(group, &group->memory->local, ctx->source + l->source_bytes + i * l->receive_stride + header);
}

void payload_prepare_target(struct cq_group *group, const struct qp_ctx *ctx)
{
    const struct point *p = group->point;
    const struct memory *memory = group->memory;

    if (!is_on(p->verify) || op_is_atomic(p->op))
        return;
    if (op_is_send(p->op))
        blank_receives(group, ctx);
    for (uint64_t slot = 0; slot < (uint64_t)group->layout->slots; slot++) {
        if (point_reads_back(p) && group->layout->initiates)
            blank(group, &memory->local, slot_in(group, ctx->source, slot) + group->layout->working_set);
        if (!group->layout->is_target)
            continue;
        uint8_t *at = slot_in(group, ctx->target, slot);
        if (p->op == OP_READ)
            fill(group, &memory->target, at, content_size(group), ctx->index, slot);
        else
            blank(group, &memory->target, at);
    }
}

void payload_check_atomic(struct cq_group *group, const struct qp_ctx *ctx, const uint8_t *at,
                          uint64_t sequence)
{
    const uint8_t *data = view(group, &group->memory->local, at, sizeof(uint64_t));
    uint64_t value;
    struct error error;

    if (!data)
        return;
    memcpy(&value, data, sizeof value);
    /* Some devices return the old value in network order. */
    if (value == sequence || bswap_64(value) == sequence) {
        group->verified++;
        return;
    }
    fail(&error, "--verify found a wrong result: %s number %" PRIu64 " on QP %#x to %s returned %" PRIu64,
         op_names[group->point->op], sequence, ctx->own.qpn, group->peer, value);
    cq_group_fail(group, &error);
}

void payload_check_fetched(struct cq_group *group, struct qp_ctx *ctx, uint64_t sequence)
{
    const struct point *p = group->point;

    if (!is_on(p->verify) || (!op_is_rd_atomic(p->op) && !ctx->read_backs))
        return;
    if (group->layout->completes_in_any_order)
        ctx->checked = sequence;
    for (; ctx->checked <= sequence; ctx->checked++) {
        const uint8_t *at =
            slot_in(group, ctx->source, ctx->checked) + (ctx->read_backs ? group->layout->working_set : 0);

        if (op_is_atomic(p->op))
            payload_check_atomic(group, ctx, at, ctx->checked);
        else
            check(group, &group->memory->local, at, ctx, ctx->checked);
    }
}

static uint64_t nearest_with_tag(const struct qp_ctx *ctx, uint32_t tag)
{
    return ctx->expected + (uint64_t)(int32_t)(tag - (uint32_t)ctx->expected);
}

static uint64_t tagged_sequence(struct cq_group *group, const struct qp_ctx *ctx, const struct mr_buf *mr_buf,
                                const uint8_t *at)
{
    const uint8_t *data = tag_size(group) ? view(group, mr_buf, at, tag_size(group)) : NULL;
    uint32_t tag = 0;

    if (!data)
        return ctx->expected;
    memcpy(&tag, data, tag_size(group));
    return nearest_with_tag(ctx, le32toh(tag));
}

uint64_t payload_accept(struct cq_group *group, struct qp_ctx *ctx, const struct recv_slot *recv,
                        const struct ibv_wc *wc)
{
    const struct point *p = group->point;
    const bool sent = op_is_send(p->op), immediate = op_has_immediate(p->op);
    const struct mr_buf *mr_buf = sent ? &group->memory->local : &group->memory->target;
    uint8_t *at = pointer_in(recv->sge.addr + (point_is_datagram(p) ? GRH_BYTES : 0));
    const uint64_t sequence = immediate && !point_keeps_sequence(p)
                                  ? nearest_with_tag(ctx, be32toh(wc->imm_data))
                                  : tagged_sequence(group, ctx, mr_buf, at);
    struct error error;

    ctx->expected = sequence + 1;
    if (!is_on(p->verify))
        return sequence;
    if (immediate && be32toh(wc->imm_data) != (uint32_t)sequence) {
        fail(&error, "--verify found a wrong immediate: message %" PRIu64 " from %s carries %u", sequence,
             group->peer, be32toh(wc->imm_data));
        cq_group_fail(group, &error);
    }
    if (!sent)
        at = slot_in(group, ctx->target, sequence);
    check(group, mr_buf, at, ctx, sequence);
    if (!may_be_overwritten(p))
        blank(group, mr_buf, at);
    return sequence;
}

/* A device need not place bytes in order, so the rest may still be on its way when the last is seen. */
static uint64_t await_whole_write(struct cq_group *group, const struct qp_ctx *ctx, const uint8_t *at)
{
    const size_t size = content_size(group);
    /* On UC it must give up before the sender does, whose next write would cover the damage. */
    const int64_t deadline = now_ns() + (point_is_reliable(group->point) ? 100 : 25) * MILLISECOND;

    for (;;) {
        const uint64_t sequence = tagged_sequence(group, ctx, &group->memory->target, at);

        if (pattern_match(at, size, ctx->index, content_of(group, sequence)) == size || now_ns() >= deadline)
            return sequence;
    }
}

uint64_t payload_accept_polled(struct cq_group *group, struct qp_ctx *ctx, const struct send_slot *send)
{
    if (!is_on(group->point->verify))
        return ctx->expected++;
    uint8_t *at = ctx->target + (send->polled_last_byte - ctx->target) - content_size(group);
    const uint64_t sequence = await_whole_write(group, ctx, at);

    /* The bytes of an earlier UC write: either this one was not placed, or it was seen before its last byte.
     */
    if (sequence < ctx->expected) {
        group->unverified++;
        return ctx->expected++;
    }
    check(group, &group->memory->target, at, ctx, sequence);
    if (!may_be_overwritten(group->point))
        blank(group, &group->memory->target, at);
    ctx->expected = sequence + 1;
    return sequence;
}

uint64_t payload_skipped(const struct cq_group *group, uint64_t answer, uint64_t oldest)
{
    const size_t bytes = op_has_immediate(group->point->op) ? TAG_BYTES : tag_size(group);

    return point_is_reliable(group->point) ? 0 : (answer - oldest) & ((UINT64_C(1) << 8 * bytes) - 1);
}

static size_t closing_size(const struct cq_group *group)
{
    return (size_t)min64(group->point->size, CLOSING_BYTES);
}

void payload_mark_closing(struct cq_group *group, const struct qp_ctx *ctx)
{
    const struct mr_buf *local = &group->memory->local;
    uint8_t *at = ctx->source + content_size(group) - closing_size(group);

    if (is_on(group->point->verify))
        fill(group, local, ctx->source, content_size(group), ctx->index, 0);
    memset(mr_buf_edit(local, at, group->memory->scratch), CLOSING_VALUE, closing_size(group));
    commit(group, local, at, closing_size(group));
}

static bool holds_only(struct cq_group *group, const uint8_t *at, size_t size, uint8_t value)
{
    const uint8_t *data = view(group, &group->memory->target, at, size);

    for (size_t i = 0; data && i < size; i++)
        if (__atomic_load_n(&data[i], __ATOMIC_ACQUIRE) != value)
            return false;
    return data != NULL;
}

bool payload_has_closing(struct cq_group *group, const struct qp_ctx *ctx)
{
    return holds_only(group, ctx->target + content_size(group) - closing_size(group), closing_size(group),
                      CLOSING_VALUE);
}

/* Only one write to each slot can be verified. A UC write that lost a packet leaves the rest blank. */
void payload_check_written(struct cq_group *group, const struct qp_ctx *ctx)
{
    if (!is_on(group->point->verify))
        return;
    for (uint64_t slot = 0; slot < (uint64_t)group->layout->slots; slot++) {
        const size_t size = content_size(group) - (slot == 0 ? closing_size(group) : 0);
        const uint8_t *at = slot_in(group, ctx->target, slot);
        const uint8_t *data = view(group, &group->memory->target, at, size);

        if (!data)
            return;
        const size_t good = pattern_match(data, size, ctx->index, slot);
        if (good < size && !holds_only(group, at + good, size - good, PATTERN_BLANK))
            report_corruption(group, ctx, good, slot);
        else if (good == size && content_size(group) >= PATTERN_WORD)
            group->verified++;
    }
}

/* A mix of plain operations. */

static const struct traffic_class *class_of(const struct cq_group *group, const struct send_slot *send)
{
    return &group->layout->mix.classes[send->class_index];
}

static struct payload local_payload(const struct cq_group *group, uint64_t address, int64_t size)
{
    return (struct payload){&group->memory->local, pointer_in(address), (size_t)size};
}

static uint64_t mixed_slot_of(const struct cq_group *group, const struct qp_ctx *ctx, uint64_t sequence)
{
    return (sequence + (uint64_t)ctx->first_slot) % (uint64_t)group->layout->slots;
}

void mixed_prepare_target(struct cq_group *group, const struct qp_ctx *ctx)
{
    const struct layout *l = group->layout;

    if (!is_on(group->point->verify) || !l->is_target)
        return;
    for (const struct traffic_class *class = l->mix.classes; class < l->mix.classes + l->mix.count; class ++)
        for (int64_t slot = 0; class->op == OP_READ && slot < l->slots; slot++) {
            uint8_t *at = ctx->target + slot_offset(group, slot) + class->offset;

            payload_fill(group, ctx, (struct payload){&group->memory->target, at, (size_t) class->size},
                         (uint64_t)slot);
        }
}

/* Soft-iWARP completes a send before an earlier read, so a free place in the queue does not imply a free
 * buffer. */
bool mixed_buffer_is_busy(const struct cq_group *group, const struct qp_ctx *ctx)
{
    const struct layout *l = group->layout;
    const int64_t last_user = (ctx->next - ctx->ring + l->ring - min64(l->slots, l->ring)) % l->ring;

    return ctx->ring[last_user].is_busy;
}

void mixed_prepare(struct cq_group *group, struct qp_ctx *ctx, struct send_slot *send, uint64_t sequence)
{
    const struct traffic_class *class = class_of(group, send);
    const uint64_t slot = mixed_slot_of(group, ctx, sequence);

    send->sequence = sequence;
    if (group->layout->addr_per_post)
        wr_set_addresses(group, ctx, send, (int64_t)slot);
    if (!is_on(group->point->verify))
        return;

    const struct payload payload = local_payload(group, send->sge.addr, class->size);

    send->is_busy = true;

    /* The buffer of a read or atomic is made wrong first, so that an earlier result in it cannot pass. */
    payload_fill(group, ctx, payload, op_is_rd_atomic(class->op) ? ~slot : sequence);
    if (!op_is_atomic(class->op))
        return;
    /* A fetch-and-add has no use for `swap`, so for both kinds that holds the expected result plus one. */
    const uint64_t before = ctx->atomics[class->op == OP_CMP_SWAP]++;
    send->wr.wr.atomic.swap = before + 1;
    if (class->op == OP_CMP_SWAP)
        send->wr.wr.atomic.compare_add = before;
}

void mixed_check_fetched(struct cq_group *group, const struct qp_ctx *ctx, const struct send_slot *send)
{
    const struct traffic_class *class = class_of(group, send);
    const uint64_t read_back = send->sge.addr + (uint64_t)group->layout->working_set;

    ctx->ring[send - ctx->ring].is_busy = false;
    if (!is_on(group->point->verify) || op_is_send(class->op))
        return;
    if (op_is_atomic(class->op))
        payload_check_atomic(group, ctx, pointer_in(send->sge.addr), send->wr.wr.atomic.swap - 1);
    else if (class->op == OP_READ)
        payload_check(group, ctx, local_payload(group, send->sge.addr, class->size),
                      mixed_slot_of(group, ctx, send->sequence));
    else
        payload_check(group, ctx, local_payload(group, read_back, class->size), send->sequence);
}

void mixed_accept(struct cq_group *group, struct qp_ctx *ctx, const struct recv_slot *recv,
                  const struct ibv_wc *wc)
{
    const struct traffic_class *class;
    uint64_t sequence;

    /* Every class comes at least once in a period. */
    do {
        sequence = ctx->expected++;
        class = &group->layout->mix.classes[group->memory->class_order[sequence % MIX_PERIOD]];
    } while (!op_takes_receive(class->op));
    if (wc->byte_len != class->size)
        length_failed(group, wc->byte_len, class->size);
    else if (is_on(group->point->verify) && op_is_send(class->op))
        payload_check(group, ctx, local_payload(group, recv->sge.addr, class->size), sequence);
}
