/* What each QP of a point carried: the slowest, the fairness, and the rows of --per-qp. */
#ifndef SESSION_PER_QP_H
#define SESSION_PER_QP_H

#include "util/buffer.h"
#include "util/error.h"

struct point_run;
struct workers;

/* One QP, counted as its point is. Windows are nanoseconds. */
struct qp_figures {
    int64_t index, qpn, udp_sport;   /* the number is that of the client's QP */
    int64_t messages[2], windows[2]; /* by the side that posted them */
};

struct qp_summary {
    int64_t qpn, udp_sport;         /* of the first QP */
    double min_msg_per_s, fairness; /* NAN for one QP */
    char note[ERROR_SIZE];          /* empty unless QPs differ by more than noise */
};

struct qp_summary qp_summary_empty(void);

/* For the peer: what each QP sent, what it received, and how long it sent. After workers_stop. */
void qp_counts_encode(struct buffer *out, const struct workers *workers);

/* Once both ends have their results. With --per-qp, it also gives each QP to the observer. */
void qps_summarize(struct point_run *run);

#endif
