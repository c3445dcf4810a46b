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
