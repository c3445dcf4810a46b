/* The mesh command, and the coordinator's side of a mesh for other commands: paths between the ports of a
 * job. */
#ifndef CMD_MESH_MESH_H
#define CMD_MESH_MESH_H

#include "cmd/mesh/collective.h"
#include "cmd/mesh/rank.h"
#include "cmd/mesh/schedule.h"
#include "config/test_sweep.h"
#include "results/io/files.h"

/* The options that mesh adds to those of bw and lat. UNSET or NAN where an option was not given. */
struct mesh_options {
    int64_t pattern, test, receiver, barrier_timeout, rounds, collective;
    double tolerance;     /* percent */
    const char *groups;   /* a file that the coordinator reads, or NULL */
    bool takes_all_ports; /* as with --all-rails; only the coordinator need set it */
};

struct mesh_request {
    const struct test_sweep *test; /* after test_sweep_finalize() */
    struct mesh_options options;
    struct net_options net; /* its lists have an item for each port of a host */
    struct file_names files;
    struct launch_options launch;
    bool quiet;
};

extern const char *const mesh_test_names[];

/* Every process of the job calls one of these. The coordinator prints, and its exit status is the job's. */
enum exit_code mesh_run(const struct mesh_request *request);
enum exit_code mesh_refuse(const struct launch_options *launch, const struct error *usage);

/*
 * The rest is for a command that runs several meshes in a job of its own. Its members pass the mesh's orders
 * to mesh_member_obey(), and its coordinator calls mesh_open(), mesh_measure() and mesh_close().
 */

struct mesh;

enum { MAX_RETESTS = 3 };

/* Every point of one test, on the paths of one pattern. The callbacks may be NULL. */
struct mesh_plan {
    const struct test_sweep *test;
    enum mesh_pattern pattern;
    int64_t rounds;     /* of a sample, or 0 for the request's */
    bool is_collective; /* the request's, on that pattern */
    double tolerance;   /* percent; NAN for the default */
    bool is_quiet;      /* prints neither the heading nor the points */

    /*
     * Gets the finding so far, and may add struct rank_pair to the buffer, each pair once. Those are measured
     * as part of the same point, and then it is called again, up to MAX_RETESTS times. A path that was
     * measured before gets further repeats, and their median is its figure. An end's index is its rank.
     */
    void (*choose_retests)(void *context, const struct mesh_map *map, const struct mesh_finding *finding,
                           struct buffer *pairs);

    /* Gets each point's final finding. */
    void (*on_finding)(void *context, const struct mesh_map *map, const struct mesh_finding *finding);

    /* Then tells why the rows of a path fail, for what the mesh itself cannot see; or gives NULL. */
    const char *(*fault_of)(void *context, const struct mesh_map *map, const struct mesh_path *path);
    void *context;
};

/* The one plan of the mesh command. */
struct mesh_plan mesh_plan_of(const struct mesh_request *request);

/* What no rank may have different: a member's `fingerprint`. The request's test may be NULL. */
int64_t mesh_fingerprint(const struct mesh_request *request);

/* Refuses options that cannot go together. */
bool mesh_check_request(const struct mesh_request *request, struct error *error);

/*
 * Gives the ranks their ports, starts their servers and opens the files. If the request has a test, it first
 * refuses a pattern that these ranks cannot run. NULL, with the cause printed and the exit status set, on
 * failure.
 */
struct mesh *mesh_open(struct job *job, const struct mesh_request *request, enum exit_code *code);

/* For a job that cannot begin: prints the cause, and leaves it in the files as a failed row of the request's
 * test. */
void mesh_record_failure(const struct mesh_request *request, const struct error *cause);

/* A rank's fault is set once its port is down, missing or given up, or its member is lost. */
const struct rank_table *mesh_ranks(const struct mesh *mesh);

/*
 * Runs the plans in turn, as one run in the files. A path that fails gives a failed row. False, with the
 * cause printed, only if the job could not go on.
 */
bool mesh_measure(struct mesh *mesh, const struct mesh_plan *plans, size_t count);

/* Closes the files, prints the notes and the verdict unless it is quiet, and returns the exit status. */
enum exit_code mesh_close(struct mesh *mesh, bool is_quiet);

#endif
