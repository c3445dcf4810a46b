/* The rows of the table of devices that differ from the specification. */
#include "verbs/quirks.h"

#include "util/base.h"

#include <stddef.h>

/* mlx5 needs no row. Like most RoCE drivers it leaves some settings out of its answers: see qp.c. */
static const struct quirks table[] = {
    /* rxe */
    {.vendor_id = 0xffffff, .is_software = true, .next_poll_ends_poll = true, .spare_sends = 2},
    /* siw */
    {.vendor_id = 0x626d74, .is_software = true, .may_lack_immediates = true, .bad_mmap_offset = 0x90000},
    /* bnxt_re */
    {.vendor_id = 0x14e4, .may_report_dscp = true, .has_own_udp_sport = true},
    /* irdma */
    {.vendor_id = 0x8086, .may_lack_immediates = true, .ignores_rnr_timer = true},
    /* hns */
    {.vendor_id = 0x19e5, .prefers_classic = true},
    /* efa */
    {.vendor_id = 0x1d0f, .refuses_cq_flags = true},
    /* cxgb4 */
    {.vendor_id = 0x1425, .may_lack_immediates = true},
};

const struct quirks *quirks_of(uint32_t vendor_id)
{
    static const struct quirks none;

    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i].vendor_id == vendor_id)
            return &table[i];
    return &none;
}
