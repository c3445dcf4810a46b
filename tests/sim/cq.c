/* Completion queues and their channels. Any node may add an entry; only the owner polls. */
#include "simnic.h"

struct channel {
    struct ibv_comp_channel ibv;
    struct events events;
};

/* A program may poll a thousand times before it looks at anything else. */
enum { NAP_EVERY = 32 };

static struct slots cqs;

static struct completion *entry_at(struct ring *ring, uint64_t index)
{
    return (struct completion *)(ring + 1) + index % ring->size;
}

static void inject_faults(struct arena *arena, struct completion *entry)
{
    if (entry->is_receive && fault_fires(&arena->short_receive))
        entry->wc.byte_len--;
    if (entry->is_receive && fault_fires(&arena->empty_receive))
        entry->wc.byte_len = 0;
    if (fault_fires(&arena->bad_status))
        entry->wc.status = IBV_WC_GENERAL_ERR;
}

static struct ibv_wc only_error_fields(const struct ibv_wc *wc)
{
    struct ibv_wc error;
    memset(&error, JUNK & 0xff, sizeof error);
    error.wr_id = wc->wr_id;
    error.status = wc->status;
    error.qp_num = wc->qp_num;
    error.vendor_err = 0x80 | wc->status;
    return error;
}

/* A receive does not wait for sends that complete later, nor a send for those of other QPs. */
static void insert(struct ring *cq, struct completion *entry)
{
    const bool may_overtake = !entry->wc.status && (entry->is_receive || entry->due);
    uint64_t place = cq->tail;

    for (; may_overtake && place > cq->head; place--) {
        const struct completion *before = entry_at(cq, place - 1);
        if (before->is_receive || before->due <= entry->due)
            break;
        if (!entry->is_receive && before->wc.qp_num == entry->wc.qp_num)
            break;
        *entry_at(cq, place) = *before;
    }
    const uint64_t earliest = place > cq->head ? entry_at(cq, place - 1)->due : 0;
    entry->due = entry->due > earliest ? entry->due : earliest;
    cq->last_due = entry->due > cq->last_due ? entry->due : cq->last_due;
    *entry_at(cq, place) = *entry;
    cq->tail++;
}

void complete(const struct node *node, struct endpoint *end, struct ring *cq, struct completion entry)
{
    entry.wc.qp_num = end->qpn;
    if (!entry.wc.status && end->under_test)
        inject_faults(node->arena, &entry);
    if (entry.wc.status)
        entry.wc = only_error_fields(&entry.wc);
    lock_shared(&cq->lock);
    const bool lost = cq->overrun || cq->tail - cq->head == cq->size;
    const bool notify = lost ? !cq->overrun : cq->armed;
    if (lost) {
        cq->overrun = true;
    } else {
        insert(cq, &entry);

        if (cq->armed)
            cq->event_due = entry.due;
        cq->armed = false;
    }
    pthread_mutex_unlock(&cq->lock);
    if (notify)
        wake(node);
    if (clock_is_simulated() && cq->poller)
        simclock.completion(cq->poller, entry.due);
    if (entry.wc.status && entry.wc.status != IBV_WC_WR_FLUSH_ERR)
        fail_endpoint(node, end);
}

/* Entries that can already be polled raise no event: the caller must drain the CQ after arming it. */
static int req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
    struct ring *ring = ((struct cq *)ibv)->ring;
    if (!ibv->channel || solicited_only)
        return ibv->channel ? EOPNOTSUPP : violation(EINVAL, "ibv_req_notify_cq: the CQ has no channel");
    lock_shared(&ring->lock);
    const uint64_t now = now_ns();
    uint64_t next = ring->last_due > now ? ring->head : ring->tail;
    while (next < ring->tail && entry_at(ring, next)->due <= now)
        next++;
    ring->armed = next == ring->tail;
    if (!ring->armed) {
        ring->event_due = entry_at(ring, next)->due;
        wake(&self);
    }
    pthread_mutex_unlock(&ring->lock);
    return 0;
}

static void report_overrun(struct cq *cq)
{
    if (!cq->ring->overrun || cq->overrun_reported)
        return;
    cq->overrun_reported = true;
    violation(0, "a CQ of %d entries overran", cq->ibv.cqe);
    add_event(async_events(cq->ibv.context), &cq->unacked)->async =
        (struct ibv_async_event){.element.cq = &cq->ibv, .event_type = IBV_EVENT_CQ_ERR};
}

