#ifndef CMD_MESH_MESH_H
#define CMD_MESH_MESH_H

#include "output/files.h"
#include "sweep/rails.h"
#include "sweep/test_sweep.h"

/* What the mesh command adds to bw and lat. UNSET or NAN where nothing was given. */
struct mesh_choices {
    int64_t pattern, test, receiver, barrier_timeout;
    double tolerance; /* percent */
};

struct mesh_request {
    const struct test_sweep *test; /* settled */
    struct mesh_choices choices;
    struct net_options net; /* its lists go by a host's local ranks */
    struct file_names files;
};

extern const char *const mesh_test_names[];

/* Every rank calls one of these. Rank 0 tells every failure, and its exit status is the job's. */
enum exit_code mesh_run(const struct mesh_request *request);
enum exit_code mesh_refuse(const struct error *usage);

#endif
