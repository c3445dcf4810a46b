/* CARD=trap: what each store to a UAR page means, and the rules that it must keep. */
#include "rig.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { ARMING_REGISTER = 0x20, UNRUNG_LOOKS = 100 };

/* One half of a register, and how far its latest write has come. */
struct half {
    uint32_t qp, size, filled; /* filled is 0 once there is nothing more to check */
    bool repeats;
    uint8_t wqe[HALF];
};

struct page {
    struct page *next;
    void *address;
    uint32_t uar;
    struct half halves[HALVES], *latest[HALVES / 2];
};

/* Entries are reused and never freed, so that any fault can be looked up without the lock. */
static struct page *pages;

struct page *page_around(const void *address)
{
    const void *start = pointer_to((uintptr_t)address / UAR_BYTES * UAR_BYTES);
    struct page *page = __atomic_load_n(&pages, __ATOMIC_ACQUIRE);

    while (page && !(page->uar && page->address == start))
        page = page->next;
    return page;
}

static struct page *page_of(uint32_t uar)
{
    struct page *page = pages;

    while (page && page->uar != uar)
        page = page->next;
    return page;
}

void *page_map(uint32_t uar)
{
    struct page *page = page_of(0);

    if (!page && (page = calloc(1, sizeof *page))) {
        page->next = pages;
        __atomic_store_n(&pages, page, __ATOMIC_RELEASE);
    }
    void *address = page ? mmap(NULL, UAR_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (address != MAP_FAILED)
        *page = (struct page){.next = page->next, .address = address, .uar = uar};
    trap_set();
    return address;
}

void page_drop(uint32_t uar)
{
    struct page *page = page_of(uar);

    if (page)
        page->uar = 0;
}

/* The bytes are those that the register holds. Returns what is wrong with them, or takes them as rung. */
static const char *announce(const struct page *page, struct half *half, const uint8_t *bytes)
{
    const struct mlx5_wqe_ctrl_seg *named = (const void *)bytes;
    struct qp *qp = qp_numbered(half->qp = be32toh(named->qpn_ds) >> 8);
    struct wqe wqe;

    if (!qp || qp->uar != page->uar || !qp->sq_blocks)
        return "names no QP that sends through its page";
    const uint16_t posted = qp_posted(qp), index = (uint16_t)(be32toh(named->opmod_idx_opcode) >> 8);
    uint16_t end = qp->announced;
    if (posted == end || (int16_t)(index - posted) >= 0)
        return "was written twice, or before the doorbell record";
    for (uint16_t left = posted - end; left; left = wqe.blocks < left ? posted - end : 0) {
        wqe_fetch(qp, end, &wqe);
        end = (uint16_t)(end + wqe.blocks);
    }
    if (memcmp(bytes, wqe.bytes, DOORBELL_BYTES) != 0)
        return "was not given the first 8 bytes of the last WQE";
    qp->announced = posted;
    qp->unrung_looks = 0;
    half->size = wqe.size;
    memcpy(half->wqe, wqe.bytes, HALF);
    return NULL;
}

static uint32_t whole_blocks(const struct half *half)
{
    return (half->size + MLX5_SEND_WQE_BB - 1) / MLX5_SEND_WQE_BB * MLX5_SEND_WQE_BB;
}

static void reject_copy(struct half *half, const char *why)
{
    violation("a BlueFlame copy for QP %#x %s", half->qp, why);
    half->filled = 0;
}

static void end_copy(struct half *half)
{
    if (half->filled > DOORBELL_BYTES && half->filled < whole_blocks(half))
        reject_copy(half, "stopped short of whole 64-byte blocks");
    half->filled = 0;
}

/* What follows the WQE in its last block is padding, and may be anything. */
static void copy(struct half *half, size_t at, const uint8_t *bytes, size_t size)
{
    const size_t meant = at < half->size ? half->size - at : 0;

    if (!half->filled || !size)
        return;
    self->tally.blueflames += half->filled == DOORBELL_BYTES;
    if (half->repeats)
        reject_copy(half, "did not alternate between the halves of the register");
    else if (at != half->filled || at + size > whole_blocks(half) || whole_blocks(half) > HALF)
        reject_copy(half, "is out of order or too long");
    else if (memcmp(bytes, half->wqe + at, size < meant ? size : meant) != 0)
        reject_copy(half, "differs from the WQE in the ring");
    else if ((half->filled += (uint32_t)size) == whole_blocks(half))
        dump("blueflame", half->qp, half->wqe, half->size);
}

/* Nothing tells a plain doorbell from the start of a copy, so eight bytes ring and the rest is only checked.
 */
static uint32_t ring(struct page *page, struct half *half, const uint8_t *bytes, size_t size)
{
    struct half **latest = &page->latest[(half - page->halves) / 2];

    if (*latest)
        end_copy(*latest);
    half->repeats = *latest == half;
    *latest = half;
    const char *fault = announce(page, half, bytes);
    self->tally.doorbells++;
    dump("doorbell", half->qp, bytes, DOORBELL_BYTES);
    if (fault) {
        violation("the register for QP %#x %s", half->qp, fault);
        return 0;
    }
    half->filled = DOORBELL_BYTES;
    copy(half, DOORBELL_BYTES, bytes + DOORBELL_BYTES, size - DOORBELL_BYTES);
    return half->qp;
}

uint32_t page_store(struct page *page, size_t offset, const uint8_t *bytes, size_t size)
{
    const size_t half = (offset - FIRST_REGISTER) / HALF, at = offset % HALF;
    struct cq *cq = offset == ARMING_REGISTER ? object_at(CQ, be32toh(((const uint32_t *)bytes)[1])) : NULL;

    if (cq && node_of(cq) == self && size == DOORBELL_BYTES)
        cq_arm(cq);
    else if (half >= HALVES || (!at && size < DOORBELL_BYTES))
        violation("a store of %zu bytes at %#zx in a UAR page rings nothing", size, offset);
    else if (!at)
        return ring(page, &page->halves[half], bytes, size);
    else
        copy(&page->halves[half], at, bytes, size);
    return 0;
}

/* A thread may lose the processor between the record and the register, so it is given many looks. */
void doorbell_audit(struct qp *qp, bool is_last)
{
    struct page *page = is_last ? page_of(qp->uar) : NULL;

    for (size_t i = 0; page && i < HALVES; i++)
        if (page->halves[i].qp == qp->number) {
            end_copy(&page->halves[i]);
            /* The card is done with a QP that is destroyed, so the register's next user may start in either
             * half. */
            if (page->latest[i / 2] == &page->halves[i])
                page->latest[i / 2] = NULL;
        }
    if (!settings.traps || qp->attr.qp_state != IBV_QPS_RTS || qp_posted(qp) == qp->announced ||
        qp->unrung_looks == UNRUNG_LOOKS)
        return;
    if (is_last || ++qp->unrung_looks == UNRUNG_LOOKS)
        violation("the doorbell record of QP %#x advanced with no register write", qp->number);
}
