/* Makes a row from what both ends measured, with its notes, and adds up the rows of several rails. */
#ifndef SESSION_RESULT_H
#define SESSION_RESULT_H

#include "ctrl/messages.h"
#include "results/row.h"
#include "session/point_run.h"

/* The notes of a row: what limited the figures, and how they must be read. */

/* What limited or qualifies a row that has figures. Each note rests on something measured. */
void notes_add(struct row *row, const struct capabilities ends[2], const struct side_result sides[2]);

/* Names the options that were given but mean nothing for the row's operation, or were rounded. */
void notes_add_unused(struct row *row, const struct point *asked);

struct rejects;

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

/* For servers that got copies of one multicast stream, which must not be added up. */
void result_total_of_stream(struct result *total, const struct result *const *servers, size_t count);

#endif
