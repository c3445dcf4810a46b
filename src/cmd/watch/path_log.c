/* Turns the probes of one path and their answers into totals and blackouts. It does no I/O and allocates
 * nothing. */
#include "cmd/watch/path_log.h"

#include <string.h>

enum { FEWEST_LOST = 4, RETRIES = 7, LARGEST_QP_TIMEOUT = 31 };

/* However short the turns, a host that is merely busy answers within this. */
#define SHORTEST_OUTAGE (200 * MILLISECOND)

const int64_t rtt_bounds[RTT_BOUNDS] = {10 * MICROSECOND,  20 * MICROSECOND,  50 * MICROSECOND,
                                        100 * MICROSECOND, 200 * MICROSECOND, 500 * MICROSECOND,
                                        MILLISECOND,       2 * MILLISECOND,   5 * MILLISECOND,
                                        20 * MILLISECOND,  100 * MILLISECOND, SECOND};

static uint64_t bit_of(uint32_t flow)
{
    return UINT64_C(1) << flow;
}

/* A flow that fails within a round of another is taken to have the same cause. A later one has its own. */
static void note_unanswered(struct path_log *log, uint32_t flow, int64_t sent_at)
{
    struct blackout *youngest = NULL;

    for (struct blackout *b = log->blackouts; b < log->blackouts + log->blackout_count; b++) {
        if (b->flows & bit_of(flow))
            return;
        youngest = b;
    }
    if (youngest && (sent_at - youngest->began < log->flows * log->turn_ns ||
                     log->blackout_count == MAX_BLACKOUTS_AT_ONCE))
        youngest->flows |= bit_of(flow);
    else
        log->blackouts[log->blackout_count++] =
            (struct blackout){.first_flow = flow, .flows = bit_of(flow), .began = sent_at};
}

/* Probes on different flows overtake each other, so the counts are settled between turns. */
static void settle_losses(struct path_log *log)
{
    struct path_totals *totals = &log->totals;
    const int64_t forward = log->counted.sequence - log->counted.received,
                  reverse = log->counted.received - log->counted.answered;

    totals->lost = max64(totals->lost, totals->probes - totals->answers);
    totals->forward_lost += max64(forward - log->counted.forward_lost, 0);
    totals->reverse_lost += max64(reverse - log->counted.reverse_lost, 0);
    log->counted.forward_lost = max64(log->counted.forward_lost, forward);
    log->counted.reverse_lost = max64(log->counted.reverse_lost, reverse);
}

static struct watch_probe next_probe(struct path_log *log, uint32_t flow, int64_t now)
{
    log->totals.probes++;
    return (struct watch_probe){.flow = flow, .sequence = ++log->counted.sent, .sent_at = now};
}

size_t path_log_turn(struct path_log *log, int64_t now, struct watch_probe probes[MOST_PROBES_IN_A_TURN])
{
    size_t count = 0;
    bool has_next_flow = false;

    settle_losses(log);
    if (log->latest.sent_at)
        note_unanswered(log, log->latest.flow, log->latest.sent_at);
    for (struct blackout *b = log->blackouts; b < log->blackouts + log->blackout_count; b++) {
        b->lost++;
        has_next_flow |= b->first_flow == log->next_flow;
        probes[count++] = next_probe(log, b->first_flow, now);
    }
    if (!has_next_flow)
        probes[count++] = next_probe(log, log->next_flow, now);
    log->latest.flow = log->next_flow;
    log->latest.sent_at = now;
    log->next_flow = (log->next_flow + 1) % log->flows;
    return count;
}

static void count_answer(struct path_log *log, const struct watch_probe *answer, int64_t rtt)
{
    size_t bucket = 0;

    while (bucket < RTT_BOUNDS && rtt > rtt_bounds[bucket])
        bucket++;
    log->totals.rtt_buckets[bucket]++;
    log->totals.rtt_sum_ns += (double)rtt;
    log->totals.answers++;
    log->answered_at = answer->sent_at + rtt;
    log->counted.answered++;
    log->counted.sequence = max64(log->counted.sequence, answer->sequence);
    log->counted.received = max64(log->counted.received, min64(answer->received, log->counted.sent));
}

bool blackout_is_outage(const struct blackout *b, int64_t now)
{
    return b->lost >= FEWEST_LOST && (b->ended ? b->ended : now) - b->began >= SHORTEST_OUTAGE;
}

bool blackout_is_partial(const struct blackout *b, int64_t turn_ns, int64_t now)
{
    return b->other_answered_at &&
           (b->ended ? b->ended : now) - b->other_answered_at > (FEWEST_LOST - 2) * turn_ns + turn_ns / 2;
}

bool path_log_answer(struct path_log *log, const struct watch_probe *answer, int64_t now,
                     struct blackout *outage)
{
    size_t ending = log->blackout_count;

    if (answer->flow >= log->flows || answer->sequence > log->counted.sent || answer->sent_at > now)
        return false;
    count_answer(log, answer, now - answer->sent_at);
    if (answer->flow == log->latest.flow && answer->sent_at == log->latest.sent_at)
        log->latest.sent_at = 0;
    for (size_t i = 0; i < log->blackout_count; i++) {
        struct blackout *b = &log->blackouts[i];

        if (answer->sent_at < b->began)
            continue;
        if (answer->flow == b->first_flow) {
            ending = i;
        } else {
            if (!b->other_answered_at)
                b->other_answered_at = answer->sent_at;
            b->flows &= ~bit_of(answer->flow);
        }
    }
    if (ending == log->blackout_count)
        return false;
    /* By when the probe was sent: one that was only held up, by pauses or a busy server, shows no outage. */
    *outage = log->blackouts[ending];
    outage->ended = answer->sent_at;
    log->blackout_count--;
    memmove(&log->blackouts[ending], &log->blackouts[ending + 1],
            (log->blackout_count - ending) * sizeof *outage);
    if (!blackout_is_outage(outage, now))
        return false;
    log->totals.outages++;
    log->totals.outage_ns += outage->ended - outage->began;
    return true;
}

void path_log_restart(struct path_log *log)
{
    memset(&log->counted, 0, sizeof log->counted);
    for (struct blackout *b = log->blackouts; b < log->blackouts + log->blackout_count; b++)
        b->server_was_new = true;
}

bool path_log_has_outage(const struct path_log *log, int64_t now)
{
    for (const struct blackout *b = log->blackouts; b < log->blackouts + log->blackout_count; b++)
        if (blackout_is_outage(b, now))
            return true;
    return false;
}

bool path_log_is_silent(const struct path_log *log, int64_t for_ns, int64_t now)
{
    return log->blackout_count && now - max64(log->answered_at, log->blackouts->began) >= for_ns;
}

int qp_timeout_to_survive(int64_t ns)
{
    int exponent = 1;

    while (exponent < LARGEST_QP_TIMEOUT && RETRIES * (INT64_C(4096) << exponent) < ns)
        exponent++;
    return exponent;
}
