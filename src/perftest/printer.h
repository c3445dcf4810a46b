/* Prints what one end shows of a run, in perftest's order. */
#ifndef PERFTEST_PRINTER_H
#define PERFTEST_PRINTER_H

#include "perftest/banner.h"
#include "perftest/counters.h"
#include "perftest/figures.h"
#include "perftest/merge.h"

/* Calls must not overlap. With -O a row is printed once both ports have given theirs for the same size. */
struct printer {
    struct merged_args *args;
    FILE *out;
    struct banner banner;
    struct counter_report counters[2];
    struct table_row ports[2]; /* of the row that is being put together */
    bool has_port[2];
    struct buffer rows, samples;
    struct error error, missed;
    int64_t lost;
    bool shared_cores, used_pinned_memory; /* in any row */
    bool has_printed;
};

/* Before the control connection is made. */
void printer_begin(const struct printer *printer);

/* After the handshake on a port, and before any data moves. */
bool printer_start_counters(struct printer *printer, const struct session *session, struct error *error);

void printer_connected(struct printer *printer, const struct connected_info *connected_info);
void printer_sample(struct printer *printer, double ns);
void printer_result(struct printer *printer, const struct result *result);
void printer_figures(struct printer *printer, const struct session *session, const struct table_row *figures);

/* Also frees it. False, with the cause printed, if a threshold was missed or a result could not be given. */
bool printer_end(struct printer *printer);

#endif
