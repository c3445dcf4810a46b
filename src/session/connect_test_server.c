/* The server of `connect`, which accepts each connection that its limits allow. */
#include "session/connect_test.h"

#include "session/connect_qps.h"
#include "util/clock.h"

/* `ids` has twice the depth, since a request may come before the end of the connection that it follows. */
struct acceptor {
    struct point_run *run;
    struct trial_queues queues;
    struct rdma_cm_id **ids; /* an id's context is its place here */
    size_t count, capacity;
};

static void drop(struct acceptor *a, struct rdma_cm_id *id)
{
    const struct admission *admission = &a->run->options->admission;
    struct rdma_cm_id **place = id->context;

    a->count--;
    *place = a->ids[a->count];
    (*place)->context = place;
    trial_id_destroy(id);
    admission->release(admission->context);
}

static bool may_accept(const struct acceptor *a, const struct cm_event *event, struct error *reason)
{
    const struct admission *admission = &a->run->options->admission;
    const union address peer = address_from(rdma_get_peer_addr(event->id));
    struct hello hello;

    if (!hello_decode(cm_private_data(event), &hello, reason) || hello.cookie != a->run->iwarp_cm.cookie)
        return fail(reason, "this port belongs to another client's test");
    if (a->count == a->capacity)
        return fail(reason, "more connections are open than the test's --depth allows");
    return admission->admit(admission->context, &peer, reason);
}

static void take_request(struct acceptor *a, const struct cm_event *event)
{
    struct rdma_cm_id *id = event->id;
    struct error reason;

    if (!may_accept(a, event, &reason)) {
        cm_reject(id, reason.text);
        rdma_destroy_id(id);
        return;
    }
    id->context = &a->ids[a->count];
    a->ids[a->count++] = id;
    if (!trial_qp_create(&a->queues, id, &reason) || !cm_accept(id, (struct rdma_conn_param){0}, &reason)) {
        cm_reject(id, reason.text);
        drop(a, id);
    }
}

static void take_event(struct acceptor *a, const struct cm_event *event)
{
    if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
        take_request(a, event);
    } else if (a->count && event->type != RDMA_CM_EVENT_ESTABLISHED &&
               event->id != a->run->iwarp_cm.listener) {
        rdma_disconnect(event->id);
        drop(a, event->id);
    }
}

/* Until the client sends its result. */
static bool serve(struct acceptor *a)
{
    struct cm_event event;

    while (point_run_check(a->run)) {
        const int64_t next_check = now_ns() + CONNECT_TEST_TICK;

        while (now_ns() < next_check && cm_next_event(a->run->iwarp_cm.channel, next_check, &event))
            take_event(a, &event);
    }
    return a->run->peer_ended;
}

bool connect_test_as_server(struct point_run *run, int64_t timeout_ns)
{
    struct acceptor a = {.run = run, .capacity = 2 * (size_t)run->config.point.depth};
    struct step own = step_for(STAGE_BUILT), peer;

    a.ids = calloc(a.capacity, sizeof(struct rdma_cm_id *));
    if (!a.ids)
        return out_of_memory(&run->error);

    const bool ok =
        point_run_listen(run, &own) && point_run_exchange(run, &own, &peer, timeout_ns) && serve(&a);

    while (a.count)
        drop(&a, a.ids[0]);
    trial_queues_close(&a.queues);
    free(a.ids);
    return ok;
}
