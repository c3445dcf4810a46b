/* The names of the link layers, and whether two ends are one port. */
#include "config/capabilities.h"

#include <string.h>

const char *const link_layer_names[] = {"ib", "roce", "iwarp", "efa", NULL};
const char *const link_layer_titles[] = {"InfiniBand", "RoCE", "iWARP", "EFA", NULL};

bool ends_share_a_port(const struct capabilities ends[2])
{
    return *ends[0].boot_id && !strcmp(ends[0].boot_id, ends[1].boot_id) &&
           !strcmp(ends[0].device, ends[1].device);
}
