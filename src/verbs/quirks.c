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
    {.vendor_id = 0x14e4, .may_report_dscp = true, .ignores_flow_label = true, .has_own_udp_sport = true},
    /* qedr */
    {.vendor_id = 0x1077, .ignores_flow_label = true},
    /* mlx4: ConnectX-3 and its virtual functions */
    {.vendor_id = 0x02c9, .first_part = 0x1000, .last_part = 0x1010, .ignores_flow_label = true},
    /* irdma */
    {.vendor_id = 0x8086, .may_lack_immediates = true, .ignores_rnr_timer = true},
    /* hns */
    {.vendor_id = 0x19e5, .prefers_classic = true},
    /* efa */
    {.vendor_id = 0x1d0f, .refuses_cq_flags = true},
    /* cxgb4 */
    {.vendor_id = 0x1425, .may_lack_immediates = true},
};

const struct quirks *quirks_of(const struct ibv_device_attr *attr)
{
    static const struct quirks none;
    const uint32_t part = attr->vendor_part_id;

    for (const struct quirks *row = table; row < table + COUNT_OF(table); row++)
        if (row->vendor_id == attr->vendor_id &&
            (!row->last_part || (part >= row->first_part && part <= row->last_part)))
            return row;
    return &none;
}
