/* Accepts and connects iWARP's data QPs, each with the point's cookie. */
#include "ctrl/iwarp_cm.h"

#include "util/clock.h"
#include "util/random.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* rdma_cm picks ports without regard to TCP's, so where the two share them, a port may turn out to be taken.
 */
enum { PORTS_TRIED = 16 };

static bool set_tos(struct rdma_cm_id *id, int64_t tos, struct error *error)
{
    uint8_t byte = (uint8_t)tos;

    if (tos == UNSET)
        return true;
    if (rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &byte, sizeof byte))
        return unsupported(error, "the kernel refuses --tos: %s", strerror(errno));
    return true;
}

/* Each direction needs one read for the fence, even when none are measured. */
static struct rdma_conn_param param_for(const struct ibv_qp *qp, const struct point *point, enum side side)
{
    const uint8_t reads = (uint8_t)or_default(point->read_depth, 1);

    return (struct rdma_conn_param){
        .initiator_depth = point_fetches(point, side) ? reads : 1,
        .responder_resources = point_fetches(point, other_side(side)) ? reads : 1,
        .srq = qp->srq != NULL,
        .qp_num = qp->qp_num,
    };
}

static bool allocate_ids(struct iwarp_cm *cm, size_t count, struct error *error)
{
    cm->ids = calloc(count, sizeof(struct rdma_cm_id *));
    if (!cm->ids)
        return out_of_memory(error);
    cm->count = count;
    return true;
}

static void close_id(struct rdma_cm_id **id)
{
    rdma_destroy_id(*id);
    *id = NULL;
}

bool iwarp_cm_listen(struct iwarp_cm *cm, union address *address, int64_t tos, struct error *error)
{
    address_set_port(address, 0);
    cm->cookie = random_bits() >> 1;
    cm->channel = cm_channel_open(error);
    if (!cm->channel)
        return false;
    for (int tries = 1;; tries++) {
        struct error refusal;

        if (!cm_id_open(cm->channel, &cm->listener, error) || !set_tos(cm->listener, tos, error))
            return false;
        if (cm_listen(cm->listener, address, &refusal))
            break;
        if (tries == PORTS_TRIED) {
            *error = refusal;
            return false;
        }
        close_id(&cm->listener);
    }
    address_set_port(address, ntohs(rdma_get_src_port(cm->listener)));
    return true;
}

static bool qp_to_rtr(struct rdma_cm_id *id, struct ibv_qp *qp, struct error *error)
{
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTR};
    int mask;

    int status = rdma_init_qp_attr(id, &attr, &mask);
    if (!status)
        status = ibv_modify_qp(qp, &attr, mask);
    if (status)
        return fail(error, "cannot prepare a QP for its connection: %s", strerror(errno));
    return true;
}

static bool accept_request(struct iwarp_cm *cm, const struct data_qps *qps, const struct cm_event *event,
                           struct error *error)
{
    struct error ignored;
    struct hello hello;

    if (!hello_decode(cm_private_data(event), &hello, &ignored) || hello.cookie != cm->cookie ||
        hello.index >= qps->count || cm->ids[hello.index]) {
        cm_reject(event->id, "this port belongs to another client's test");
        rdma_destroy_id(event->id);
        return true;
    }
    struct ibv_qp *qp = qps->qps[hello.index];
    cm->ids[hello.index] = event->id;
    if (!qp_to_rtr(event->id, qp, error))
        return false;
    return cm_accept(event->id, param_for(qp, qps->point, SIDE_SERVER), error);
}

/* False at the deadline, and for an event that means that a connection has failed. */
static bool next_connect_event(struct iwarp_cm *cm, int64_t deadline, struct cm_event *event)
{
    if (now_ns() > deadline)
        return false;
    if (!cm_next_event(cm->channel, deadline, event))
        return false;
    return event->type == RDMA_CM_EVENT_CONNECT_REQUEST || event->type == RDMA_CM_EVENT_ESTABLISHED;
}

bool iwarp_cm_accept(struct iwarp_cm *cm, const struct data_qps *qps, struct error *error)
{
    int64_t deadline = now_ns() + qps->timeout;
    struct cm_event event;

    if (!allocate_ids(cm, qps->count, error))
        return false;
    for (size_t connected = 0; connected < qps->count;) {
        if (!next_connect_event(cm, deadline, &event)) {
            fail(error, "only %zu of the client's %zu QPs connected", connected, qps->count);
            error->symptom = true;
            return false;
        }
        if (event.type == RDMA_CM_EVENT_ESTABLISHED) {
            connected++;
            deadline = now_ns() + qps->timeout;
        } else if (!accept_request(cm, qps, &event, error)) {
            return false;
        }
    }
    return true;
}

static bool connect_qp(struct iwarp_cm *cm, const struct data_qps *qps, size_t index,
                       const union address *source, const union address *server, struct error *error)
{
    const struct hello hello = {.kind = HELLO_DATA, .index = (uint32_t)index, .cookie = cm->cookie};
    const struct rdma_conn_param param = param_for(qps->qps[index], qps->point, SIDE_CLIENT);
    const int64_t deadline = now_ns() + qps->timeout;
    struct rdma_cm_id **id = &cm->ids[index];
    struct error ignored;

    for (int tries = 0; tries < PORTS_TRIED && now_ns() < deadline; tries++) {
        if (!cm_id_open(cm->channel, id, error) || !set_tos(*id, qps->point->tos, error))
            return false;
        if (!cm_resolve(*id, source, server, deadline, error))
            return false;
        const enum attempt result = cm_connect(*id, param, &hello, deadline, &ignored);
        if (result == ATTEMPT_DONE)
            return true;
        if (result == ATTEMPT_FAILED)
            break;
        close_id(id);
    }
    fail(error, "data QP %zu cannot connect to %s; iWARP needs every TCP port between the two hosts open",
         index + 1, address_show(server).text);
    error->symptom = true;
    return false;
}

bool iwarp_cm_connect(struct iwarp_cm *cm, const struct data_qps *qps, const union address *source,
                      const union address *server, struct error *error)
{
    if (!allocate_ids(cm, qps->count, error))
        return false;
    cm->channel = cm_channel_open(error);
    if (!cm->channel)
        return false;
    for (size_t i = 0; i < qps->count; i++)
        if (!connect_qp(cm, qps, i, source, server, error))
            return false;
    return true;
}

void iwarp_cm_close(struct iwarp_cm *cm)
{
    for (size_t i = 0; i < cm->count; i++)
        if (cm->ids[i]) {
            rdma_disconnect(cm->ids[i]);
            rdma_destroy_id(cm->ids[i]);
        }
    if (cm->listener)
        rdma_destroy_id(cm->listener);
    if (cm->channel)
        rdma_destroy_event_channel(cm->channel);
    free(cm->ids);
    *cm = (struct iwarp_cm){0};
}
