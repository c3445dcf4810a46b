#include "verbs/counters.h"

#include "util/clock.h"
#include "util/sysfs.h"
#include "util/wait.h"

#define AT(member) offsetof(struct counters, member)

static const struct {
    const char *file;
    size_t offset;
} sources[] = {
    /* rxe */
    {"hw_counters/rcvd_rnr_err", AT(rnr_naks)},
    {"hw_counters/send_rnr_err", AT(out_of_buffer)},
    {"hw_counters/completer_retry_err", AT(retransmits)},
    /* mlx5 */
    {"hw_counters/rnr_nak_retry_err", AT(rnr_naks)},
    {"hw_counters/out_of_buffer", AT(out_of_buffer)},
    {"hw_counters/local_ack_timeout_err", AT(retransmits)},
    {"hw_counters/packet_seq_err", AT(retransmits)},
    {"hw_counters/implied_nak_seq_err", AT(retransmits)},
    {"hw_counters/rp_cnp_handled", AT(congestion)},
    {"hw_counters/np_ecn_marked_roce_packets", AT(congestion)},
    /* any InfiniBand port */
    {"counters/symbol_error", AT(link_errors)},
    {"counters/port_rcv_errors", AT(link_errors)},
    {"counters/link_downed", AT(link_errors)},
    {"counters/port_xmit_wait", AT(transmit_wait)},
};

void counters_read(struct counter_reading *reading, const char *device_path, uint8_t port)
{
    const int64_t lifespan_ms = sysfs_number("%s/ports/%u/hw_counters/lifespan", device_path, port);

    sleep_on(NULL, 0, reading->fresh_at);
    reading->totals = counters_unknown();
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        int64_t *total = (int64_t *)((char *)&reading->totals + sources[i].offset);

        *total = add_known(*total, sysfs_number("%s/ports/%u/%s", device_path, port, sources[i].file));
    }
    /* The lifespan is kept in scheduler ticks of up to 10 ms, and may be set to seconds: that is not waited
     * for. */
    reading->fresh_at = lifespan_ms > 0 ? now_ns() + (min64(lifespan_ms, 100) + 10) * MILLISECOND : 0;
}

/* A counter that went down was reset or wrapped, and says nothing. */
static int64_t change(int64_t before, int64_t after)
{
    return before == UNSET || after < before ? UNSET : after - before;
}

struct counters counters_change(const struct counters *before, const struct counters *after)
{
    return (struct counters){
        change(before->rnr_naks, after->rnr_naks),       change(before->out_of_buffer, after->out_of_buffer),
        change(before->retransmits, after->retransmits), change(before->congestion, after->congestion),
        change(before->link_errors, after->link_errors), change(before->transmit_wait, after->transmit_wait),
    };
}
