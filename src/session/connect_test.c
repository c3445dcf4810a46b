/* Both ends of `connect`: the client times each step of each connection, and the server accepts those that
 * its limits allow. */
#include "session/connect_test.h"

#include "session/connect_qps.h"
#include "session/setup_times.h"
#include "util/clock.h"
#include "util/units.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <inttypes.h>

#define CONNECT_TEST_TICK (50 * MILLISECOND) /* between two looks at the control connection */

/* They are made with the first QP, on the device that rdma_cm has chosen. */
struct trial_queues {
    struct ibv_pd *pd;
    struct ibv_cq *cq;
};

static bool trial_qp_create(struct trial_queues *queues, struct rdma_cm_id *id, struct error *error)
{
    if (!queues->pd)
        queues->pd = ibv_alloc_pd(id->verbs);
    if (!queues->pd)
        return resource_failed("a protection domain", errno, 0, error);
    if (!queues->cq)
        queues->cq = ibv_create_cq(id->verbs, 1, NULL, NULL, 0);
    if (!queues->cq)
        return resource_failed("a completion queue", errno, 0, error);

    struct ibv_qp_init_attr attr = {
        .send_cq = queues->cq,
        .recv_cq = queues->cq,
        .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
    };

    if (rdma_create_qp(id, queues->pd, &attr))
        return resource_failed("a QP for a connection", errno, 0, error);
    return true;
}

/* With its QP, if it has one. */
static void trial_id_destroy(struct rdma_cm_id *id)
{
    if (id->qp)
        rdma_destroy_qp(id);
    rdma_destroy_id(id);
}

static void trial_queues_close(const struct trial_queues *queues)
{
    if (queues->cq)
        ibv_destroy_cq(queues->cq);
    if (queues->pd)
        ibv_dealloc_pd(queues->pd);
}

/* The client. */

/* One connection. It is its id's context, and is unused while `id` is NULL. */
struct trial {
    struct rdma_cm_id *id;
    enum setup_step step;
    int64_t began, step_began, established;
};

struct dialer {
    struct point_run *run;
    struct rdma_event_channel *channel;
    union address source, listener;
    struct trial_queues queues;
    struct setup_times times;
    struct trial *trials;
    int64_t open;
};

static bool step_failed(const struct dialer *d, enum setup_step step, const char *cause)
{
    return fail(&d->run->error, "a connection to %s failed in its step '%s': %s",
                address_show(&d->listener).text, step_names[step], cause);
}

static int timeout_ms(const struct dialer *d)
{
    return (int)(d->run->session->timeout / MILLISECOND);
}

static void end_step(struct dialer *d, struct trial *trial)
{
    setup_times_end_step(&d->times, trial->step, &trial->step_began);
    trial->step++;
}

static bool begin_next(struct dialer *d, struct trial *trial)
{
    if (!setup_times_may_attempt(&d->times))
        return true;

    const int64_t now = now_ns();

    *trial = (struct trial){.step = STEP_RESOLVE, .began = now, .step_began = now};
    if (!cm_id_open(d->channel, &trial->id, &d->run->error))
        return false;
    trial->id->context = trial;
    d->open++;
    if (rdma_resolve_addr(trial->id, &d->source.any, &d->listener.any, timeout_ms(d)))
        return step_failed(d, trial->step, strerror(errno));
    return true;
}

static void close_trial(struct dialer *d, struct trial *trial)
{
    trial_id_destroy(trial->id);
    trial->id = NULL;
    d->open--;
}

static bool create_and_connect(struct dialer *d, struct trial *trial)
{
    uint8_t hello[HELLO_SIZE];
    struct rdma_conn_param param = {
        .private_data = hello, .private_data_len = sizeof hello, .retry_count = 7};

    if (!trial_qp_create(&d->queues, trial->id, &d->run->error))
        return false;
    end_step(d, trial);
    hello_encode(hello, &(struct hello){.kind = HELLO_DATA,
                                        .index = (uint32_t)(trial - d->trials),
                                        .cookie = d->run->iwarp_cm.cookie});
    if (rdma_connect(trial->id, &param))
        return step_failed(d, trial->step, strerror(errno));
    return true;
}

