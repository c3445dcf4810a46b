#include "ctrl/messages.h"

#include "config/settings.h"

#include <math.h>
#include <string.h>

/* Small enough that sums of a peer's numbers cannot overflow. */
#define LARGE (INT64_C(1) << 60)

#define NUMBER(name, member, most) name, WIRE_NUMBER, offsetof(MESSAGE, member), most, false
#define OPTIONAL(name, member, most) name, WIRE_NUMBER, offsetof(MESSAGE, member), most, true
#define TEXT(name, member) name, WIRE_TEXT, offsetof(MESSAGE, member), sizeof((MESSAGE *)0)->member, true
#define BYTES(name, member) name, WIRE_BYTES, offsetof(MESSAGE, member), 0, true

#define MESSAGE struct greeting
static const struct wire_field greeting_fields[] = {
    {NUMBER("protocol", protocol, INT32_MAX)},
    {TEXT("host", capabilities.host)},
    {TEXT("version", capabilities.version)},
    {TEXT("device", capabilities.device)},
    {TEXT("firmware", capabilities.firmware)},
    {TEXT("boot-id", capabilities.boot_id)},
    {NUMBER("fabric", capabilities.fabric, FABRIC_IWARP)},
    {NUMBER("mtu", capabilities.mtu, 4096)},
    {NUMBER("port-mtu", capabilities.port_mtu, 4096)},
    {NUMBER("max-message", capabilities.max_message, UINT32_MAX)},
    {NUMBER("max-qps", capabilities.max_qps, INT32_MAX)},
    {NUMBER("max-depth", capabilities.max_depth, INT32_MAX)},
    {NUMBER("max-cqe", capabilities.max_cqe, INT32_MAX)},
    {NUMBER("max-srq-depth", capabilities.max_srq_depth, INT32_MAX)},
    {NUMBER("max-inline", capabilities.max_inline, INT32_MAX)},
    {NUMBER("max-reads-out", capabilities.max_reads_out, INT32_MAX)},
    {NUMBER("max-reads-in", capabilities.max_reads_in, INT32_MAX)},
    {NUMBER("atomics", capabilities.has_atomics, 1)},
    {NUMBER("uc", capabilities.has_uc, 1)},
    {NUMBER("ud", capabilities.has_ud, 1)},
    {NUMBER("extended", capabilities.has_extended, 1)},
    {OPTIONAL("line-mbit", capabilities.line_mbit, INT32_MAX)},
    {OPTIONAL("pcie-mbit", capabilities.pcie_mbit, INT32_MAX)},
    {OPTIONAL("numa-node", capabilities.numa_node, INT32_MAX)},
    {OPTIONAL("gpu-memory", capabilities.gpu_memory, 1)},
    {OPTIONAL("software", capabilities.is_software, 1)},
    {NUMBER("lid", lid, UINT16_MAX)},
    {NUMBER("wants-grh", wants_grh, 1)},
    {TEXT("gid", gid)},
    {TEXT("terms", terms)},
    {OPTIONAL("timeout", timeout, MAX_TIMEOUT_SECONDS *SECOND)},
    {TEXT("wanted-device", wanted_device)},
    {TEXT("wanted-cpus", wanted_cpus)},
    {TEXT("wanted-gpu", wanted_gpu)},
    {OPTIONAL("wants-rails", wants_rails, 1)},
    {TEXT("rails", rails)},
    {0},
};
#undef MESSAGE

#define MESSAGE struct step
static const struct wire_field step_fields[] = {
    {NUMBER("stage", stage, STAGE_MEASURED)},
    {BYTES("list", list)},
    {OPTIONAL("port", port, UINT16_MAX)},
    {OPTIONAL("cookie", cookie, INT64_MAX)},
    {TEXT("address", address)},
    {0},
};
#undef MESSAGE

/* An outcome as it travels: the members that are not plain numbers or text stand beside it. */
struct packed_outcome {
    struct outcome outcome;
    int64_t status, symptom;
    struct bytes histogram;
};

#define MESSAGE struct packed_outcome
static const struct wire_field outcome_fields[] = {
    {NUMBER("status", status, STATUS_FAILED)},
    {NUMBER("symptom", symptom, 1)},
    {TEXT("error", outcome.error.text)},
    {NUMBER("completed", outcome.tally.completed, LARGE)},
    {NUMBER("window", outcome.tally.window, LARGE)},
    {NUMBER("unanswered", outcome.tally.unanswered, LARGE)},
    {NUMBER("abandoned", outcome.tally.abandoned, LARGE)},
    {NUMBER("received", outcome.tally.received, LARGE)},
    {NUMBER("receive-window", outcome.tally.receive_window, LARGE)},
    {NUMBER("peak", outcome.tally.peak_per_s, LARGE)},
    {NUMBER("cpu-time", outcome.tally.cpu_time, LARGE)},
    {NUMBER("cpu-window", outcome.tally.cpu_window, LARGE)},
    {BYTES("histogram", histogram)},
    {OPTIONAL("rnr-naks", outcome.counters.rnr_naks, LARGE)},
    {OPTIONAL("out-of-buffer", outcome.counters.out_of_buffer, LARGE)},
    {OPTIONAL("retransmits", outcome.counters.retransmits, LARGE)},
    {OPTIONAL("congestion", outcome.counters.congestion, LARGE)},
    {OPTIONAL("link-errors", outcome.counters.link_errors, LARGE)},
    {OPTIONAL("transmit-wait", outcome.counters.transmit_wait, LARGE)},
    {TEXT("cpus", outcome.cpus)},
    {TEXT("gpu", outcome.gpu)},
    {OPTIONAL("numa-node", outcome.numa_node, INT32_MAX)},
    {OPTIONAL("shares-cores", outcome.shares_cores, 1)},
    {OPTIONAL("far-from-device", outcome.far_from_device, 1)},
    {OPTIONAL("order-unknown", outcome.order_unknown, 1)},
    {0},
};
#undef MESSAGE

