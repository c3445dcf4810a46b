/* The settings in force: those that each end chooses for itself, and those that a connected QP reports. */
#ifndef CONFIG_IN_FORCE_H
#define CONFIG_IN_FORCE_H

#include "config/capabilities.h"
#include "config/point.h"
#include "config/settings.h"
#include "util/error.h"

/* What the path to the peer supplied. UNSET where it has no such thing. */
struct path_values {
    int64_t pkey_index, hop_limit;
};

/*
 * For the row of a point that has run: sets each such setting to what was used, or to UNSET if it did not
 * apply. They are not part of the agreement, because a released peer would refuse a plan that differs from
 * the one that it works out.
 */
void point_fill_in_force(struct point *point, const struct capabilities ends[2], struct path_values path);

/* The settings that a connected QP reports, and how the reports of both ends give those in force. */

enum reported {
    REPORTED_MTU,
    REPORTED_SL,
    REPORTED_TOS,
    REPORTED_RNR_TIMER,
    REPORTED_RNR_RETRY,
    REPORTED_QP_TIMEOUT,
    REPORTED_READ_DEPTH,
    REPORTED_COUNT,
};

extern const struct setting *const reported_settings[REPORTED_COUNT];

/* It crosses the wire. A value is UNSET if the QP does not report it. */
struct qp_report {
    int64_t is_present; /* not from a released peer, or for QPs that have nothing to report */
    int64_t ignores_rnr_timer;
    int64_t values[REPORTED_COUNT];
};

struct qp_report qp_report_empty(void);

/*
 * Sets each setting of the agreed point to what the end that governs it reports. The names of those that it
 * does not report are added to `unconfirmed`. The reports are indexed by side.
 */
void qp_reports_apply(const struct qp_report reports[2], struct point *point, char *unconfirmed, size_t size);

/* Refuses the agreed point if either end did not apply a setting that is also set in `asked`. */
bool qp_reports_check(const struct qp_report reports[2], const struct capabilities ends[2],
                      const struct point *asked, const struct point *agreed, struct error *error);

#endif