static void count_reject(struct rejects *rejects, const struct cm_event *event)
{
    char reason[LONGEST_REASON + 1];

    if (!rejection_decode(cm_private_data(event), reason))
        text_copy(reason, sizeof reason,
                  event->status < 0 ? strerror(-event->status)
                                    : phrase("reason %d of the InfiniBand CM", event->status).text);
    rejects->total++;
    for (size_t i = 0; i < MAX_REJECT_REASONS; i++)
        if (!rejects->reasons[i].count || !strcmp(rejects->reasons[i].text, reason)) {
            text_copy(rejects->reasons[i].text, sizeof rejects->reasons[i].text, reason);
            rejects->reasons[i].count++;
            return;
        }
}

static bool take_event(struct dialer *d, const struct cm_event *event)
{
    static const enum rdma_cm_event_type ends[] = {
        [STEP_RESOLVE] = RDMA_CM_EVENT_ADDR_RESOLVED,
        [STEP_ROUTE] = RDMA_CM_EVENT_ROUTE_RESOLVED,
        [STEP_ESTABLISH] = RDMA_CM_EVENT_ESTABLISHED,
        [STEP_TEAR_DOWN] = RDMA_CM_EVENT_DISCONNECTED,
    };
    struct trial *trial = event->id->context;
    const enum setup_step step = trial->step;

    if (event->type == RDMA_CM_EVENT_REJECTED) {
        count_reject(&d->run->result->rejects, event);
        close_trial(d, trial);
        return begin_next(d, trial);
    }
    if (event->type != ends[step])
        return step_failed(d, step,
                           event->status < 0 ? strerror(-event->status) : rdma_event_str(event->type));
    if (step == STEP_TEAR_DOWN)
        close_trial(d, trial);
    end_step(d, trial);
    if (step == STEP_RESOLVE)
        return !rdma_resolve_route(trial->id, timeout_ms(d)) || step_failed(d, trial->step, strerror(errno));
    if (step == STEP_ROUTE)
        return create_and_connect(d, trial);
    if (step == STEP_ESTABLISH) {
        trial->established = trial->step_began;
        return !rdma_disconnect(trial->id) || step_failed(d, trial->step, strerror(errno));
    }
    histogram_record(&d->times.own->stats.histogram, (uint64_t)(trial->established - trial->began));
    return begin_next(d, trial);
}

/* A lost packet is sent again only after seconds, so others may have finished while one still waits. */
static bool fail_for_silence(const struct dialer *d)
{
    const struct trial *trial = d->trials;

    while (!trial->id)
        trial++;
    return step_failed(
        d, trial->step,
        phrase("no answer for %s; --timeout waits longer", show_time((double)d->run->session->timeout).text)
            .text);
}

static bool dial(struct dialer *d)
{
    int64_t heard_at = now_ns(), checked_at = heard_at;
    struct cm_event event;

    for (int64_t i = 0; i < d->run->config.point.depth; i++)
        if (!begin_next(d, &d->trials[i]))
            return false;
    while (d->open) {
        if (cm_next_event(d->channel, checked_at + CONNECT_TEST_TICK, &event)) {
            if (!take_event(d, &event))
                return false;
            heard_at = now_ns();
            if (heard_at < checked_at + CONNECT_TEST_TICK)
                continue;
        }
        if (!point_run_check(d->run))
            return false;
        checked_at = now_ns();
        if (d->open && checked_at > heard_at + d->run->session->timeout)
            return fail_for_silence(d);
    }
    return true;
}

static bool open_dialer(struct dialer *d, int64_t timeout_ns)
{
    struct point_run *run = d->run;
    const struct stage_msg own = stage_msg_for(STAGE_BUILT);
    struct stage_msg peer;

    if (!point_run_exchange(run, &own, &peer, timeout_ns))
        return false;
    if (!point_run_find_listener(run, &peer, &d->source, &d->listener))
        return false;
    d->channel = cm_channel_open(&run->error);
    if (!d->channel)
        return false;
    d->trials = calloc((size_t)run->config.point.depth, sizeof *d->trials);
    if (!d->trials)
        return out_of_memory(&run->error);
    return setup_times_open(&d->times, &run->config.point, &run->result->sides[SIDE_CLIENT], &run->error);
}

