/* Tells which piece is missing when a device cannot be listed or opened, on a host or in a container. */
#ifndef VERBS_ACCESS_H
#define VERBS_ACCESS_H

#include "util/error.h"

/* Each sets the error and returns false. The cause is an errno value. */
bool explain_no_device(struct error *error);
bool explain_open_failure(const char *device, int cause, struct error *error);
bool explain_no_rdma_cm(int cause, struct error *error);

#endif
