#ifndef CMD_MESH_ACCOUNT_H
#define CMD_MESH_ACCOUNT_H

#include "cmd/mesh/ledger.h"

/* What rank 0 shows. The time is UNSET if it is not known. */
void account_for_job(const struct ledger *ledger, const struct schedule *schedule, double time);

/* It sorts an incast's shares. */
void account_for_point(const struct ledger *ledger, const struct outliers *found);

#endif
