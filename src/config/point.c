#include "config/point.h"

#include <string.h>

const char *const op_names[] = {"send", "send-imm",  "write",    "write-imm",
                                "read", "fetch-add", "cmp-swap", NULL};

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
