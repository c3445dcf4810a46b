/* The process's list of open devices, and the delivery of their asynchronous events. */
#include "verbs/device.h"

#include "util/wait.h"
#include "verbs/access.h"
#include "verbs/addresses.h"
#include "verbs/probe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct device *devices;

static struct ibv_context *open_by_name(const char *name, struct error *error)
{
    struct ibv_context *context = NULL;

    if (!device_exists(name, error))
        return NULL;
    struct ibv_device **list = ibv_get_device_list(NULL);
    for (size_t i = 0; list && list[i] && !context; i++)
        if (!strcmp(list[i]->name, name))
            context = ibv_open_device(list[i]);
    if (!context)
        explain_open_failure(name, errno, error);
    if (list)
        ibv_free_device_list(list);
    return context;
}

static void free_device(struct device *device)
{
    if (device->spacer)
        ibv_destroy_cq(device->spacer);
    if (device->owns_context && device->context)
        ibv_close_device(device->context);
    free(device);
}

/* The kernel maps each queue at the lowest free offset, so no queue can start inside one that stays. */
static struct ibv_cq *create_spacer(struct ibv_context *context, uint32_t bad_offset)
{
    enum { SMALLEST_CQE = 32 };

    if (!bad_offset)
        return NULL;
    return ibv_create_cq(context, (int)(bad_offset / SMALLEST_CQE + 1), NULL, NULL, 0);
}

static struct device *open_device(const char *name, struct ibv_context *context, struct error *error)
{
    struct device *device = calloc(1, sizeof *device);

    if (!device) {
        out_of_memory(error);
        return NULL;
    }
    pthread_mutex_init(&device->qp_pair_lock, NULL);
    device->owns_context = !context;
    device->context = context ? context : open_by_name(name, error);
    if (!device->context || !probe_device(device->context, &device->attr, &device->capabilities, error)) {
        free_device(device);
        return NULL;
    }
    device->quirks = quirks_of(&device->attr);
    device->spacer = create_spacer(device->context, device->quirks->bad_mmap_offset);
    set_nonblocking(device->context->async_fd);
    device->next = devices;
    devices = device;
    return device;
}

struct device *device_acquire(const char *name, struct ibv_context *context, struct error *error)
{
    pthread_mutex_lock(&lock);
    struct device *device = devices;
    while (device && strcmp(device->context->device->name, name) != 0)
        device = device->next;
    if (!device)
        device = open_device(name, context, error);
    if (device)
        device->users++;
    pthread_mutex_unlock(&lock);
    return device;
}

void device_release(struct device *device)
{
    if (!device)
        return;
    pthread_mutex_lock(&lock);
    device->users--;
    if (!device->users) {
        struct device **link = &devices;

        while (*link != device)
            link = &(*link)->next;
        *link = device->next;
        free_device(device);
    }
    pthread_mutex_unlock(&lock);
}

static struct async_event_slot *slot_for_event(const struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
        return event->element.qp->qp_context;
    case IBV_EVENT_CQ_ERR:
        return event->element.cq->cq_context;
    case IBV_EVENT_SRQ_ERR:
        return event->element.srq->srq_context;
    default:
        return NULL;
    }
}

void device_deliver_events(struct device *device)
{
    struct ibv_async_event event;

    /* Until its event is acknowledged an object cannot be destroyed, so its slot is still there. */
    while (!ibv_get_async_event(device->context, &event)) {
        struct async_event_slot *async_event = slot_for_event(&event);

        if (async_event) {
            const int waker = async_event->waker;

            atomic_store(&async_event->event, (int)event.event_type + 1);
            waker_signal(waker);
        } else if (event.event_type == IBV_EVENT_PORT_ERR || event.event_type == IBV_EVENT_DEVICE_FATAL) {
            atomic_fetch_add(&device->port_changes, 1);
        }
        ibv_ack_async_event(&event);
    }
}

bool async_event_check(const struct async_event_slot *async_event, struct error *error)
{
    const int event = atomic_load(&async_event->event);

    if (!event)
        return true;
    fail(error,
         "the device reports '%s': the peer broke the rules of the connection, or the device is at fault; "
         "see dmesg",
         ibv_event_type_str((enum ibv_event_type)(event - 1)));
    error->symptom = true;
    return false;
}
