#include "config/settings.h"

#include "config/rnr_timer.h"
#include "util/units.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define AT(member) offsetof(struct point, member)
#define YEAR (SECOND * 86400 * 366)
#define MAX_DEPTH (INT64_C(1) << 20)

/* clang-format off */
const struct setting settings[SETTING_COUNT] = {
    {"test", 0, VALUE_WORD, AT(test), 0, TEST_LOAD, NULL, test_names},
    {"op", 0, VALUE_WORD, AT(op), 0, OP_CMP_SWAP, "operation (write for bw and depth, else send)", op_names},
    {"transport", 'c', VALUE_WORD, AT(transport), 0, TRANSPORT_UD, "QP type (rc)", transport_names},
    {"reverse", 0, VALUE_SWITCH, AT(reverse), 0, 1, "the server sends", NULL},
    {"bidirectional", 'b', VALUE_SWITCH, AT(bidirectional), 0, 1, "both ends send", NULL},
    {"verbs", 0, VALUE_WORD, AT(verbs), 0, VERBS_EXTENDED, "verbs interface (extended where both ends have it)", verbs_names},
    {"srq", 0, VALUE_SWITCH, AT(srq), 0, 1, "receive through a shared receive queue", NULL},
    {"events", 'e', VALUE_SWITCH, AT(events), 0, 1, "sleep on completion events instead of spinning", NULL},
    {"verify", 0, VALUE_SWITCH, AT(verify), 0, 1, "check every byte; this lowers the figures", NULL},
    {"hugepages", 0, VALUE_SWITCH, AT(hugepages), 0, 1, "put the buffers in huge pages", NULL},
    {"numa", 0, VALUE_COUNT, AT(numa), 0, 1023, "NUMA node of the client's buffers (the device's)", NULL},
    {"mtu", 'm', VALUE_SIZE, AT(mtu), 256, 4096, "path MTU (the largest that both ports allow)", NULL},
    {"tos", 0, VALUE_COUNT, AT(tos), 0, 255, "IP type of service, on RoCE and iWARP", NULL},
    {"sl", 0, VALUE_COUNT, AT(sl), 0, 15, "service level (the path's)", NULL},
    {"qp-timeout", 0, VALUE_COUNT, AT(qp_timeout), 0, 31, "ACK timeout, as N in 4.096 us x 2^N (14)", NULL},
    {"iters", 'n', VALUE_COUNT, AT(iters), 1, INT64_C(1) << 46, "measure this many messages on each QP", NULL},
    {"duration", 'D', VALUE_DURATION, AT(duration), 0, YEAR, "measure for this long (1s); 0 or forever: until Ctrl-C", NULL},
    {"warmup", 0, VALUE_DURATION, AT(warmup), 0, 3600 * SECOND, "unmeasured time before each point (up to 0.1s)", NULL},
    {"threads", 0, VALUE_COUNT, AT(threads), 1, MAX_THREADS, "threads on each end (1)", NULL},
    {"qps", 'q', VALUE_COUNT, AT(qps), 1, MAX_QPS, "QPs for each thread (1)", NULL},
    {"working-set", 0, VALUE_SIZE, AT(working_set), 0, 1024 * GIB, "buffer that each QP cycles through (one message, or a page)", NULL},
    {"background", 0, VALUE_SIZE, AT(background), 0, 2 * GIB, "fill the path with writes of this size meanwhile", NULL},
    {"size", 's', VALUE_SIZE, AT(size), 0, 2 * GIB, "bytes in a message (64k; 8 for lat, rnr and atomics)", NULL},
    {"inline", 'I', VALUE_SIZE, AT(inline_bytes), 0, 4096, "send messages up to this size inline (small ones)", NULL},
    {"batch", 'l', VALUE_COUNT, AT(batch), 1, MAX_DEPTH, "requests to a doorbell (up to 32)", NULL},
    {"signal-every", 'Q', VALUE_COUNT, AT(signal_every), 1, MAX_DEPTH, "requests to a completion (up to 32)", NULL},
    {"read-depth", 0, VALUE_COUNT, AT(read_depth), 1, 255, "reads and atomics outstanding in the device (the most)", NULL},
    {"recv-delay", 0, VALUE_DURATION, AT(recv_delay), 0, 10 * SECOND, "the receiver holds each used buffer this long (0)", NULL},
    {"rnr-retry", 0, VALUE_COUNT, AT(rnr_retry), 0, RNR_RETRY_FOREVER, "retries after an RNR NAK; 7 is unlimited (7)", NULL},
    {"rx-depth", 'r', VALUE_COUNT, AT(rx_depth), 1, MAX_DEPTH, "receives posted for each QP (512)", NULL},
    {"rnr-timer", 0, VALUE_RNR_TIMER, AT(rnr_timer), 1, SECOND, "wait after an RNR NAK: a time or code:N (640us)", NULL},
    {"depth", 't', VALUE_COUNT, AT(depth), 1, MAX_DEPTH, "requests in flight on each QP (128; 1 for lat)", NULL},
    {"arrivals", 0, VALUE_WORD, AT(arrivals), 0, ARRIVALS_POISSON, "spacing of messages under --rate (even)", arrivals_names},
    {"rate", 0, VALUE_RATE, AT(rate), 1, RATE_UNIT * 1000000000, "offer this many messages a second, open loop", NULL},

    {"strict-order", 0, VALUE_SWITCH, AT(strict_order), 0, 1, NULL, NULL},
    {"retry-count", 0, VALUE_COUNT, AT(retry_count), 0, 7, NULL, NULL},
    {"pkey-index", 0, VALUE_COUNT, AT(pkey_index), 0, 65535, NULL, NULL},
    {"hop-limit", 0, VALUE_COUNT, AT(hop_limit), 0, 255, NULL, NULL},
    {"recv-batch", 0, VALUE_COUNT, AT(recv_batch), 1, MAX_DEPTH, NULL, NULL},
    {"poll-batch", 0, VALUE_COUNT, AT(poll_batch), 1, 64, NULL, NULL},
    {"comp-vector", 0, VALUE_COUNT, AT(comp_vector), 0, 2048, NULL, NULL},
    {"gap", 0, VALUE_DURATION, AT(gap), 0, 60 * SECOND, NULL, NULL},
    {"burst", 0, VALUE_COUNT, AT(burst), 1, MAX_DEPTH, NULL, NULL},
    {"multicast", 0, VALUE_SWITCH, AT(multicast), 0, 1, NULL, NULL},
    {"on-demand", 0, VALUE_SWITCH, AT(on_demand), 0, 1, NULL, NULL},
    {"keep-samples", 0, VALUE_SWITCH, AT(keep_samples), 0, 1, NULL, NULL},
    {"cool-down", 0, VALUE_DURATION, AT(cool_down), 0, 3600 * SECOND, NULL, NULL},
};
/* clang-format on */

