#include "datapath/slow_path.h"

#include "datapath/credits.h"
#include "datapath/post_poll.h"
#include "datapath/verify.h"
#include "util/clock.h"

#include <stdlib.h>

#define LOSS_WAIT (50 * MILLISECOND)
#define CREDIT_POLL (50 * MICROSECOND)

static bool can_lose_round_trips(const struct bank *bank)
{
    return point_echoes(bank->point) && !point_is_reliable(bank->point) && bank->layout->initiates;
}

/* With an intended time, the stamp is that and not the present. */
static bool ring_doorbell(struct bank *bank, struct lane *lane, uint64_t intended)
{
    struct request *first = lane->next, *end = first->bell + bank->point->batch;

    if (bank->layout->credited && !credits_spend(bank, lane, end - first))
        return false;
    for (struct request *request = first; request < end; request++)
        payload_prepare(bank, lane, request, lane->sequence++);
    if (bank->layout->watches)
        mark_request(first);
    lane->next = first->next_bell;
    lane->left--;
    lane->room--;
    lane->in_flight++;
    first->bell->stamp = intended ? intended : clock_ticks();
    const bool posted = !bank_failed(bank) && post(bank, lane, &first->wr, general_style(bank));
    if (point_echoes(bank->point))
        count_signal(bank, lane, first);
    return posted;
}

void general_fill(struct bank *bank, struct lane *lane)
{
    if (point_is_paced(bank->point))
        return;
    while (lane->room > 0 && lane->left > 0)
        if ((bank->not_before && clock_ticks() < bank->not_before) || !ring_doorbell(bank, lane, 0)) {
            bank->starved = true;
            return;
        }
}

/* Lanes take turns. One that is full holds up the rest, and the wait counts against all of them. */
static void post_what_is_due(struct bank *bank, uint64_t now)
{
    for (int posts = 0; posts < MAX_POLL; posts++) {
        struct lane *lane = &bank->lanes[bank->paced_lane];

        if (bank->pacer.due > now && bank->pacer.index == bank->planned - bank->awaited)
            bank->alive_at = now;
        if (bank->pacer.due > now || lane->left <= 0 || lane->room <= 0 ||
            !ring_doorbell(bank, lane, bank->pacer.due))
            return;
        pacer_advance(&bank->pacer);
        if (++bank->paced_lane == bank->lane_count)
            bank->paced_lane = 0;
    }
}

static void one_fewer_awaited(struct bank *bank, uint64_t now)
{
    if (!--bank->awaited)
        bank->until = 0;
    if (bank->point->gap > 0)
        bank->not_before = now + bank_ticks(bank, bank->point->gap);
}

static void record(struct bank *bank, uint64_t stamp, uint64_t now)
{
    histogram_record(bank->histogram, now - stamp);
    if (bank->samples && bank->sample_count < bank->point->iters)
        bank->samples[bank->sample_count++] = now - stamp;
    bank->completed_at = now;
}

static void retire_oldest(struct bank *bank, struct lane *lane, uint64_t now)
{
    lane->oldest = lane->oldest->next_bell;
    lane->in_flight--;
    lane->room++;
    one_fewer_awaited(bank, now);
}

/* The wait starts when the request really left, which under a backlog is long after its stamp. */
static void give_up_on_lost(struct bank *bank, uint64_t now)
{
    bank->expiry_check = now + bank_ticks(bank, LOSS_WAIT + bank->layout->patience);
    for (struct lane *lane = bank->lanes; lane < bank->lanes + bank->lane_count; lane++) {
        while (lane->in_flight && lane->oldest->sequence < lane->checked) {
            bank->unanswered++;
            retire_oldest(bank, lane, now);
        }
        general_fill(bank, lane);
        lane->checked = lane->sequence;
    }
}

static void give_back(struct bank *bank, struct receive *receive)
{
    repost(bank, receive);
    if (bank->layout->credited)
        credits_earn(bank, receive->lane);
}

static void release(struct bank *bank, struct receive *receive)
{
    if (bank->point->recv_delay <= 0) {
        give_back(bank, receive);
        return;
    }
    receive->due = clock_ticks() + bank_ticks(bank, bank->point->recv_delay);
    receive->wr.next = NULL;
    if (bank->held)
        bank->last_held->wr.next = &receive->wr;
    else
        bank->held = receive;
    bank->last_held = receive;
}

void general_tend(struct bank *bank)
{
    const bool paces = point_is_paced(bank->point) && bank->awaited;
    const bool expires = can_lose_round_trips(bank) && bank->awaited;

    if (bank->starved) {
        bank->starved = false;
        for (size_t i = 0; i < bank->lane_count; i++)
            general_fill(bank, &bank->lanes[i]);
    }
    if (!paces && !expires && !bank->held)
        return;
    const uint64_t now = clock_ticks();
    while (bank->held && bank->held->due <= now) {
        struct receive *receive = bank->held;

        bank->held = (struct receive *)receive->wr.next;
        give_back(bank, receive);
    }
    if (expires && now >= bank->expiry_check && !bank->clogged)
        give_up_on_lost(bank, now);
    if (paces && !bank->clogged)
        post_what_is_due(bank, now);
}

