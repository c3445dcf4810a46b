#ifndef PERFTEST_PRINTER_H
#define PERFTEST_PRINTER_H

#include "perftest/banner.h"
#include "perftest/counters.h"
#include "perftest/figures.h"
#include "perftest/merge.h"

/* All that one end shows of a run, in perftest's order. Calls must not overlap. */
struct printer {
    struct deal *deal;
    FILE *out;
    struct banner banner;
    struct watched counters[2];
    struct figures ports[2]; /* of the row that is being put together */
    bool has_port[2];
    struct buffer rows, samples;
    struct error error, missed;
    int64_t lost;
    bool has_printed;
};

/* Before the ends meet. */
void printer_begin(const struct printer *printer);

/* Once the ends have met on a port, and before it carries anything. */
bool printer_watch(struct printer *printer, const struct session *session, struct error *error);

void printer_connected(struct printer *printer, const struct connected_info *connected_info);
void printer_sample(struct printer *printer, double ns);
void printer_result(struct printer *printer, const struct result *result);
void printer_figures(struct printer *printer, const struct session *session, const struct figures *figures);

/* Also frees it. False, with the cause told, if a threshold was missed or a result could not be given. */
bool printer_end(struct printer *printer);

#endif
