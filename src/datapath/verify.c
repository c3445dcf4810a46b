#include "datapath/verify.h"

#include "datapath/pattern.h"
#include "datapath/wc_errors.h"
#include "util/clock.h"

#include <byteswap.h>
#include <endian.h>
#include <inttypes.h>
#include <string.h>

enum { TAG_BYTES = 4, CLOSING_BYTES = 8, CLOSING_VALUE = 0xa5 };

/* The last byte of a watched write is its signal, not its content. */
static size_t content_size(const struct bank *bank)
{
    return (size_t)bank->point->size - bank->layout->watches;
}

static int64_t slot_of(const struct bank *bank, uint64_t sequence)
{
    return (int64_t)(sequence % (uint64_t)bank->layout->slots);
}

static uint8_t *slot_in(const struct bank *bank, uint8_t *base, uint64_t sequence)
{
    return base + slot_of(bank, sequence) * bank->layout->stride;
}

/* Where messages can be lost, each carries its number: in the immediate, or else in this many first bytes. */
static size_t tag_size(const struct bank *bank)
{
    const struct point *p = bank->point;
    const size_t size = content_size(bank);

    if (point_is_reliable(p) || op_has_immediate(p->op))
        return 0;
    /* A short verified message would be all tag, with nothing left to check it by. */
    if (is_on(p->verify))
        return size >= 8 ? TAG_BYTES : 0;
    return !point_echoes(p) || bank->layout->watches ? 0 : size < TAG_BYTES ? size : TAG_BYTES;
}

/* Content that the peer may overwrite at any moment depends only on its slot. */
static uint64_t content_of(const struct bank *bank, uint64_t sequence)
{
    const struct point *p = bank->point;

    if (p->op == OP_READ || (!point_is_reliable(p) && !op_is_send(p->op) && !point_echoes(p)))
        return (uint64_t)slot_of(bank, sequence);
    return point_is_reliable(p) || op_has_immediate(p->op) || tag_size(bank) ? sequence : 0;
}

static const uint8_t *view(struct bank *bank, const struct region *region, const uint8_t *at, size_t size)
{
    struct error error;
    const uint8_t *data = region_view(region, at, size, bank->memory->scratch, &error);

    if (!data)
        bank_fail(bank, &error);
    return data;
}

static void commit(struct bank *bank, const struct region *region, uint8_t *at, size_t size)
{
    struct error error;

    if (!region_commit(region, at, size, bank->memory->scratch, &error))
        bank_fail(bank, &error);
}

static void fill(struct bank *bank, const struct region *region, uint8_t *at, size_t size, uint32_t lane,
                 uint64_t content)
{
    pattern_fill(region_edit(region, at, bank->memory->scratch), size, lane, content);
    commit(bank, region, at, size);
}

static void check(struct bank *bank, const struct region *region, const uint8_t *at, size_t size,
                  const struct lane *lane, uint64_t sequence)
{
    const uint8_t *data = view(bank, region, at, size);
    const size_t good = data ? pattern_match(data, size, lane->index, content_of(bank, sequence)) : size;
    struct error error;

    if (good == size)
        return;
    fail(&error,
         "--verify found corrupt data: byte %zu of message %" PRIu64
         " on QP %#x, exchanged with %s, is wrong; "
         "suspect the NIC, its driver or memory",
         good, sequence, lane->own.qpn, bank->peer);
    bank_fail(bank, &error);
}

void request_aim(const struct bank *bank, const struct lane *lane, struct request *request, int64_t slot)
{
    const struct point *p = bank->point;
    const uint64_t offset = (uint64_t)(slot * bank->layout->stride);

    request->sge.addr = (uintptr_t)lane->source + offset;
    /* Verified atomics count in one word, so that each result says how many came before. */
    if (op_is_atomic(p->op))
        request->wr.wr.atomic.remote_addr = lane->peer.target + (is_on(p->verify) ? 0 : offset);
    else if (!op_is_send(p->op))
        request->wr.wr.rdma.remote_addr = lane->peer.target + offset;
    if (lane->read_backs) {
        struct request *read_back = &lane->read_backs[request - lane->ring];

        read_back->sge.addr = request->sge.addr + (uint64_t)p->working_set;
        read_back->wr.wr.rdma.remote_addr = request->wr.wr.rdma.remote_addr;
    }
}

