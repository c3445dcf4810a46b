/* The names of a point's words, its classes, its flow labels and the codes of the RNR timer. */
#include "config/point.h"

#include "config/layout.h"

#include <string.h>

const char *const op_names[] = {"send",     "send-imm", "write",    "write-imm", "read",   "fetch-add",
                                "cmp-swap", "io-read",  "io-write", "mix",       "io-mix", NULL};
const char *const access_names[] = {"sequential", "random", NULL};
const char *const step_names[] = {"resolve",   "route",    "create",     "establish",
                                  "tear-down", "register", "deregister", NULL};

const char *const verbs_names[] = {"classic", "extended", "direct", NULL};
const char *const arrivals_names[] = {"even", "poisson", NULL};
const char *const side_names[] = {"client", "server", NULL};

struct point point_unset(void)
{
    struct point point;

    memset(&point, 0xff, sizeof point);
    return point;
}

const char *point_direction(const struct point *point)
{
    if (is_on(point->bidirectional))
        return "both";
    return is_on(point->reverse) ? "reverse" : "forward";
}

struct mix point_classes(const struct point *p)
{
    if (p->mix != UNSET && op_is_mix(p->op))
        return *mix_of(p->mix);
    return (struct mix){.classes = {{.op = p->op, .size = point_payload(p), .weight = 1}},
                        .count = 1,
                        .stride = slot_stride(point_payload(p))};
}

bool point_has(const struct point *p, bool (*test)(int64_t op))
{
    const struct mix *mix = mix_of(op_is_mix(p->op) ? p->mix : UNSET);

    for (size_t i = 0; i < mix->count; i++)
        if (test(mix->classes[i].op))
            return true;
    return test(p->op);
}

int64_t point_largest_message(const struct point *p)
{
    const struct mix mix = point_classes(p);
    int64_t largest = 0;

    for (size_t i = 0; i < mix.count; i++)
        largest = max64(largest, mix.classes[i].size);
    return largest;
}

uint32_t flow_label_of(const struct point *point, uint32_t qp_index)
{
    return point->flow_label == UNSET ? 0 : (uint32_t)point->flow_label + qp_index;
}

uint16_t udp_sport_of(uint32_t flow_label, uint32_t qpn, uint32_t peer_qpn)
{
    if (!flow_label) {
        uint64_t product = (uint64_t)qpn * peer_qpn;

        product ^= product >> 20;
        product ^= product >> 40;
        flow_label = product & MAX_FLOW_LABEL;
    }
    return (uint16_t)(((flow_label & 0x3fff) ^ (flow_label >> 14)) | 0xc000);
}

static const int32_t microseconds[RNR_CODES] = {
    655360, 10,    20,    30,    40,    60,     80,     120,    160,    240,    320,
    480,    640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240,  15360,
    20480,  30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520,
};

int64_t rnr_timer_ns(int64_t code)
{
    return microseconds[code % RNR_CODES] * MICROSECOND;
}

int64_t rnr_timer_code(int64_t ns)
{
    for (int64_t code = 0; code < RNR_CODES; code++)
        if (rnr_timer_ns(code) == ns)
            return code;
    return UNSET;
}