const struct setting *setting_at(size_t offset)
{
    const struct setting *setting = settings;

    while (setting->offset != offset)
        setting++;
    return setting;
}

const struct setting *setting_named(const char *name)
{
    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (!strcmp(settings[i].name, name))
            return &settings[i];
    return NULL;
}

int64_t setting_get(const struct setting *setting, const struct point *point)
{
    return *(const int64_t *)((const char *)point + setting->offset);
}

void setting_put(const struct setting *setting, struct point *point, int64_t value)
{
    *(int64_t *)((char *)point + setting->offset) = value;
}

struct phrase setting_words(const struct setting *setting)
{
    struct phrase list = {""};

    for (size_t i = 0; setting->words[i]; i++)
        text_append(list.text, sizeof list.text, "%s%s", i ? " " : "", setting->words[i]);
    return list;
}

struct phrase setting_show(const struct setting *setting, int64_t value)
{
    if (value == UNSET)
        return phrase("-");
    switch (setting->kind) {
    case VALUE_WORD:
        return phrase("%s", value >= 0 && value <= setting->max ? setting->words[value] : "?");
    case VALUE_SIZE:
        return show_size(value);
    case VALUE_DURATION:
    case VALUE_RNR_TIMER:
        return show_duration(value);
    case VALUE_RATE:
        return phrase("%.15g", (double)value / RATE_UNIT);
    default:
        return phrase("%" PRId64, value);
    }
}

