/* The tables of each message's fields, and the encoding of plans and histograms. */
#include "ctrl/messages.h"

#include "config/settings.h"
#include "verbs/ud_qps.h"

#include <math.h>
#include <string.h>

/* Small enough that sums of a peer's numbers cannot overflow. */
#define LARGE (INT64_C(1) << 60)

/* One more would be the QP number of multicast. */
enum { LARGEST_QPN = 0xfffffe };

#define NUMBER(name, member, limit) name, TLV_NUMBER, offsetof(MESSAGE, member), limit, false
#define OPTIONAL(name, member, limit) name, TLV_NUMBER, offsetof(MESSAGE, member), limit, true
#define TEXT(name, member) name, TLV_TEXT, offsetof(MESSAGE, member), sizeof((MESSAGE *)0)->member, true
#define BYTES(name, member) name, TLV_BYTES, offsetof(MESSAGE, member), 0, true

#define MESSAGE struct caps_msg
static const struct tlv_field caps_msg_fields[] = {
    {TEXT("host", capabilities.host)},
    {TEXT("version", capabilities.version)},
    {TEXT("device", capabilities.device)},
    {TEXT("firmware", capabilities.firmware)},
    {TEXT("boot-id", capabilities.boot_id)},
    {NUMBER("fabric", capabilities.link_layer, LINK_LAYER_EFA)},
    {NUMBER("mtu", capabilities.mtu, 4096)},
    {NUMBER("port-mtu", capabilities.port_mtu, 4096)},
    {NUMBER("max-message", capabilities.max_message, UINT32_MAX)},
    {NUMBER("max-qps", capabilities.max_qp, INT32_MAX)},
    {NUMBER("max-depth", capabilities.max_qp_wr, INT32_MAX)},
    {NUMBER("max-cqe", capabilities.max_cqe, INT32_MAX)},
    {NUMBER("max-srq-depth", capabilities.max_srq_wr, INT32_MAX)},
    {NUMBER("max-inline", capabilities.max_inline, INT32_MAX)},
    {NUMBER("max-reads-out", capabilities.max_qp_init_rd_atom, INT32_MAX)},
    {NUMBER("max-reads-in", capabilities.max_qp_rd_atom, INT32_MAX)},
    {NUMBER("atomics", capabilities.has_atomics, 1)},
    {NUMBER("uc", capabilities.has_transport[TRANSPORT_UC], 1)},
    {NUMBER("ud", capabilities.has_transport[TRANSPORT_UD], 1)},
    {NUMBER("extended", capabilities.has_extended, 1)},
    {OPTIONAL("line-mbit", capabilities.line_mbit, INT32_MAX)},
    {OPTIONAL("pcie-mbit", capabilities.pcie_mbit, INT32_MAX)},
    {OPTIONAL("numa-node", capabilities.numa_node, INT32_MAX)},
    {OPTIONAL("gpu-memory", capabilities.gpu_memory, 1)},
    {OPTIONAL("software", capabilities.is_software, 1)},
    {OPTIONAL("lacks-extended-ud", capabilities.lacks_extended_ud, 1)},
    {OPTIONAL("direct", capabilities.has_direct, 1)},
    {OPTIONAL("prefers-classic", capabilities.prefers_classic, 1)},
    {OPTIONAL("bond-members", capabilities.bond_members, UINT16_MAX)},
    {OPTIONAL("steers", capabilities.steers_by_flow_label, 1)},
    {OPTIONAL("xrc", capabilities.has_transport[TRANSPORT_XRC], 1)},
    {OPTIONAL("dc", capabilities.has_transport[TRANSPORT_DC], 1)},
    {OPTIONAL("srd", capabilities.has_transport[TRANSPORT_SRD], 1)},
    {OPTIONAL("max-srd-read", capabilities.max_srd_read, UINT32_MAX)},
    {OPTIONAL("max-srd-write", capabilities.max_srd_write, UINT32_MAX)},
    {OPTIONAL("max-sge", capabilities.max_sge, INT32_MAX)},
    {OPTIONAL("max-read-sge", capabilities.max_read_sge, INT32_MAX)},
    {NUMBER("lid", lid, UINT16_MAX)},
    {NUMBER("wants-grh", wants_grh, 1)},
    {TEXT("gid", gid)},
    {TEXT("terms", test_args)},
    {OPTIONAL("timeout", timeout, MAX_TIMEOUT_SECONDS *SECOND)},
    {TEXT("wanted-device", wanted_device)},
    {TEXT("wanted-cpus", wanted_cpus)},
    {TEXT("wanted-gpu", wanted_gpu)},
    {OPTIONAL("wants-rails", wants_rails, 1)},
    {TEXT("rails", rails)},
    {TEXT("kernel", kernel)},
    {OPTIONAL("process", process, INT64_MAX)},
    {TEXT("gid-offers", gid_offers)},
    {OPTIONAL("gid-is-named", gid_is_named, 1)},
    {TEXT("wanted-address", wanted_address)},
    {OPTIONAL("wants-exclusive", wants_exclusive, 1)},
    {OPTIONAL("is-watcher", is_watcher, 1)},
    {OPTIONAL("wanted-gid-index", wanted_gid_index, UINT8_MAX)},
    {OPTIONAL("wants-proof", wants_proof, 1)},
    {0},
};
#undef MESSAGE

