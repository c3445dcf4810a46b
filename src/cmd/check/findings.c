/* Collects the findings of a host, and takes them to and from the wire. */
#include "cmd/check/findings.h"

#include "ctrl/tlv.h"
#include "util/text.h"

#include <string.h>

const char *const level_names[LEVEL_COUNT] = {"pass", "not-applicable", "not-checked",
                                              "warn", "unknown",        "fail"};

/* clang-format off */
const struct fact_info fact_infos[FACT_COUNT] = {
    [FACT_PORTS] = {.key = "ports", .subject = "ports", .title = "the number of ports is ", .unit = "", .is_number = true,
                    .cause = "odd number of ports", .remedy = "see lspci and dmesg for a card that is missing"},
    [FACT_GPUS] = {.key = "gpus", .subject = "GPUs", .title = "the number of GPUs is ", .unit = "", .is_number = true,
                   .cause = "odd number of GPUs", .remedy = "see lspci and dmesg for a GPU that is missing"},
    [FACT_KERNEL] = {.key = "kernel", .subject = "kernel", .title = "the kernel is ", .unit = "",
                     .cause = "odd kernel", .remedy = "boot the same kernel everywhere"},
    [FACT_VERSION] = {.key = "version", .subject = "version", .title = "rdmabench is version ", .unit = "",
                      .cause = "odd rdmabench", .remedy = "install the same version everywhere"},
    [FACT_STATE] = {.key = "state", .subject = "port", .title = "the port is ", .unit = "",
                    .cause = "port down", .remedy = "check the cable, the switch, 'ip link' and the subnet manager"},
    [FACT_LINK] = {.key = "link", .subject = "link layer", .title = "the link layer is ", .unit = "",
                   .cause = "odd link layer", .remedy = "set the port's type in the card's configuration"},
    [FACT_GBIT] = {.key = "gbit", .subject = "speed", .title = "the line rate is ", .unit = " Gbit/s", .is_number = true,
                   .cause = "odd speed", .remedy = "check the cable and the speed of the switch's port"},
    [FACT_MTU] = {.key = "mtu", .subject = "MTU", .title = "the MTU is ", .unit = "", .is_number = true,
                  .cause = "odd MTU", .remedy = "set it on the netdev, or in the subnet manager"},
    [FACT_PCIE] = {.key = "pcie", .subject = "PCIe", .title = "the PCIe link is x", .unit = "", .is_number = true,
                   .cause = "odd PCIe width", .remedy = "reseat the card and its riser, and check the slot's bifurcation"},
    [FACT_FIRMWARE] = {.key = "firmware", .subject = "firmware", .title = "the firmware is ", .unit = "",
                       .cause = "odd firmware", .remedy = "update it, and reset the card"},
    [FACT_DRIVER] = {.key = "driver", .subject = "driver", .title = "the driver is ", .unit = "",
                     .cause = "odd driver", .remedy = "install the same driver everywhere, and reload it"},
};
/* clang-format on */

void host_check_free(struct host_check *check)
{
    buffer_free(&check->ports);
    buffer_free(&check->findings);
}

static struct finding finding_about(const struct topic *topic, struct problem problem)
{
    struct finding finding = {.level = problem.level};

    if (problem.level == LEVEL_WARN && topic->check->strict)
        finding.level = LEVEL_FAIL;
    text_copy(finding.subject, sizeof finding.subject, topic->subject);
    text_copy(finding.part, sizeof finding.part, topic->part);
    text_copy(finding.device, sizeof finding.device, topic->device ? topic->device : "");
    text_copy(finding.peer, sizeof finding.peer, topic->peer ? topic->peer : "");
    text_copy(finding.cause, sizeof finding.cause, problem.cause ? problem.cause : "");
    text_copy(finding.remedy, sizeof finding.remedy, problem.remedy ? problem.remedy : "");
    return finding;
}

void add_remark(const struct topic *topic, enum level level, const char *format, ...)
{
    struct finding finding = finding_about(topic, (struct problem){.level = level});
    va_list arguments;

    va_start(arguments, format);
    text_format_clean(finding.evidence, sizeof finding.evidence, format, arguments);
    va_end(arguments);
    buffer_add(&topic->check->findings, &finding, sizeof finding);
}

void add_problem(const struct topic *topic, struct problem problem, const char *format, ...)
{
    struct finding finding = finding_about(topic, problem);
    va_list arguments;

    va_start(arguments, format);
    text_format_clean(finding.evidence, sizeof finding.evidence, format, arguments);
    va_end(arguments);
    buffer_add(&topic->check->findings, &finding, sizeof finding);
}

