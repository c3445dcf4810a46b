#ifndef MESH_ACCOUNT_H
#define MESH_ACCOUNT_H

#include "mesh/ledger.h"

/* What rank 0 shows. The time is UNSET if it is not known. */
void account_for_job(const struct ledger *ledger, const struct schedule *schedule, double time);

/* It sorts an incast's shares. */
void account_for_point(const struct ledger *ledger, const struct outliers *found);

#endif