struct phrase setting_tell(const struct setting *setting, int64_t value)
{
    if (setting->offset == AT(rnr_retry) && value == RNR_RETRY_FOREVER)
        return phrase("unlimited");
    return setting->offset == AT(duration) && value == FOREVER ? phrase("forever")
                                                               : setting_show(setting, value);
}

static bool not_a_timer(int64_t ns, struct error *error)
{
    int64_t above = 2;

    while (above < RNR_CODES && rnr_timer_ns(above) < ns)
        above++;
    return fail(error, "--rnr-timer %s is not in the timer table; the nearest are %s and %s, or give code:N",
                show_duration(ns).text, show_duration(rnr_timer_ns(above - 1)).text,
                show_duration(rnr_timer_ns(above)).text);
}

bool setting_allows(const struct setting *setting, int64_t value, struct error *error)
{
    if (setting->kind == VALUE_RNR_TIMER)
        return rnr_timer_code(value) != UNSET || not_a_timer(value, error);
    if (value < setting->min || value > setting->max)
        return fail(error, "--%s takes %s to %s, not %s", setting->name,
                    setting_show(setting, setting->min).text, setting_show(setting, setting->max).text,
                    setting_show(setting, value).text);
    if (setting->offset == AT(mtu) && (value & (value - 1)))
        return fail(error, "--mtu takes 256, 512, 1024, 2048 or 4096, not %" PRId64, value);
    return true;
}

static bool parse_switch(const char *text, int64_t *value)
{
    static const char *const words[] = {"0", "1", "off", "on", "no", "yes", "false", "true", NULL};
    const int64_t index = word_index(words, text);

    *value = index % 2;
    return index != UNSET;
}

static bool parse_timer(const char *text, int64_t *ns)
{
    int64_t code;

    if (strncasecmp(text, "code:", 5) != 0)
        return parse_duration(text, ns);
    if (!parse_count(text + 5, &code) || code >= RNR_CODES)
        return false;
    *ns = rnr_timer_ns(code);
    return true;
}

static bool parse_value(const struct setting *setting, const char *text, int64_t *value)
{
    if (setting->offset == AT(duration) && !strcasecmp(text, "forever"))
        text = "0";
    if (setting->offset == AT(rnr_retry) && !strcasecmp(text, "unlimited"))
        text = "7";
    switch (setting->kind) {
    case VALUE_WORD:
        return (*value = word_index(setting->words, text)) != UNSET;
    case VALUE_SWITCH:
        return parse_switch(text, value);
    case VALUE_SIZE:
        return parse_size(text, value);
    case VALUE_DURATION:
        return parse_duration(text, value);
    case VALUE_RATE:
        return parse_rate(text, value);
    case VALUE_RNR_TIMER:
        return parse_timer(text, value);
    default:
        /* Nobody means 1,000 by a depth of 1k, nor 1,024 by that many iterations. */
        return setting->offset == AT(iters) ? parse_count(text, value) : parse_size(text, value);
    }
}

bool setting_parse(const struct setting *setting, const char *text, int64_t *value, struct error *error)
{
    static const char *const expected[] = {
        [VALUE_SWITCH] = "0 or 1",
        [VALUE_COUNT] = "a whole number",
        [VALUE_SIZE] = "a size such as 4096, 4k or 1M",
        [VALUE_DURATION] = "a time such as 10us, 1.5ms or 2s",
        [VALUE_RATE] = "messages a second, such as 5000 or 200k",
        [VALUE_RNR_TIMER] = "a time from the timer table, such as 640us, or code:0 to code:31",
    };

    if (parse_value(setting, text, value))
        return setting_allows(setting, *value, error);
    if (setting->kind == VALUE_WORD)
        return fail(error, "--%s takes one of: %s; not '%.80s'", setting->name, setting_words(setting).text,
                    text);
    return fail(error, "--%s takes %s, not '%.80s'", setting->name, expected[setting->kind], text);
}