#define MESSAGE struct probe_msg
static const struct tlv_field probe_msg_fields[] = {
    {NUMBER("qpn", qpn, LARGEST_QPN)},
    {OPTIONAL("tos", tos, UINT8_MAX)},
    {OPTIONAL("sl", sl, 15)},
    {OPTIONAL("pkey-index", pkey_index, UINT16_MAX)},
    {OPTIONAL("hop-limit", hop_limit, UINT8_MAX)},
    {NUMBER("within", within, MAX_TIMEOUT_SECONDS *SECOND)},
    {NUMBER("wants-headers", wants_headers, 1)},
    {0},
};
#undef MESSAGE

#define MESSAGE struct trace_msg
static const struct tlv_field trace_msg_fields[] = {
    {OPTIONAL("routers", routers, UINT8_MAX)},
    {NUMBER("probes", probes, UINT16_MAX)},
    {TEXT("hops", route.hops)},
    {TEXT("hop-us", route.hop_us)},
    {TEXT("hop-lost", route.hop_lost)},
    {0},
};
#undef MESSAGE

#define MESSAGE struct watch_msg
static const struct tlv_field watch_msg_fields[] = {
    {NUMBER("qpn", qpn, LARGEST_QPN)},     {NUMBER("flows", flows, MAX_UD_FLOWS)},
    {OPTIONAL("tos", tos, UINT8_MAX)},     {NUMBER("path", path, UINT16_MAX)},
    {OPTIONAL("token", token, INT64_MAX)}, {0},
};
#undef MESSAGE

#define MESSAGE struct probe_report
static const struct tlv_field probe_report_fields[] = {
    {OPTIONAL("nonce", nonce, INT64_MAX)},
    {OPTIONAL("tos", tos, UINT8_MAX)},
    {OPTIONAL("hop-limit", hop_limit, UINT8_MAX)},
    {0},
};
#undef MESSAGE

#define MESSAGE struct stage_msg
static const struct tlv_field stage_msg_fields[] = {
    {NUMBER("stage", stage, STAGE_MEASURED)},
    {BYTES("list", list)},
    {OPTIONAL("port", port, UINT16_MAX)},
    {OPTIONAL("cookie", cookie, INT64_MAX)},
    {TEXT("address", address)},
    {TEXT("cpus", cpus)},
    {OPTIONAL("reports", report.is_present, 1)},
    {OPTIONAL("ignores-rnr-timer", report.ignores_rnr_timer, 1)},
    {OPTIONAL("mtu", report.values[REPORTED_MTU], 4096)},
    {OPTIONAL("sl", report.values[REPORTED_SL], 15)},
    {OPTIONAL("tos", report.values[REPORTED_TOS], UINT8_MAX)},
    {OPTIONAL("rnr-timer", report.values[REPORTED_RNR_TIMER], SECOND)},
    {OPTIONAL("rnr-retry", report.values[REPORTED_RNR_RETRY], 7)},
    {OPTIONAL("qp-timeout", report.values[REPORTED_QP_TIMEOUT], 31)},
    {OPTIONAL("read-depth", report.values[REPORTED_READ_DEPTH], UINT8_MAX)},
    {0},
};
#undef MESSAGE

/* A side_result, with the members that are not plain numbers or text converted for the wire. */
struct packed_side_result {
    struct side_result side_result;
    int64_t status, symptom, no_data;
    struct bytes histogram;
};

