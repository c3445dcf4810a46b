/* The mesh command: measures the paths between the ranks of a job that mpirun or srun started. */
#ifndef CMD_MESH_MESH_H
#define CMD_MESH_MESH_H

#include "config/test_sweep.h"
#include "launch/launch.h"
#include "results/io/files.h"
#include "run/rails.h"

/* The options that mesh adds to those of bw and lat. UNSET or NAN where an option was not given. */
struct mesh_options {
    int64_t pattern, test, receiver, barrier_timeout, rounds;
    double tolerance;   /* percent */
    const char *groups; /* a file that rank 0 reads, or NULL */
};

struct mesh_request {
    const struct test_sweep *test; /* after test_sweep_finalize() */
    struct mesh_options options;
    struct net_options net; /* its lists have an item for each local rank */
    struct file_names files;
    struct launch_options launch;
    bool quiet;
};

extern const char *const mesh_test_names[];

static inline bool mesh_measures_latency(const struct mesh_request *request)
{
    return request->test->kind == TEST_LAT;
}

/* Every rank calls one of these. Rank 0 prints every failure, and its exit status is the job's. */
enum exit_code mesh_run(const struct mesh_request *request);
enum exit_code mesh_refuse(const struct error *usage);

#endif