void payload_prepare(struct bank *bank, struct lane *lane, struct request *request, uint64_t sequence)
{
    const struct point *p = bank->point;
    const struct region *local = &bank->memory->local;

    request->sequence = sequence;
    if (bank->layout->roams)
        request_aim(bank, lane, request, slot_of(bank, sequence));
    request->wr.imm_data = htobe32((uint32_t)sequence);
    uint8_t *data = pointer_in(request->sge.addr);
    if (!is_on(p->verify)) {
        if (tag_size(bank))
            fill(bank, local, data, tag_size(bank), lane->index, sequence);
        return;
    }
    /* What a fetch lands on is made wrong first, so that the last lap's result cannot pass for it. */
    fill(bank, local, data, content_size(bank), lane->index,
         op_fetches(p->op) ? ~content_of(bank, sequence) : content_of(bank, sequence));
    if (p->op == OP_CMP_SWAP) {
        request->wr.wr.atomic.compare_add = sequence;
        request->wr.wr.atomic.swap = sequence + 1;
    }
}

void payload_prepare_target(struct bank *bank, const struct lane *lane)
{
    if (!is_on(bank->point->verify) || bank->point->op != OP_READ || !bank->layout->is_target)
        return;
    for (uint64_t slot = 0; slot < (uint64_t)bank->layout->slots; slot++)
        fill(bank, &bank->memory->target, slot_in(bank, lane->target, slot), content_size(bank), lane->index,
             slot);
}

static void check_atomic(struct bank *bank, const struct lane *lane, const uint8_t *at, uint64_t sequence)
{
    const uint8_t *data = view(bank, &bank->memory->local, at, sizeof(uint64_t));
    uint64_t value = sequence;
    struct error error;

    if (data)
        memcpy(&value, data, sizeof value);
    /* Some devices return the old value in network order. */
    if (value == sequence || bswap_64(value) == sequence)
        return;
    fail(&error, "--verify found a wrong result: %s number %" PRIu64 " on QP %#x to %s returned %" PRIu64,
         op_names[bank->point->op], sequence, lane->own.qpn, bank->peer, value);
    bank_fail(bank, &error);
}

void payload_check_fetched(struct bank *bank, struct lane *lane, uint64_t sequence)
{
    const struct point *p = bank->point;

    if (!is_on(p->verify) || (!op_fetches(p->op) && !lane->read_backs))
        return;
    for (; lane->checked <= sequence; lane->checked++) {
        const uint8_t *at =
            slot_in(bank, lane->source, lane->checked) + (lane->read_backs ? p->working_set : 0);

        if (op_is_atomic(p->op))
            check_atomic(bank, lane, at, lane->checked);
        else
            check(bank, &bank->memory->local, at, content_size(bank), lane, lane->checked);
    }
}

static uint64_t nearest_with_tag(const struct lane *lane, uint32_t tag)
{
    return lane->expected + (uint64_t)(int32_t)(tag - (uint32_t)lane->expected);
}

static uint64_t tagged_sequence(struct bank *bank, const struct lane *lane, const struct region *region,
                                const uint8_t *at)
{
    const uint8_t *data = tag_size(bank) ? view(bank, region, at, tag_size(bank)) : NULL;
    uint32_t tag = 0;

    if (!data)
        return lane->expected;
    memcpy(&tag, data, tag_size(bank));
    return nearest_with_tag(lane, le32toh(tag));
}

