/* --collective: one rank's part in the traffic of a collective, in lock step with the others on its rail. */
/*
 * With n ranks and S bytes, every step carries S/n. allreduce takes 2(n-1) steps to the next rank, and
 * allgather n-1. alltoall takes n-1 steps, each to a rank further on. A rank sends a step only when it has
 * sent the one before and that step's data has arrived. Each of its paths is an ordinary run, whose transfers
 * are the steps.
 */
#ifndef CMD_MESH_COLLECTIVE_H
#define CMD_MESH_COLLECTIVE_H

#include "config/test_sweep.h"
#include "run/path_group.h"

enum collective_kind { COLLECTIVE_ALLREDUCE, COLLECTIVE_ALLGATHER, COLLECTIVE_ALLTOALL };

extern const char *const collective_names[];

/* Refuses settings that a collective could not keep to. */
bool collective_check(const struct test_sweep *test, struct error *error);

/* Fills in what a collective does unless told otherwise. */
void collective_fill_defaults(struct point *point);

/* It belongs to a port, and must outlive that port's server, which needs its observer. */
struct collective;

struct collective *collective_open(struct error *error);
void collective_close(struct collective *collective);
const struct observer *collective_server_observer(struct collective *collective);

struct collective_run {
    enum collective_kind kind;
    int64_t ranks;  /* on this rail */
    int64_t serial; /* tells this run's connections from those of earlier ones */
};

/*
 * Before paths_prepare(): turns the group's point into that of the steps, and ties its paths together. They
 * are in the order of their steps, and have not connected yet.
 */
bool collective_prepare(struct collective *collective, struct collective_run run, struct path_group *group,
                        struct point *point, struct error *error);

/* Before paths_start(), when every rank has prepared. */
void collective_start(struct collective *collective);

/*
 * After paths_finish(): awaits the last step's data, and makes the rows those of whole collectives. Returns
 * the share of the time for which this rank only waited for data, or NAN if the collectives did not end.
 */
double collective_finish(struct collective *collective, const struct path_group *group);

#endif