bool connect_test_as_client(struct point_run *run, int64_t timeout_ns)
{
    const struct rejects *rejects = &run->result->rejects;
    struct dialer d = {.run = run};
    const bool ok = open_dialer(&d, timeout_ns) && dial(&d);

    setup_times_close(&d.times, &run->part_histograms);
    for (int64_t i = 0; d.trials && i < run->config.point.depth; i++)
        if (d.trials[i].id)
            close_trial(&d, &d.trials[i]);
    trial_queues_close(&d.queues);
    if (d.channel)
        rdma_destroy_event_channel(d.channel);
    free(d.trials);
    if (ok && !run->result->sides[SIDE_CLIENT].stats.completed)
        return fail(&run->error, "all %" PRId64 " connections were rejected: %s", rejects->total,
                    rejects->reasons->text);
    return ok;
}

/* The server. */

/* A request names which of the client's --depth trials it is. An id's context is its place in `ids`. */
struct acceptor {
    struct point_run *run;
    struct trial_queues queues;
    struct rdma_cm_id **ids; /* by trial; NULL where there is no connection */
};

static void drop(struct acceptor *a, struct rdma_cm_id *id)
{
    const struct admission *admission = &a->run->options->admission;
    struct rdma_cm_id **place = id->context;

    *place = NULL;
    trial_id_destroy(id);
    admission->release(admission->context);
}

/* Returns the place for the request's id, or NULL with the reason to reject it. */
static struct rdma_cm_id **admit_request(struct acceptor *a, const struct cm_event *event,
                                         struct error *reason)
{
    const struct admission *admission = &a->run->options->admission;
    const union address peer = address_from(rdma_get_peer_addr(event->id));
    struct hello hello;

    if (!hello_decode(cm_private_data(event), &hello, reason) || hello.cookie != a->run->iwarp_cm.cookie) {
        fail(reason, "this port belongs to another client's test");
        return NULL;
    }
    if (hello.index >= a->run->config.point.depth) {
        fail(reason, "more connections are open than the test's --depth allows");
        return NULL;
    }
    /*
     * rdma_cm orders the events of one connection only, so a request can overtake the end of any number of
     * earlier ones. The client starts a trial again only when it has ended, so that end is not waited for.
     */
    if (a->ids[hello.index])
        drop(a, a->ids[hello.index]);
    return admission->admit(admission->context, &peer, reason) ? &a->ids[hello.index] : NULL;
}

static void take_request(struct acceptor *a, const struct cm_event *event)
{
    struct rdma_cm_id *id = event->id;
    struct error reason;
    struct rdma_cm_id **place = admit_request(a, event, &reason);

    if (!place) {
        cm_reject(id, reason.text);
        rdma_destroy_id(id);
        return;
    }
    id->context = place;
    *place = id;
    if (!trial_qp_create(&a->queues, id, &reason) || !cm_accept(id, (struct rdma_conn_param){0}, &reason)) {
        cm_reject(id, reason.text);
        drop(a, id);
    }
}

static void take_server_event(struct acceptor *a, const struct cm_event *event)
{
    if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
        take_request(a, event);
    } else if (event->type != RDMA_CM_EVENT_ESTABLISHED && event->id != a->run->iwarp_cm.listener) {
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
            take_server_event(a, &event);
    }
    return a->run->peer_ended;
}

bool connect_test_as_server(struct point_run *run, int64_t timeout_ns)
{
    const size_t depth = (size_t)run->config.point.depth;
    struct acceptor a = {.run = run, .ids = calloc(depth, sizeof(struct rdma_cm_id *))};
    struct stage_msg own = stage_msg_for(STAGE_BUILT), peer;

    if (!a.ids)
        return out_of_memory(&run->error);

    const bool ok =
        point_run_listen(run, &own) && point_run_exchange(run, &own, &peer, timeout_ns) && serve(&a);

    for (size_t i = 0; i < depth; i++)
        if (a.ids[i])
            drop(&a, a.ids[i]);
    trial_queues_close(&a.queues);
    free(a.ids);
    return ok;
}
