/* Reads the file of --groups, whose lines are HOST GROUP. HOST may be a list. */
#ifndef CMD_MESH_GROUPS_H
#define CMD_MESH_GROUPS_H

#include "cmd/mesh/ranks.h"

/* Gives every rank its group. The file must list every host of the job, and may list others. */
bool groups_read(const char *path, struct rank_table *ranks, struct error *error);

#endif
