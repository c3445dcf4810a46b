#include "session/verified.h"

#include "datapath/pattern.h"
#include "session/result.h"

#include <inttypes.h>

/* Does this end check the messages that the initiator starts? */
static bool checks(const struct point *p, enum side side, enum side initiator)
{
    if (point_is_pingpong(p))
        return true;
    return (side == initiator) == (op_is_rd_atomic(p->op) || point_reads_back(p));
}

/* An end may also have checked messages that the row does not count. Those must not hide an unverified one.
 */
static int64_t verified_from(const struct point_result *measured, enum side initiator)
{
    const int64_t messages = flow_from(measured, initiator).messages;
    int64_t verified = messages, unverified = 0;

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        const struct side_stats *stats = &measured->sides[side].stats;

        if (!checks(&measured->point, side, initiator))
            continue;
        verified = min64(verified, stats->verified);
        unverified += min64(max64(stats->unverified, 0), messages);
    }
    return max64(min64(verified, messages - unverified), 0);
}

/* Each message is checked by the one end that gets its data. */
static int64_t verified_by_either_end(const struct point_result *measured, int64_t messages)
{
    int64_t verified = 0, unverified = 0;

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        verified += min64(max64(measured->sides[side].stats.verified, 0), messages);
        unverified += min64(max64(measured->sides[side].stats.unverified, 0), messages);
    }
    return max64(min64(verified, messages - unverified), 0);
}

static const char *why_unverified(const struct point_result *measured)
{
    const struct point *p = &measured->point;

    if (point_streams_unacknowledged_writes(p))
        return "the target of a UC write does not learn of it; use --op write-imm";
    if (measured->sides[SIDE_CLIENT].stats.verified == UNSET ||
        measured->sides[SIDE_SERVER].stats.verified == UNSET)
        return "the peer is an older rdmabench, which does not report its checks";
    if (measured->error.status == STATUS_INTERRUPTED)
        return "the run was interrupted";
    if (p->size <= PATTERN_WORD || op_is_mix(p->op) ||
        (p->reply_size != UNSET && p->reply_size <= PATTERN_WORD))
        return "messages this short can equal the old content of their buffer; raise --size";
    return "a later write or an earlier one was in their buffer; raise --working-set or lower --rate";
}

void row_count_verified(struct row *row, const struct point_result *measured)
{
    if (op_is_mix(measured->point.op) || op_is_command(measured->point.op))
        row->verified = verified_by_either_end(measured, row->messages);
    else
        row->verified = verified_from(measured, SIDE_CLIENT) + verified_from(measured, SIDE_SERVER);
    row->unverified = row->messages - row->verified;
    if (row->unverified)
        row_add_note(row, "%" PRId64 " of %" PRId64 " messages were not verified: %s", row->unverified,
                     row->messages, why_unverified(measured));
}
