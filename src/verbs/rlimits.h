/* The process's limits on locked memory and descriptors, and the errors that they cause. */
#ifndef VERBS_RLIMITS_H
#define VERBS_RLIMITS_H

#include "util/error.h"

/* Raises the soft limits on locked memory and descriptors as far as the hard ones allow. */
void rlimits_raise(void);

/* Bytes that may be pinned, or UNSET for no limit. */
int64_t memlock_limit(void);
double physical_memory(void);

#define MEMLOCK_REMEDY                                                                                   \
    "raise it with 'ulimit -l unlimited', in /etc/security/limits.conf, by LimitMEMLOCK= in a service, " \
    "by --ulimit memlock=-1 for a container, or by the capability IPC_LOCK in a pod"

void explain_resource(const char *what, int cause, double bytes_wanted, struct error *error);

/* For a verbs object that could not be made: names the limit that is the likely cause. */
static inline bool resource_failed(const char *what, int cause, double bytes_wanted, struct error *error)
{
    explain_resource(what, cause, bytes_wanted, error);
    return false;
}

#endif