uint64_t raise_cq_events(uint64_t now)
{
    uint64_t next = NEVER;
    for (uint32_t slot = 0; slot < cqs.end; slot++) {
        struct cq *cq = cqs.items[slot];
        if (!cq)
            continue;
        report_overrun(cq);
        uint64_t due = cq->ring->event_due;
        if (due <= now && atomic_compare_exchange_strong(&cq->ring->event_due, &due, NEVER))
            add_event(&((struct channel *)cq->ibv.channel)->events, &cq->unacked)->cq = &cq->ibv;
        else if (due < next)
            next = due;
    }
    return next;
}

static bool take(struct ring *ring, struct ibv_wc *wc)
{
    if (ring->head == ring->tail)
        return false;
    const struct completion *entry = entry_at(ring, ring->head);
    const uint64_t now = entry->due ? now_ns() : 0;
    if (now < entry->due)
        return false;
    /* Meanwhile insert() can only put an earlier entry here. */
    lock_shared(&ring->lock);
    if (entry->posted)

        record_seen(now - entry->posted);
    struct endpoint *end = &self.arena->endpoints[entry->wc.qp_num % SLOTS];
    if (end->qpn == entry->wc.qp_num && entry->is_receive)
        end->receives_freed++;
    else if (end->qpn == entry->wc.qp_num)
        end->sends_freed = entry->sends_done;
    *wc = entry->wc;
    ring->head++;
    pthread_mutex_unlock(&ring->lock);

    return true;
}

static bool take_in_simulated_time(struct ring *ring, struct ibv_wc *wc)
{
    const uint32_t thread = simclock.thread();
    if (ring->poller != thread)
        ring->poller = thread;
    if (take(ring, wc)) {
        simclock.progress();
        return true;
    }
    simclock.empty_poll(ring->head == ring->tail ? NEVER : entry_at(ring, ring->head)->due);
    return false;
}

static bool take_first(struct ring *ring, struct ibv_wc *wc)
{
    if (clock_is_simulated())
        return take_in_simulated_time(ring, wc);
    static _Thread_local uint64_t empty_polls;
    bool taken = take(ring, wc);
    if (!settings.nap)
        return taken;
    const bool naps_now =
        empty_polls >= settings.nap_after && (empty_polls - settings.nap_after) % NAP_EVERY == 0;
    for (int naps = 0; !taken && naps_now && naps < 10; naps++) {
        usleep(50);
        taken = take(ring, wc);
    }
    empty_polls = taken ? 0 : empty_polls + 1;
    return taken;
}

static void enter_cq(struct cq *cq)
{
    if (!pthread_mutex_trylock(&cq->ibv.mutex))
        return;
    if (cq->single_threaded)
        violation(0, "a single-threaded CQ is polled twice at once");
    pthread_mutex_lock(&cq->ibv.mutex);
}

static int poll_cq(struct ibv_cq *ibv, int room, struct ibv_wc *wc)
{
    struct cq *cq = (struct cq *)ibv;
    enter_cq(cq);
    int taken = room > 0 && take_first(cq->ring, wc);
    while (taken && taken < room && take(cq->ring, &wc[taken]))
        taken++;
    pthread_mutex_unlock(&ibv->mutex);
    return taken;
}

static int show_current(struct cq *cq)
{
    cq->ex.wr_id = cq->current.wr_id;
    cq->ex.status = cq->current.status;
    return 0;
}

static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
    struct cq *cq = (struct cq *)ex;
    if (attr->comp_mask)
        return violation(EINVAL, "ibv_start_poll: unknown comp_mask");
    enter_cq(cq);
    cq->polling = take_first(cq->ring, &cq->current);
    if (cq->polling)
        return show_current(cq);
    pthread_mutex_unlock(&ex->mutex);
    return ENOENT;
}

static int next_poll(struct ibv_cq_ex *ex)
{
    struct cq *cq = (struct cq *)ex;
    if (!cq->polling)
        return violation(EINVAL, "ibv_next_poll without a successful ibv_start_poll");
    return take(cq->ring, &cq->current) ? show_current(cq) : ENOENT;
}

static void end_poll(struct ibv_cq_ex *ex)
{
    struct cq *cq = (struct cq *)ex;
    if (!cq->polling) {
        violation(0, "ibv_end_poll without a successful ibv_start_poll");
        return;
    }
    cq->polling = false;
    pthread_mutex_unlock(&ex->mutex);
}

