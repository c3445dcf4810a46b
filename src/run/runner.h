/* Runs every point and repeat of every sweep, and saves the rows. */
#ifndef RUN_RUNNER_H
#define RUN_RUNNER_H

#include "config/test_sweep.h"
#include "results/io/files.h"
#include "run/rails.h"
#include "session/observer.h"

/* What the runner lends to a search. */
struct prober {
    const struct capabilities *ends; /* of the first rail; NULL if that has not connected */

    /* Runs the point and its repeats, and gives them combined. False once the run must end. */
    bool (*measure)(void *context, const struct point *point, struct row *summary);
    void *context;
};

/* Chooses a test's points as it goes. */
struct searcher {
    bool (*search)(void *context, const struct prober *prober, struct error *error);
    size_t most_points;
    void *context;
};

/* Appends HOST and the options that choose the ends, as a user would type them. */
void describe_ends(const struct net_options *net, char *text, size_t size);

/* Runs finalized tests one after another, over one connection for each rail. It prints every failure. */
enum exit_code run_test_sweeps(struct test_sweep *tests, size_t count, const struct net_options *net,
                               const struct file_names *names, const struct observer *observer);

#endif