uint64_t payload_accept(struct bank *bank, struct lane *lane, const struct receive *receive,
                        const struct ibv_wc *wc)
{
    const struct point *p = bank->point;
    const bool sent = op_is_send(p->op), immediate = op_has_immediate(p->op);
    const struct region *region = sent ? &bank->memory->local : &bank->memory->target;
    const uint8_t *at = pointer_in(receive->sge.addr + (p->transport == TRANSPORT_UD ? GRH_BYTES : 0));
    const uint64_t sequence = immediate && !point_is_reliable(p)
                                  ? nearest_with_tag(lane, be32toh(wc->imm_data))
                                  : tagged_sequence(bank, lane, region, at);
    struct error error;

    lane->expected = sequence + 1;
    if (!is_on(p->verify))
        return sequence;
    if (immediate && be32toh(wc->imm_data) != (uint32_t)sequence) {
        fail(&error, "--verify found a wrong immediate: message %" PRIu64 " from %s carries %u", sequence,
             bank->peer, be32toh(wc->imm_data));
        bank_fail(bank, &error);
    }
    check(bank, region, sent ? at : slot_in(bank, lane->target, sequence), content_size(bank), lane,
          sequence);
    return sequence;
}

/* A device need not place bytes in order, so the rest may still be on its way when the last is seen. */
uint64_t payload_accept_watched(struct bank *bank, struct lane *lane, const struct request *request)
{
    const size_t size = content_size(bank);
    const uint8_t *at = request->watch - size;
    uint64_t sequence = lane->expected;

    if (is_on(bank->point->verify)) {
        /* On UC it must give up before the sender does, whose next write would cover the damage. */
        const int64_t deadline = now_ns() + (point_is_reliable(bank->point) ? 100 : 25) * MILLISECOND;

        do
            sequence = tagged_sequence(bank, lane, &bank->memory->target, at);
        while (pattern_match(at, size, lane->index, content_of(bank, sequence)) < size &&
               now_ns() < deadline);
        check(bank, &bank->memory->target, at, size, lane, sequence);
    }
    lane->expected = sequence + 1;
    return sequence;
}

uint64_t payload_skipped(const struct bank *bank, uint64_t answer, uint64_t oldest)
{
    const size_t bytes = op_has_immediate(bank->point->op) ? TAG_BYTES : tag_size(bank);

    return point_is_reliable(bank->point) ? 0 : (answer - oldest) & ((UINT64_C(1) << 8 * bytes) - 1);
}

static size_t closing_size(const struct bank *bank)
{
    return (size_t)min64(bank->point->size, CLOSING_BYTES);
}

void payload_mark_closing(struct bank *bank, const struct lane *lane)
{
    const struct region *local = &bank->memory->local;
    uint8_t *at = lane->source + content_size(bank) - closing_size(bank);

    if (is_on(bank->point->verify))
        fill(bank, local, lane->source, content_size(bank), lane->index, 0);
    memset(region_edit(local, at, bank->memory->scratch), CLOSING_VALUE, closing_size(bank));
    commit(bank, local, at, closing_size(bank));
}

static bool holds_only(struct bank *bank, const uint8_t *at, size_t size, uint8_t value)
{
    const uint8_t *data = view(bank, &bank->memory->target, at, size);

    for (size_t i = 0; data && i < size; i++)
        if (__atomic_load_n(&data[i], __ATOMIC_ACQUIRE) != value)
            return false;
    return data != NULL;
}

bool payload_has_closing(struct bank *bank, const struct lane *lane)
{
    return holds_only(bank, lane->target + content_size(bank) - closing_size(bank), closing_size(bank),
                      CLOSING_VALUE);
}

void payload_check_written(struct bank *bank, const struct lane *lane)
{
    const struct region *target = &bank->memory->target;

    if (!is_on(bank->point->verify))
        return;
    check(bank, target, lane->target, content_size(bank) - closing_size(bank), lane, 0);
    for (uint64_t slot = 1; slot < (uint64_t)bank->layout->slots; slot++)
        if (!holds_only(bank, slot_in(bank, lane->target, slot), content_size(bank), 0))
            check(bank, target, slot_in(bank, lane->target, slot), content_size(bank), lane, slot);
}