#define READER(type, field, flag)                                                                 \
    static type read_##field(struct ibv_cq_ex *ex)                                                \
    {                                                                                             \
        const struct cq *cq = (struct cq *)ex;                                                    \
        if (!cq->polling || (cq->fields & (flag)) != (flag))                                      \
            violation(0, "ibv_wc_read_" #field ": outside a poll, or not asked for in wc_flags"); \
        return cq->current.field;                                                                 \
    }
READER(enum ibv_wc_opcode, opcode, 0)
READER(uint32_t, vendor_err, 0)
READER(unsigned, wc_flags, 0)
READER(uint32_t, byte_len, IBV_WC_EX_WITH_BYTE_LEN)
READER(__be32, imm_data, IBV_WC_EX_WITH_IMM)
READER(uint32_t, qp_num, IBV_WC_EX_WITH_QP_NUM)
READER(uint32_t, src_qp, IBV_WC_EX_WITH_SRC_QP)
READER(uint32_t, slid, IBV_WC_EX_WITH_SLID)

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
    LOCK_DEVICE_UNTIL_RETURN;
    if (attr->wc_flags & ~(uint64_t)IBV_WC_STANDARD_FLAGS)
        return fail_with(EOPNOTSUPP);
    if (!attr->cqe || attr->cqe > MAX_CQE || attr->comp_vector)
        return fail_with(EINVAL);
    struct ring *ring = new_ring(attr->cqe, sizeof(struct completion));
    if (!ring)
        return fail_with(ENOMEM);
    struct cq *cq = new_object(sizeof *cq);
    cq->ex = (struct ibv_cq_ex){.context = context,
                                .channel = attr->channel,
                                .cq_context = attr->cq_context,
                                .handle = take_slot(&cqs, cq),
                                .cqe = (int)attr->cqe,
                                .mutex = PTHREAD_MUTEX_INITIALIZER,
                                .start_poll = start_poll,
                                .next_poll = next_poll,
                                .end_poll = end_poll,
                                .read_opcode = read_opcode,
                                .read_vendor_err = read_vendor_err,
                                .read_wc_flags = read_wc_flags,
                                .read_byte_len = read_byte_len,
                                .read_imm_data = read_imm_data,
                                .read_qp_num = read_qp_num,
                                .read_src_qp = read_src_qp,
                                .read_slid = read_slid};
    cq->ring = ring;
    cq->fields = attr->wc_flags;
    cq->single_threaded =
        attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS && attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
    if (attr->channel)
        attr->channel->refcnt++;
    return &cq->ex;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    struct ibv_cq_init_attr_ex attr = {(uint32_t)cqe, cq_context, channel,
                                       .comp_vector = (uint32_t)comp_vector};
    return ibv_cq_ex_to_cq(create_cq_ex(context, &attr));
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    struct cq *own = (struct cq *)cq;
    if (await_acks(&own->unacked, "ibv_destroy_cq"))
        return EBUSY;
    LOCK_DEVICE_UNTIL_RETURN;
    if (own->users)
        return violation(EBUSY, "ibv_destroy_cq: a QP still uses it");
    report_overrun(own);
    drop_events(async_events(cq->context), &own->unacked);
    if (cq->channel) {
        drop_events(&((struct channel *)cq->channel)->events, &own->unacked);
        cq->channel->refcnt--;
    }
    free_slot(&cqs, cq->handle);
    free_ring(own->ring, sizeof(struct completion));
    return free_object(cq);
}

void add_cq_ops(struct verbs_context *verbs)
{
    verbs->create_cq_ex = create_cq_ex;
    verbs->context.ops.poll_cq = poll_cq;
    verbs->context.ops.req_notify_cq = req_notify_cq;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    struct channel *channel = new_object(sizeof *channel);
    channel->ibv = (struct ibv_comp_channel){.context = context, .fd = open_events(&channel->events)};
    return &channel->ibv;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    LOCK_DEVICE_UNTIL_RETURN;
    if (channel->refcnt)
        return violation(EBUSY, "ibv_destroy_comp_channel: a CQ still uses it");
    close(channel->fd);
    return free_object(channel);
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    struct event *event = next_event(&((struct channel *)channel)->events);
    if (!event)
        return -1;
    *cq = event->cq;
    *cq_context = event->cq->cq_context;
    free(event);
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned nevents)
{
    ((struct cq *)cq)->unacked -= (int)nevents;
}
