/* What rank 0 prints. */
#ifndef CMD_MESH_PRINT_H
#define CMD_MESH_PRINT_H

#include "cmd/mesh/collector.h"

/* The planned time is UNSET if it is not known. */
void print_job(const struct collector *collector, const struct mesh_schedule *schedule, double time);

/* It sorts the shares of an incast. */
void print_point(const struct collector *collector, const struct mesh_finding *found);

#endif
