#include "session/notes.h"

#include "config/settings.h"
#include "results/conclude/limit.h"
#include "session/point_run.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>

static void note_end(struct row *row, enum side side, const struct capabilities *end,
                     const struct side_result *side_result)
{
    const char *name = side_names[side];

    if (end->pcie_mbit > 0 && end->pcie_mbit < end->line_mbit && end->bond_members <= 1)
        row_add_note(row, "the %s's PCIe link carries %.0f Gbit/s at most, less than its port's %.0f", name,
                     (double)end->pcie_mbit / 1000, (double)end->line_mbit / 1000);
    if (is_on(side_result->lacks_thread_domain))
        row_add_note(row, "the %s's device gave a thread no thread domain, so each post takes a lock", name);
    if (is_on(side_result->priority_unknown))
        row_add_note(row,
                     "rdma_cm cannot tell the %s which priority goes with this --tos, so its SL is "
                     "unchanged; give --sl",
                     name);
    if (is_on(side_result->far_from_device))
        row_add_note(row, "the %s runs on CPUs %s, and not all are on its device's NUMA node %" PRId64, name,
                     side_result->cpus, end->numa_node);
    if (end->numa_node != UNSET && side_result->numa_node != UNSET &&
        side_result->numa_node != end->numa_node)
        row_add_note(row, "the %s's buffers are on NUMA node %" PRId64 " and its device on %" PRId64, name,
                     side_result->numa_node, end->numa_node);
}

static void note_meaning(struct row *row, int64_t link_layer, const struct side_result sides[2])
{
    const struct point *p = &row->point;
    const int64_t abandoned = sides[SIDE_CLIENT].stats.abandoned + sides[SIDE_SERVER].stats.abandoned;

    if (point_streams_unacknowledged_writes(p))
        row_add_note(row, "UC writes are counted as sent, not as arrived; --op write-imm counts arrivals");
    if (!completes_remotely(p, link_layer == LINK_LAYER_IWARP))
        row_add_note(row,
                     "the latency ends at a local completion, which may come before the message arrives");
    if (is_on(sides[SIDE_CLIENT].order_unknown) || is_on(sides[SIDE_SERVER].order_unknown))
        row_add_note(row, "the device does not promise that a write's last byte lands last; --op write-imm "
                          "needs no such promise");
    if (*row->unconfirmed)
        row_add_note(row, "the device accepted but does not report, so may not apply: %s", row->unconfirmed);
    if (is_on(p->verify) && !test_of(p)->aims_at_line_rate)
        row_add_note(row, "the figures include the time to verify every byte");
    if (abandoned)
        row_add_note(row, "%" PRId64 " requests were still in flight at the end, and are not counted",
                     abandoned);
}

void notes_add(struct row *row, const struct capabilities ends[2], const struct side_result sides[2])
{
    row_add_conclusions(row);
    if (is_on(sides[SIDE_CLIENT].shares_cores) || is_on(sides[SIDE_SERVER].shares_cores))
        row_add_note(row, "threads had to share cores, which adds the scheduler's delays");
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        note_end(row, side, &ends[side], &sides[side]);
    note_meaning(row, ends[SIDE_CLIENT].link_layer, sides);
}

void notes_add_unused(struct row *row, const struct point *asked)
{
    if (asked->read_depth != UNSET && row->point.read_depth != UNSET &&
        asked->read_depth != row->point.read_depth)
        row_add_note(row, "the device rounds --read-depth %" PRId64 " to %" PRId64, asked->read_depth,
                     row->point.read_depth);
    if (asked->recv_batch != UNSET && row->point.recv_batch != UNSET &&
        asked->recv_batch != row->point.recv_batch)
        row_add_note(row,
                     "--recv-batch was not applied, because this point must repost each receive at once");
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (setting->help && setting_get(setting, asked) != UNSET &&
            setting_get(setting, &row->point) == UNSET)
            row_add_note(row, "--%s does not apply to %s on %s with these settings", setting->name,
                         op_names[row->point.op], transport_names[row->point.transport]);
}

void notes_add_rejects(struct row *row, const struct rejects *rejects)
{
    int64_t others = rejects->total;

    if (row->point.test == TEST_CONNECT)
        row->rejects = rejects->total;
    for (size_t i = 0; i < MAX_REJECT_REASONS && rejects->reasons[i].count; i++) {
        row_add_note(row, "%" PRId64 " rejected: %s", rejects->reasons[i].count, rejects->reasons[i].text);
        others -= rejects->reasons[i].count;
    }
    if (others)
        row_add_note(row, "%" PRId64 " rejected for other reasons", others);
}
