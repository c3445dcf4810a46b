/*
 * The gate: from the judged rows of a run to its last line, PASS, FAIL or CANNOT TELL, and its exit status.
 * It reads only what the files hold, so a live run, a mesh and a report come to the same end.
 */
#ifndef RESULTS_GATE_H
#define RESULTS_GATE_H

#include "results/row.h"
#include "util/intern.h"

enum { LISTED_MISSES = 20 };

/* What the gate keeps of a row until its point is settled. Until then, its verdict may be changed. */
struct gate_row {
    uint32_t point, repeat;
    uint32_t path; /* the id of its rail in texts, or in a mesh both ranks */
    uint16_t sender_rank, receiver_rank;
    uint32_t where, cause; /* in texts */
    double ratio;
    int64_t verdict;
    uint8_t kind, part, status;
    bool has_figures, miss_decides, is_endless, may_be_dead, is_loopback, is_at_knee, is_mesh;
    bool was_told; /* the caller sets it for a failure whose cause the user has seen */
    size_t tag;    /* the caller's */
};

/* A point that missed, or that cannot be judged. */
struct gate_example {
    double severity;
    bool was_told;
    char text[2 * ERROR_SIZE];
};

/* All zeros is a run that has not begun. A point counts once for each rail or path. */
struct gate {
    LIST(struct gate_row) rows;
    struct intern_table texts;
    bool lacks_memory;

    bool is_set;                      /* some row had thresholds */
    char thresholds[THRESHOLDS_SIZE]; /* empty if the rows differ in them */
    size_t passed, missed, unknown;
    size_t missed_and_told;
    size_t paths, failed_paths; /* of a mesh, once for each point */
    size_t passed_on_median, passed_on_loopback, passed_off_knee;
    struct gate_example worst[LISTED_MISSES]; /* the first `missed` of them are in use, the worst first */
    struct gate_example first_unknown, first_on_median;

    int64_t planned, done; /* points; 0 are planned in the file of an earlier version */
    bool has_result, has_failure, was_interrupted, is_endless, is_mesh;
};

/* Where says which point or rail it is, or is empty. Returns what is kept of the row, or NULL. */
struct gate_row *gate_add_row(struct gate *gate, const struct row *row, const char *where);

/* Replaces a verdict that is not settled yet. The cause is empty for a pass, or for no verdict. */
void gate_revise(struct gate *gate, struct gate_row *row, int64_t verdict, double ratio, const char *cause);

static inline const char *gate_text(const struct gate *gate, uint32_t id)
{
    return intern_value(&gate->texts, id);
}

/* Takes the repeats of each point together. It tells each point's verdict, with its last row, unless NULL. */
void gate_settle(struct gate *gate, void (*tell)(void *context, const struct gate_row *row, int64_t verdict),
                 void *context);

struct outcome {
    enum exit_code code;
    bool is_cut_short;
    bool is_verdict; /* the line ends the output: there is a threshold, a miss, or a mesh that failed */
    char line[4 * ERROR_SIZE]; /* empty if there are no thresholds, and nothing went wrong */
};

/* Of the points that are settled. */
struct outcome gate_outcome(const struct gate *gate);

static inline size_t gate_listed_misses(const struct gate *gate)
{
    return at_most(gate->missed, LISTED_MISSES);
}

#endif
