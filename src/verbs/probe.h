/* Finds out what a device can do by trying it. */
#ifndef VERBS_PROBE_H
#define VERBS_PROBE_H

#include "config/capabilities.h"
#include "util/error.h"

#include <infiniband/verbs.h>

/* Verbs has no query for transports, the extended interface or the inline limit, so this tries them. */
bool probe_device(struct ibv_context *context, struct ibv_device_attr *attr,
                  struct capabilities *capabilities, struct error *error);

struct depth_probe {
    int64_t asked, granted, postable;
};

/* How many receives a queue of the asked depth really takes. */
bool probe_receive_depth(struct ibv_context *context, uint8_t port, struct depth_probe *probe,
                         struct error *error);

#endif
