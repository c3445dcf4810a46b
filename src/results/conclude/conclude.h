/* Draws the knee, the best RNR timer, the sustainable load or the bad paths from rows, whether just measured
 * or read from a file. */
#ifndef RESULTS_CONCLUDE_CONCLUDE_H
#define RESULTS_CONCLUDE_CONCLUDE_H

#include "config/settings.h"
#include "results/row.h"
#include "util/list.h"

/* What the conclusions keep of the rows of one sweep in one run. It starts zeroed. */
struct sweep_rows {
    LIST(struct kept_row) kept;
    bool seeks_cliff;         /* set it if the sweep varies one of cliff_subjects */
    char path_arguments[256]; /* HOST and the options that select the path, for a command in an answer */
    char thresholds[THRESHOLDS_SIZE];
};

/*
 * Give it every row, in any order. It passes over intervals and tests that have no conclusion. It reads the
 * point's number, kind, status, link, unconfirmed, settings, figures and verdict. False if memory runs out.
 */
bool sweep_rows_add(struct sweep_rows *rows, const struct row *row);
void sweep_rows_free(struct sweep_rows *rows);

/* A further repeat that an answer needs. */
struct retest {
    int64_t point_number, repeat;
};

/* A point whose rows fail, by what only the comparison with other points shows. */
struct point_fault {
    int64_t point_number;
    bool is_doubt; /* its rows cannot be judged, and do not fail */
    double ratio;  /* above 1, and finite: the higher, the worse */
    char text[ERROR_SIZE];
};

/* The conclusion from one curve: the points that differ only in the swept setting. */
struct answer {
    char title[2 * NAME_SIZE]; /* the settings that tell this curve from the sweep's others; may be empty */
    char *chart;               /* ASCII bars, for a terminal */
    char *text;                /* plain text, a sentence or two on each line: the answer, then its evidence */
    bool is_decided;           /* false if the text says "no knee found" or "cannot tell" */
    int64_t knee_point;        /* the point that the column knee marks, also when undecided; or UNSET */
    size_t bad_labels;         /* of paths; if there are any, the text's second line is about their link */
    LIST(struct point_fault) faults;
    LIST(struct retest) retests;
};

struct answers {
    struct answer *list; /* in the order of the sweep; a curve without figures has none */
    size_t count;
};

/* A knee is sought in the first of these settings that a sweep varies. The list ends with NULL. */
extern const struct setting *const knee_subjects[];

/* Likewise in bw and lat, for the cost of a transfer or for a cliff. */
extern const struct setting *const cliff_subjects[];

/* False if memory runs out. Free the answers either way. */
bool conclude(const struct sweep_rows *rows, struct answers *answers);
void answers_free(struct answers *answers);

#endif