static uint64_t sooner(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

uint64_t general_due(const struct bank *bank, uint64_t now)
{
    const struct lane *paced = &bank->lanes[bank->paced_lane];
    uint64_t due = bank->held ? bank->held->due : UINT64_MAX;

    /* Credits arrive in memory and raise no event. */
    if (bank->starved || (bank->awaited && bank->layout->credited && point_is_paced(bank->point)))
        due = sooner(due, now + bank_ticks(bank, CREDIT_POLL));
    if (bank->awaited && point_is_paced(bank->point) && paced->left > 0 && paced->room > 0)
        due = sooner(due, bank->pacer.due);
    return bank->awaited && can_lose_round_trips(bank) ? sooner(due, bank->expiry_check) : due;
}

void general_completed(struct bank *bank, uint64_t id, uint64_t now)
{
    if (id & ID_CREDIT) {
        credits_written(bank, pointer_in(id - ID_CREDIT));
        return;
    }
    if (id & ID_EXTRA) {
        bank->completed_at = now;
        bank->until = --bank->extras ? bank->until : 0;
        return;
    }
    const struct request *request = pointer_in(id);
    struct lane *lane = request->lane;

    record(bank, request->bell->stamp, now);
    payload_check_fetched(bank, lane, request->sequence);
    lane->room += request->frees;
    one_fewer_awaited(bank, now);
    general_fill(bank, lane);
}

/* An answer to a later request means that those before it are lost; one to an earlier request is too late. */
static void take_answer(struct bank *bank, struct lane *lane, uint64_t skipped, uint64_t now)
{
    if (skipped >= (uint64_t)lane->in_flight)
        return;
    for (bank->unanswered += (int64_t)skipped; skipped; skipped--)
        retire_oldest(bank, lane, now);
    const uint64_t stamp = lane->oldest->stamp;
    retire_oldest(bank, lane, now);
    general_fill(bank, lane);
    record(bank, stamp, now);
}

static void answer(struct bank *bank, struct lane *lane, uint64_t sequence)
{
    struct request *request = lane->next;

    payload_prepare(bank, lane, request, sequence);
    if (bank_failed(bank))
        return;
    post(bank, lane, &request->wr, general_style(bank));
    lane->next = request->next_bell;
    count_signal(bank, lane, request);
}

static int by_qp_number(const void *key, const void *element)
{
    const uint32_t wanted = *(const uint32_t *)key, number = (*(struct lane *const *)element)->own.qpn;

    return (wanted > number) - (wanted < number);
}

void general_received(struct bank *bank, const struct ibv_wc *wc, uint64_t now)
{
    struct receive *receive = pointer_in(wc->wr_id);
    const bool echoes = point_echoes(bank->point), first = !echoes || reposts_first(bank->point);

    if (bank->queues.srq) {
        struct lane **found =
            bsearch(&wc->qp_num, bank->by_number, bank->lane_count, sizeof(struct lane *), by_qp_number);

        receive->lane = found ? *found : bank->lanes;
    }
    struct lane *lane = receive->lane;
    const uint64_t sequence = payload_accept(bank, lane, receive, wc);
    if (first)
        release(bank, receive);
    if (echoes && bank->layout->initiates)
        take_answer(bank, lane, payload_skipped(bank, sequence, lane->oldest->sequence), now);
    else if (echoes)
        answer(bank, lane, sequence);
    if (!first)
        release(bank, receive);
}

void general_watched(struct bank *bank, struct lane *lane, uint64_t now)
{
    const uint64_t sequence =
        payload_accept_watched(bank, lane, bank->layout->initiates ? lane->oldest : lane->next);

    if (bank->layout->initiates)
        take_answer(bank, lane, 0, now);
    else
        answer(bank, lane, sequence);
}

void reap_signals(struct bank *bank)
{
    struct ibv_wc wc[MAX_POLL];
    const int count = poll_queue(bank, wc, false, general_style(bank));

    if (count < 0)
        poll_failed(bank);
    for (int i = 0; i < count; i++) {
        if (wc[i].status) {
            completion_failed(bank, &wc[i]);
            return;
        }
        struct lane *lane = ((struct request *)pointer_in(wc[i].wr_id))->lane;
        bank->unreaped--;
        bank->clogged -= lane->unreaped-- == bank->unreaped_limit;
    }
    if (bank->clogged)
        bank->until = 0;
}
