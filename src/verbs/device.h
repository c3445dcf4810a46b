/* An open RDMA device, shared by all sessions of the process, and its asynchronous events. */
#ifndef VERBS_DEVICE_H
#define VERBS_DEVICE_H

#include "config/capabilities.h"
#include "util/error.h"
#include "verbs/quirks.h"

#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdatomic.h>

/* Open once in a process. The members up to `spacer` never change; the last three are under a lock in
 * device.c.
 */
struct device {
    struct ibv_context *context;
    struct ibv_device_attr attr;
    struct capabilities capabilities; /* those that all its ports share */
    const struct quirks *quirks;
    struct ibv_cq *spacer; /* covers the bad_mmap_offset of its quirks, or is NULL */
    atomic_uint port_changes;
    pthread_mutex_t qp_pair_lock;
    int64_t qp_pairs; /* of a QP and its target QP, made under that lock; see verbs/queues.c */

    struct device *next;
    size_t users;
    bool owns_context; /* false if the context is rdma_cm's */
};

/* Where the asynchronous events of one point's QPs, CQs and SRQs go: it is their context pointer. */
struct async_event_slot {
    atomic_int event; /* an enum ibv_event_type plus one, or 0 */
    int waker;
};

/* The context is rdma_cm's, or NULL to open the device by name. */
struct device *device_acquire(const char *name, struct ibv_context *context, struct error *error);
void device_release(struct device *device);

/* Any session's thread may deliver every session's events. */
void device_deliver_events(struct device *device);
bool async_event_check(const struct async_event_slot *async_event, struct error *error);

#endif
