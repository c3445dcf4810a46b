/* A row: one line of results. */
#ifndef RESULTS_ROW_H
#define RESULTS_ROW_H

#include "config/point.h"
#include "stats/counters.h"
#include "stats/histogram.h"
#include "util/route.h"

enum { SCHEMA = 1, CPU_LIST_SIZE = 256, NOTES_SIZE = 1024, THRESHOLDS_SIZE = 256 };

enum row_kind { KIND_POINT, KIND_INTERVAL, KIND_TOTAL, KIND_QP, KIND_CLASS, KIND_STEP, KIND_OUTAGE };
enum row_verdict { ROW_PASSES, ROW_FAILS, ROW_CANNOT_TELL };

/* What shows whether one end's host limited the figures. Each is that of the worst thread. */
struct end_evidence {
    double descheduled_pct; /* of the time, for which a polling thread did not have its CPU */
    double throttled_pct;   /* of the time, for which its cgroup's CPU quota stopped it */
    double empty_poll_pct;  /* of its polls, that found nothing to do */
    double pcie_gbit_per_s, line_gbit_per_s;
    int64_t involuntary_switches; /* of all threads */
};

/* One line of results: what was in force and what was measured. results/columns.def names the columns. */
struct row {
    int64_t schema, point_number, repeat, kind, status;
    char time[32], run_id[32], rail[2 * NAME_SIZE + 8], label[LABEL_SIZE], error[ERROR_SIZE];
    char version[NAME_SIZE], kernel[NAME_SIZE], firmware[NAME_SIZE];
    char client[NAME_SIZE], server[NAME_SIZE], device[NAME_SIZE], server_device[NAME_SIZE], link[8];
    char server_version[NAME_SIZE], server_kernel[NAME_SIZE], server_firmware[NAME_SIZE];
    char host[2 * NAME_SIZE]; /* the server as the user named it */
    int64_t planned,
        planned_repeats; /* the points of the run, once for each rail or path; the repeats of this one */
    struct point point;

    double seconds, gbit_per_s, msg_per_s;
    int64_t messages;
    struct latency latency;
    int64_t lost, rejects;
    int64_t part;                 /* the place of a class or step among those of its point */
    int64_t verified, unverified; /* with --verify, they add up to `messages` */
    struct counters counters;     /* of both ports together */
    double client_cpu_pct, server_cpu_pct, line_gbit_per_s;
    char client_cpus[CPU_LIST_SIZE], server_cpus[CPU_LIST_SIZE];
    int64_t numa_node, server_numa_node, knee;
    char sweep[NAME_SIZE];
    char sender[NAME_SIZE], receiver[NAME_SIZE]; /* hosts; these eight only in a mesh */
    int64_t sender_rank, receiver_rank, sender_rail, receiver_rail;
    char sender_group[NAME_SIZE], receiver_group[NAME_SIZE];
    char gpu[2 * NAME_SIZE], server_gpu[2 * NAME_SIZE];
    char mmap[2 * NAME_SIZE], server_mmap[2 * NAME_SIZE];
    double bus_gbit_per_s;                         /* of a collective */
    double forward_gbit_per_s, reverse_gbit_per_s; /* by which end posts the WRs */
    double retransmits_per_message;
    int64_t qp_index, qpn, udp_sport; /* the last two of the first QP, unless the row is one QP's */
    double qp_min_gbit_per_s, qp_fairness;
    struct end_evidence ends[2];     /* by side */
    struct route_report routes[2];   /* by the side that sends */
    int64_t software;                /* either device is a software device */
    int64_t loopback;                /* both ends are on one port */
    int64_t other_clients;           /* the most that the server's port had during the point */
    char unconfirmed[2 * NAME_SIZE]; /* settings that a QP did not report back, between spaces */

    int64_t verdict;         /* enum row_verdict, or UNSET if the row is not judged */
    double threshold_ratio;  /* how near it is to its nearest threshold; above 1 is a miss */
    char missed[NOTES_SIZE]; /* separated by NOTE_SEPARATOR, the worst first */
    char thresholds[THRESHOLDS_SIZE];

    char notes[NOTES_SIZE];    /* separated by NOTE_SEPARATOR */
    char warnings[ERROR_SIZE]; /* those notes that tell of a fault, and so fail --strict */
};

#define NOTE_SEPARATOR " | "

/* Nothing is known yet. */
void row_clear(struct row *row);

/* The same, but for the time and what this host knows of itself. */
void row_start(struct row *row, enum row_kind kind);

/* As the user named the server. That also stands for its own name, if it never told that. */
void row_name_host(struct row *row, const char *host);

/* Sets the window and the two rates that follow from it. */
void row_set_traffic(struct row *row, int64_t messages, int64_t window_ns);

PRINTF_LIKE(2) void row_add_note(struct row *row, const char *format, ...);
PRINTF_LIKE(2) void row_add_warning(struct row *row, const char *format, ...);

static inline bool row_is_mesh(const struct row *row)
{
    return row->sender_rank != UNSET;
}

static inline bool row_has_traffic(const struct row *row)
{
    return row->messages != UNSET;
}

/* The last planned repeat of a point on one rail or path, unless that was cut off. Such rows add up to
 * `planned`. */
static inline bool row_ends_point(const struct row *row)
{
    const bool was_cut_off =
        row->status == STATUS_INTERRUPTED && (row->point.duration != FOREVER || !row_has_traffic(row));

    return row->kind == KIND_POINT && row->repeat == row->planned_repeats && !was_cut_off;
}

/* What --max-errors counts, or UNSET if nothing counts any of it. */
int64_t row_errors(const struct row *row);

/* More than one packet in a thousand was sent again, whether for loss or for want of a receive. */
bool row_may_be_lossy(const struct row *row);

/* The same, without the retransmissions that its RNR NAKs may have caused. */
bool row_is_lossy(const struct row *row);

/* It is lossy, or it has a lost message, a rejected connection or a link error. */
bool row_has_faults(const struct row *row);

/* The bandwidth of a two-way point is the sum of both directions, so its line rate is too. */
double row_line_rate(const struct row *row);

bool row_is_unconfirmed(const struct row *row, const char *setting_name);

#endif
