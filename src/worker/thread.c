#include "worker/thread.h"

#include "datapath/round.h"
#include "util/wait.h"
#include "worker/phases.h"
#include "worker/progress.h"
#include "worker/setup.h"

#include <sys/prctl.h>

static bool build(struct worker *w)
{
    prctl(PR_SET_TIMERSLACK, 1); /* a paced sender that sleeps must wake on time */
    return seat_sit(&w->seat, &w->error) && worker_build(w);
}

static bool serve(struct worker *w)
{
    worker_build_requests(w);
    w->shares_core = seat_is_shared(&w->seat);
    if (w->job->side == SIDE_CLIENT && w->job->queues.port->capabilities.fabric == FABRIC_IWARP)
        FOR_EACH_BANK (bank, w)
            round_open_iwarp(bank);
    return w->error.status == STATUS_OK;
}

static bool warm_up(struct worker *w)
{
    return !w->job->layout.initiates || worker_warm_up(w);
}

static bool settle_and_forget(struct worker *w)
{
    if (!worker_settle(w))
        return false;
    FOR_EACH_BANK (bank, w)
        bank->received = 0;
    w->totals = (struct snapshot){0};
    w->shares_core = seat_is_shared(&w->seat);
    histogram_clear(w->histogram, w->job->ns_per_tick);
    return true;
}

static bool measure(struct worker *w)
{
    if (w->job->layout.initiates && !worker_lead_in(w))
        return false;
    w->first = worker_snapshot(w);
    w->first.received = 0; /* the peer may have had its order first */
    w->measuring = true;
    return !w->job->layout.initiates || worker_measure(w);
}

static bool settle(struct worker *w)
{
    w->last = worker_snapshot(w);
    return worker_settle(w);
}

void *worker_run(void *argument)
{
    static bool (*const tasks[])(struct worker *) = {
        [ORDER_BUILD] = build,     [ORDER_SERVE] = serve,
        [ORDER_WARM_UP] = warm_up, [ORDER_SETTLE_WARM_UP] = settle_and_forget,
        [ORDER_MEASURE] = measure, [ORDER_SETTLE] = settle,
    };
    struct worker *w = argument;

    for (enum order order = ORDER_BUILD; worker_await(w, order) && order <= ORDER_SETTLE && tasks[order](w);
         order++) {
        atomic_store(&w->done, (int)order);
        waker_ring(w->job->waker);
    }
    if (w->measuring && !w->last.at)
        w->last = worker_snapshot(w);
    /* The session may have seen only the symptom of something that a receive can name. */
    if (w->error.status == STATUS_OK && atomic_load(&w->done) >= ORDER_SERVE &&
        atomic_load(&w->done) < ORDER_SETTLE)
        worker_turn(w, 0);
    if (w->error.status != STATUS_OK) {
        if (atomic_load(&w->done) >= ORDER_SERVE)
            FOR_EACH_BANK (bank, w)
                round_find_cause(bank);
        atomic_store(&w->failed, true);
        waker_ring(w->job->waker);
    }
    return NULL;
}