#define MESSAGE struct packed_side_result
static const struct tlv_field side_result_fields[] = {
    {NUMBER("status", status, STATUS_FAILED)},
    {NUMBER("symptom", symptom, 1)},
    {OPTIONAL("no-data", no_data, 1)},
    {TEXT("error", side_result.error.text)},
    {NUMBER("completed", side_result.stats.completed, LARGE)},
    {NUMBER("window", side_result.stats.window, LARGE)},
    {NUMBER("unanswered", side_result.stats.unanswered, LARGE)},
    {NUMBER("abandoned", side_result.stats.abandoned, LARGE)},
    {NUMBER("received", side_result.stats.received, LARGE)},
    {NUMBER("receive-window", side_result.stats.receive_window, LARGE)},
    {NUMBER("peak", side_result.stats.peak_per_s, LARGE)},
    {NUMBER("cpu-time", side_result.stats.cpu_time, LARGE)},
    {NUMBER("cpu-window", side_result.stats.cpu_window, LARGE)},
    {OPTIONAL("mixed-bytes", side_result.stats.mixed_bytes, INT64_MAX)},
    {OPTIONAL("verified", side_result.stats.verified, LARGE)},
    {OPTIONAL("unverified", side_result.stats.unverified, LARGE)},
    {OPTIONAL("descheduled-ppm", side_result.stats.descheduled_ppm, MILLION)},
    {OPTIONAL("throttled-ppm", side_result.stats.throttled_ppm, MILLION)},
    {OPTIONAL("empty-poll-ppm", side_result.stats.empty_poll_ppm, MILLION)},
    {OPTIONAL("involuntary-switches", side_result.stats.involuntary_switches, LARGE)},
    {BYTES("histogram", histogram)},
#define COUNTER(id, member, ...) {OPTIONAL(#member, side_result.counters.member, LARGE)},
#include "stats/counters.def"
    {TEXT("cpus", side_result.cpus)},
    {TEXT("gpu", side_result.gpu)},
    {TEXT("mmap", side_result.mapped_file)},
    {OPTIONAL("numa-node", side_result.numa_node, INT32_MAX)},
    {OPTIONAL("shares-cores", side_result.shares_cores, 1)},
    {OPTIONAL("far-from-device", side_result.far_from_device, 1)},
    {OPTIONAL("ended-early", side_result.ended_early, 1)},
    {OPTIONAL("other-clients", side_result.other_clients, INT32_MAX)},
    {OPTIONAL("order-unknown", side_result.order_unknown, 1)},
    {OPTIONAL("lacks-thread-domain", side_result.lacks_thread_domain, 1)},
    {OPTIONAL("priority-unknown", side_result.priority_unknown, 1)},
    {BYTES("qp-counts", side_result.qp_counts)},
    {BYTES("class-histograms", side_result.part_histograms)},
    {0},
};
#undef MESSAGE

void caps_msg_encode(struct buffer *out, const struct caps_msg *caps)
{
    tlv_encode(out, caps_msg_fields, caps);
}

bool caps_msg_decode(struct bytes in, struct caps_msg *caps, struct error *error)
{
    if (!tlv_decode(in, caps_msg_fields, caps, error))
        return false;
    if (caps->capabilities.mtu < 256)
        return protocol_error(error, "the peer reports an MTU below 256");
    return true;
}

void probe_msg_encode(struct buffer *out, const struct probe_msg *probe)
{
    tlv_encode(out, probe_msg_fields, probe);
}

bool probe_msg_decode(struct bytes in, struct probe_msg *probe, struct error *error)
{
    return tlv_decode(in, probe_msg_fields, probe, error);
}

void probe_report_encode(struct buffer *out, const struct probe_report *report)
{
    tlv_encode(out, probe_report_fields, report);
}

bool probe_report_decode(struct bytes in, struct probe_report *report, struct error *error)
{
    return tlv_decode(in, probe_report_fields, report, error);
}

void trace_msg_encode(struct buffer *out, const struct trace_msg *trace)
{
    tlv_encode(out, trace_msg_fields, trace);
}

bool trace_msg_decode(struct bytes in, struct trace_msg *trace, struct error *error)
{
    return tlv_decode(in, trace_msg_fields, trace, error);
}

void watch_msg_encode(struct buffer *out, const struct watch_msg *watch)
{
    tlv_encode(out, watch_msg_fields, watch);
}

bool watch_msg_decode(struct bytes in, struct watch_msg *watch, struct error *error)
{
    if (!tlv_decode(in, watch_msg_fields, watch, error))
        return false;
    if (!watch->flows)
        return protocol_error(error, "a watch has no flow");
    return true;
}

void watch_probe_encode(uint8_t out[WATCH_PROBE_SIZE], const struct watch_probe *probe)
{
    put_number(out, (uint64_t)probe->token, 8);
    put_number(out + 8, probe->path, 2);
    put_number(out + 10, probe->flow, 2);
    put_number(out + 12, (uint64_t)probe->sequence, 8);
    put_number(out + 20, (uint64_t)probe->sent_at, 8);
    put_number(out + 28, (uint64_t)probe->received, 8);
}

