/* Makes a row from what both ends measured, and adds up the rows of several rails. */
#ifndef SESSION_RESULT_H
#define SESSION_RESULT_H

#include "results/row.h"
#include "session/point_run.h"

/* A row, and what it was made from. */
struct result {
    struct row row;
    struct histogram histogram;
    const struct session *session;       /* NULL if the ends never met */
    const struct point_result *measured; /* NULL for a total */
};

/* Fills in all but what only the caller knows: the run, the point's number, the repeat, the rail and the
 * labels. */
void result_make(struct result *result, const struct session *session, const struct point_result *measured,
                 enum row_kind kind);

/* The first step of that: everything but the figures. */
void result_start(struct result *result, const struct session *session, const struct point_result *measured,
                  enum row_kind kind);

/* Adds the settings that each end chose for itself. */
void result_fill_in_force(struct result *result);

/* A row of --per-qp. */
void result_of_qp(struct result *result, const struct session *session, const struct point_result *measured,
                  const struct qp_figures *qp);

/* What one end sent, counted as the row counts it. */
struct flow {
    int64_t messages, window, lost;
};

struct flow flow_from(const struct point_result *measured, enum side side);

/* The rails of one point together. Those that failed add nothing. */
void result_total(struct result *total, const struct result *const *rails, size_t count);

#endif