void add_odd_fact(struct host_check *check, const char *device, enum fact fact, const char *format, ...)
{
    const struct fact_info *info = &fact_infos[fact];
    const struct topic topic = {check, info->subject, *device ? "port" : "host", .device = device};
    struct finding odd = finding_about(&topic, (struct problem){LEVEL_FAIL, info->cause, info->remedy});
    va_list arguments;

    va_start(arguments, format);
    text_format_clean(odd.evidence, sizeof odd.evidence, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < finding_count_of(check); i++) {
        struct finding *earlier = &findings_of(check)[i];

        if (strcmp(earlier->subject, odd.subject) != 0 || strcmp(earlier->device, device) != 0)
            continue;
        if (earlier->level != LEVEL_FAIL)
            *earlier = odd;
        return;
    }
    buffer_add(&check->findings, &odd, sizeof odd);
}

struct tally tally_of(const struct host_check *checks, size_t count)
{
    struct tally tally = {0};

    for (const struct host_check *check = checks; check < checks + count; check++) {
        for (size_t i = 0; i < finding_count_of(check); i++)
            tally.counts[findings_of(check)[i].level]++;
        /* What was lost for lack of memory may have been a failure. */
        tally.counts[LEVEL_FAIL] += check->findings.failed || check->ports.failed;
    }
    return tally;
}

enum exit_code tally_exit_code(const struct tally *tally)
{
    if (tally->counts[LEVEL_FAIL])
        return EXIT_FAILED;
    return tally->counts[LEVEL_UNKNOWN] ? EXIT_CANNOT_TELL : EXIT_DONE;
}

#define TEXT(member)                                                                                  \
    {                                                                                                 \
#member, TLV_TEXT, offsetof(struct finding, member), sizeof(struct finding){0 }.member, false \
    }

static const struct tlv_field finding_fields[] = {
    {"level", TLV_NUMBER, offsetof(struct finding, level), LEVEL_COUNT - 1, false},
    TEXT(subject),
    TEXT(device),
    TEXT(peer),
    TEXT(part),
    TEXT(cause),
    TEXT(evidence),
    TEXT(remedy),
    {0},
};

struct facts_fields {
    struct tlv_field list[1 + FACT_COUNT + 1];
};

static struct facts_fields facts_fields(void)
{
    struct facts_fields fields = {{{"name", TLV_TEXT, offsetof(struct facts, name), NAME_SIZE, false}}};

    for (size_t i = 0; i < FACT_COUNT; i++)
        fields.list[1 + i] = (struct tlv_field){
            fact_infos[i].key, TLV_TEXT, offsetof(struct facts, values) + i * NAME_SIZE, NAME_SIZE, false};
    return fields;
}

static void put_record(struct buffer *out, const char *name, const struct tlv_field *fields,
                       const void *record)
{
    struct buffer body = {0};

    tlv_encode(&body, fields, record);
    tlv_put_bytes(out, name, true, body.data, body.size);
    out->failed |= body.failed;
    buffer_free(&body);
}

void host_check_encode(struct buffer *out, const struct host_check *check)
{
    const struct facts_fields fields = facts_fields();

    put_record(out, "host", fields.list, &check->host);
    for (size_t i = 0; i < port_count_of(check); i++)
        put_record(out, "port", fields.list, &ports_of(check)[i]);
    for (size_t i = 0; i < finding_count_of(check); i++)
        put_record(out, "finding", finding_fields, &findings_of(check)[i]);
    out->failed |= check->ports.failed || check->findings.failed;
}

static bool take_record(struct host_check *check, const struct tlv_item *item, struct error *error)
{
    enum { MAX_PORTS = 1024, MAX_FINDINGS = 32 * MAX_PORTS };
    const struct facts_fields fields = facts_fields();
    struct finding finding;
    struct facts port;

    if (port_count_of(check) > MAX_PORTS || finding_count_of(check) > MAX_FINDINGS)
        return fail(error, "a host's check has more than %d ports or %d findings", MAX_PORTS, MAX_FINDINGS);
    if (!strcmp(item->name, "host"))
        return tlv_decode(item->value, fields.list, &check->host, error);
    if (!strcmp(item->name, "port")) {
        if (!tlv_decode(item->value, fields.list, &port, error))
            return false;
        buffer_add(&check->ports, &port, sizeof port);
        return true;
    }
    if (strcmp(item->name, "finding") != 0)
        return tlv_skip(item, error);
    if (!tlv_decode(item->value, finding_fields, &finding, error))
        return false;
    buffer_add(&check->findings, &finding, sizeof finding);
    return true;
}

bool host_check_decode(struct bytes in, struct host_check *check, struct error *error)
{
    struct tlv_item item;

    while (in.size)
        if (!tlv_next(&in, &item, error) || !take_record(check, &item, error))
            return false;
    if (!finding_count_of(check))
        return protocol_error(error, "a host's check has no findings");
    return true;
}