bool watch_probe_decode(struct bytes in, struct watch_probe *probe)
{
    probe->token = (int64_t)bytes_take_number(&in, 8);
    probe->path = (uint32_t)bytes_take_number(&in, 2);
    probe->flow = (uint32_t)bytes_take_number(&in, 2);
    probe->sequence = (int64_t)bytes_take_number(&in, 8);
    probe->sent_at = (int64_t)bytes_take_number(&in, 8);
    probe->received = (int64_t)bytes_take_number(&in, 8);
    return !in.overrun && !in.size && probe->token > 0 && probe->sequence >= 0 && probe->sent_at >= 0 &&
           probe->received >= 0;
}

void plan_encode(struct buffer *out, const struct point *point)
{
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
        const int64_t value = setting_get(setting, point);

        if (setting->is_client_only || value == UNSET)
            continue;
        if (setting == SETTING_OF(mix))
            tlv_put_bytes(out, setting->name, true, mix_text(value), strlen(mix_text(value)));
        else
            tlv_put_number(out, setting->name, true, value);
    }
}

static bool take_mix(struct bytes value, struct point *point, struct error *error)
{
    char text[MIX_TEXT_SIZE] = "";

    if (!value.size || value.size >= sizeof text || point->mix != UNSET)
        return protocol_error(error, "a plan's mix is garbled");
    memcpy(text, value.data, value.size);
    return mix_parse(text, &point->mix, error);
}

static bool take_setting(const struct tlv_item *item, struct point *point, struct error *error)
{
    const struct setting *setting = setting_named(item->name);
    int64_t value;

    if (!setting)
        return tlv_skip(item, error);
    if (setting == SETTING_OF(mix))
        return take_mix(item->value, point, error);
    if (!tlv_number(item, INT64_MAX, &value, error))
        return false;
    if (!setting_allows(setting, value, error))
        return false;
    setting_put(setting, point, value);
    return true;
}

bool plan_decode(struct bytes in, struct point *point, struct error *error)
{
    struct tlv_item item;

    *point = point_unset();
    while (in.size) {
        if (!tlv_next(&in, &item, error))
            return false;
        if (!take_setting(&item, point, error))
            return false;
    }
    if (point->test == UNSET)
        return protocol_error(error, "a plan names no test");
    return true;
}

struct stage_msg stage_msg_for(enum stage stage)
{
    return (struct stage_msg){.stage = stage, .port = UNSET, .cookie = UNSET, .report = qp_report_empty()};
}

void stage_msg_encode(struct buffer *out, const struct stage_msg *stage)
{
    tlv_encode(out, stage_msg_fields, stage);
}

bool stage_msg_decode(struct bytes in, struct stage_msg *stage, struct error *error)
{
    return tlv_decode(in, stage_msg_fields, stage, error);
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

/* The length of a tick is sent in units of 2^-40 ns. */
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

void histogram_list_add(struct buffer *list, const struct histogram *histogram)
{
    struct buffer one = {0};

    histogram_encode(&one, histogram);
    buffer_add_number(list, one.size, 4);
    buffer_add(list, one.data, one.size);
    list->failed |= one.failed;
    buffer_free(&one);
}

bool histogram_list_take(struct bytes *list, struct histogram *histogram)
{
    const size_t size = bytes_take_number(list, 4);
    const struct bytes one = bytes_take(list, size);

    return !list->overrun && histogram_decode(one, histogram);
}

void side_result_clear(struct side_result *side_result)
{
    memset(side_result, 0, sizeof *side_result);
    side_stats_clear(&side_result->stats, 1);
    side_result->counters = counters_unknown();
    side_result->numa_node = UNSET;
    side_result->other_clients = UNSET;
}

void side_result_encode(struct buffer *out, const struct side_result *side_result)
{
    struct buffer histogram = {0};

    histogram_encode(&histogram, &side_result->stats.histogram);
    const struct packed_side_result packed = {
        .side_result = *side_result,
        .status = side_result->error.status,
        .symptom = side_result->error.symptom,
        .no_data = side_result->error.code == ERROR_NO_DATA ? 1 : UNSET,
        .histogram = buffer_bytes(&histogram),
    };
    tlv_encode(out, side_result_fields, &packed);
    out->failed |= histogram.failed;
    buffer_free(&histogram);
}

bool side_result_decode(struct bytes in, struct side_result *side_result, struct error *error)
{
    struct packed_side_result packed = {0};

    if (!tlv_decode(in, side_result_fields, &packed, error))
        return false;
    if (!histogram_decode(packed.histogram, &packed.side_result.stats.histogram))
        return protocol_error(error, "the peer's histogram is garbled");
    packed.side_result.error.status = (enum status)packed.status;
    packed.side_result.error.symptom = packed.symptom;
    packed.side_result.error.code = is_on(packed.no_data) ? ERROR_NO_DATA : ERROR_OTHER;
    *side_result = packed.side_result;
    return true;
}
