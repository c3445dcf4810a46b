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
    if (!cpu_pin(&w->cpu_slot, &w->error))
        return false;
    return worker_build(w);
}

static bool serve(struct worker *w)
{
    worker_build_wrs(w);
    w->shares_core = cpu_is_shared(&w->cpu_slot);
    if (w->config->side == SIDE_CLIENT && w->config->queues.port->capabilities.link_layer == LINK_LAYER_IWARP)
        FOR_EACH_CQ_GROUP (group, w)
            round_open_iwarp(group);
    return w->error.status == STATUS_OK;
}

static bool warm_up(struct worker *w)
{
    if (!w->config->layout.initiates)
        return true;
    return worker_warm_up(w);
}

static bool drain_warm_up(struct worker *w)
{
    if (!worker_drain(w))
        return false;
    FOR_EACH_CQ_GROUP (group, w) {
        memset(group->class_completed, 0, sizeof group->class_completed);
        group->received = 0;
        group->verified = 0;
        group->unverified = 0;
        if (point_counts_arrivals(group->point))
            FOR_EACH_QP (ctx, group)
                ctx->received_before = qp_received(group, ctx);
    }
    w->totals = (struct snapshot){0};
    w->shares_core = cpu_is_shared(&w->cpu_slot);
    clear_histograms(w->config, w->histogram);
    return true;
}

static bool measure(struct worker *w)
{
    if (w->config->layout.initiates && !worker_lead_in(w))
        return false;
    w->first = worker_snapshot(w);
    w->first.received = 0; /* the peer may have started first */
    w->measuring = true;
    if (!w->config->layout.initiates)
        return true;

    const bool ok = worker_measure(w);

    w->sent = worker_snapshot(w);
    return ok;
}

static bool drain(struct worker *w)
{
    w->last = worker_snapshot(w);
    return worker_drain(w);
}

static void run_phases(struct worker *w)
{
    static bool (*const phases[])(struct worker *) = {
        [PHASE_BUILD] = build,     [PHASE_SERVE] = serve,
        [PHASE_WARM_UP] = warm_up, [PHASE_DRAIN_WARM_UP] = drain_warm_up,
        [PHASE_MEASURE] = measure, [PHASE_DRAIN] = drain,
    };

    for (enum phase phase = PHASE_BUILD; phase <= PHASE_DRAIN; phase++) {
        if (!worker_await(w, phase))
            return;
        if (!phases[phase](w))
            return;
        atomic_store(&w->done, (int)phase);
        waker_signal(w->config->waker);
    }
    /* No phase follows, so this serves the peer until the session thread stops the worker. */
    worker_await(w, PHASE_DRAIN + 1);
}

static void report_failure(struct worker *w)
{
    if (atomic_load(&w->done) >= PHASE_SERVE)
        FOR_EACH_CQ_GROUP (group, w)
            round_find_cause(group);
    atomic_store(&w->failed, true);
    waker_signal(w->config->waker);
}

void *worker_run(void *argument)
{
    struct worker *w = argument;

    run_phases(w);
    if (w->measuring && !w->last.at)
        w->last = worker_snapshot(w);

    /* The session thread may have seen only a symptom of a fault, whose cause is in a receive CQE. */
    const int done = atomic_load(&w->done);
    if (w->error.status == STATUS_OK && done >= PHASE_SERVE && done < PHASE_DRAIN)
        worker_progress(w, 0);
    if (w->error.status != STATUS_OK)
        report_failure(w);
    return NULL;
}