void greeting_encode(struct buffer *out, const struct greeting *greeting)
{
    wire_encode(out, greeting_fields, greeting);
}

bool greeting_decode(struct bytes in, struct greeting *greeting, struct error *error)
{
    const bool ok = wire_decode(in, greeting_fields, greeting, error);

    if (greeting->protocol != UNSET && greeting->protocol != PROTOCOL_VERSION)
        return fail(error,
                    "protocol versions differ: the peer speaks %d and this end %d; upgrade the older one",
                    (int)greeting->protocol, PROTOCOL_VERSION);
    return ok &&
           (greeting->capabilities.mtu >= 256 || protocol_error(error, "the peer claims an MTU below 256"));
}

void plan_encode(struct buffer *out, const struct point *point)
{
    for (size_t i = 0; i < SETTING_COUNT; i++)
        wire_put_number(out, settings[i].name, true, setting_get(&settings[i], point));
}

bool plan_decode(struct bytes in, struct point *point, struct error *error)
{
    struct wire_item item;
    int64_t value;

    *point = point_unset();
    while (in.size) {
        if (!wire_next(&in, &item, error))
            return false;
        const struct setting *setting = setting_named(item.name);
        if (!setting && !wire_skip(&item, error))
            return false;
        if (!setting)
            continue;
        if (!wire_number(&item, INT64_MAX, &value, error) || !setting_allows(setting, value, error))
            return false;
        setting_put(setting, point, value);
    }
    return point->test != UNSET || protocol_error(error, "a plan names no test");
}

void step_encode(struct buffer *out, const struct step *step)
{
    wire_encode(out, step_fields, step);
}

bool step_decode(struct bytes in, struct step *step, struct error *error)
{
    return wire_decode(in, step_fields, step, error);
}

static void put_wide(struct buffer *out, uint128 number)
{
    buffer_add_number(out, (uint64_t)(number >> 64), 8);
    buffer_add_number(out, (uint64_t)number, 8);
}

static uint128 take_wide(struct bytes *in)
{
    const uint128 high = bytes_take_number(in, 8);

    return high << 64 | bytes_take_number(in, 8);
}

/* The tick goes in 2^-40 ns. */
static void histogram_encode(struct buffer *out, const struct histogram *histogram)
{
    buffer_add_number(out, (uint64_t)ldexp(histogram->ns_per_tick, 40), 8);
    buffer_add_number(out, histogram->min, 8);
    buffer_add_number(out, histogram->max, 8);
    put_wide(out, histogram->sum);
    put_wide(out, histogram->sum_of_squares);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        if (histogram->buckets[i]) {
            buffer_add_number(out, i, 2);
            buffer_add_number(out, histogram->buckets[i], 8);
        }
}

static bool histogram_decode(struct bytes in, struct histogram *histogram)
{
    uint64_t room = LARGE;

    histogram_clear(histogram, ldexp((double)bytes_take_number(&in, 8), -40));
    histogram->min = bytes_take_number(&in, 8);
    histogram->max = bytes_take_number(&in, 8);
    histogram->sum = take_wide(&in);
    histogram->sum_of_squares = take_wide(&in);
    while (in.size) {
        const size_t bucket = bytes_take_number(&in, 2);
        const uint64_t count = bytes_take_number(&in, 8);

        if (bucket >= HISTOGRAM_BUCKETS || count > room || histogram->min > histogram->max)
            return false;
        histogram->buckets[bucket] = count;
        room -= count;
    }
    return !in.overrun && histogram->ns_per_tick > 0;
}

void outcome_clear(struct outcome *outcome)
{
    memset(outcome, 0, sizeof *outcome);
    tally_clear(&outcome->tally, 1);
    outcome->counters = counters_unknown();
    outcome->numa_node = UNSET;
}

void outcome_encode(struct buffer *out, const struct outcome *outcome)
{
    struct buffer histogram = {0};

    histogram_encode(&histogram, &outcome->tally.histogram);
    const struct packed_outcome packed = {*outcome, outcome->error.status, outcome->error.symptom,
                                          buffer_bytes(&histogram)};
    wire_encode(out, outcome_fields, &packed);
    out->failed |= histogram.failed;
    buffer_free(&histogram);
}

bool outcome_decode(struct bytes in, struct outcome *outcome, struct error *error)
{
    struct packed_outcome packed = {0};

    if (!wire_decode(in, outcome_fields, &packed, error))
        return false;
    if (!histogram_decode(packed.histogram, &packed.outcome.tally.histogram))
        return protocol_error(error, "the peer's histogram is garbled");
    packed.outcome.error.status = (enum status)packed.status;
    packed.outcome.error.symptom = packed.symptom;
    *outcome = packed.outcome;
    return true;
}
