/* What each transport can do. */
#include "config/transports.h"

const char *const transport_names[TRANSPORT_COUNT + 1] = {"rc", "uc", "ud", "xrc", "dc", "srd"};

const struct transport_traits transports[TRANSPORT_COUNT] = {
    [TRANSPORT_RC] = {.title = "RC",
                      .qp_type = IBV_QPT_RC,
                      .is_reliable = true,
                      .has_write = true,
                      .has_read = true,
                      .has_atomics = true},
    [TRANSPORT_UC] = {.title = "UC", .qp_type = IBV_QPT_UC, .has_write = true},
    [TRANSPORT_UD] = {.title = "UD", .qp_type = IBV_QPT_UD, .is_datagram = true, .needs_ah = true},
    [TRANSPORT_XRC] = {.title = "XRC",
                       .qp_type = IBV_QPT_XRC_SEND,
                       .is_reliable = true,
                       .has_write = true,
                       .has_read = true,
                       .has_atomics = true,
                       .has_target_qp = true},
    [TRANSPORT_DC] = {.title = "DC",
                      .qp_type = IBV_QPT_DRIVER,
                      .is_reliable = true,
                      .has_write = true,
                      .has_read = true,
                      .has_atomics = true,
                      .needs_ah = true,
                      .has_target_qp = true,
                      .needs_extended = true},
    [TRANSPORT_SRD] = {.title = "SRD",
                       .qp_type = IBV_QPT_DRIVER,
                       .is_reliable = true,
                       .has_write = true,
                       .has_read = true,
                       .is_unordered = true,
                       .needs_ah = true,
                       .needs_extended = true},
};
