#include "config/transports.h"

const char *const transport_names[TRANSPORT_COUNT + 1] = {"rc", "uc", "ud"};

const struct transport_traits transports[TRANSPORT_COUNT] = {
    [TRANSPORT_RC] =
        {.title = "RC", .qp_type = IBV_QPT_RC, .is_reliable = true, .has_write = true, .has_rd_atomic = true},
    [TRANSPORT_UC] = {.title = "UC", .qp_type = IBV_QPT_UC, .has_write = true},
    [TRANSPORT_UD] = {.title = "UD", .qp_type = IBV_QPT_UD, .is_datagram = true},
};
