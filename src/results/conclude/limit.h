/* What limited one row's figures, judged from that row alone. */
#ifndef RESULTS_CONCLUDE_LIMIT_H
#define RESULTS_CONCLUDE_LIMIT_H

#include "results/row.h"
#include "util/text.h"

/* Adds the notes that follow from the columns of a row that has figures: the likely limit, and its evidence.
 */
void row_add_conclusions(struct row *row);

/* QPs that send, and the WRs that they may have in flight, over all threads and both directions. */
double sending_qps(const struct point *point);
double in_flight_limit(const struct point *point);

/* Does a completion prove that the message reached the peer? */
bool completes_remotely(const struct point *point, bool is_iwarp);

/* By Little's law, are as many reads in the device as it may hold? */
bool read_depth_is_the_limit(const struct point *point, double msg_per_s, double min_latency_ns);

/* The share of a paced point's rate that was achieved. The wait for the last answer is not a shortfall. */
double share_of_offered_rate(const struct point *point, double msg_per_s, double seconds,
                             double min_latency_ns);
#define KEPT_UP 0.99

enum side most_descheduled(const struct end_evidence ends[2]);

/* Such as "the client's thread was descheduled for 41% of the time". */
struct phrase tell_off_cpu(enum side side, const struct end_evidence *end);

#endif
