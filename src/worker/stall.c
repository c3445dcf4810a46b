#include "worker/stall.h"

#include "datapath/qp_names.h"
#include "datapath/round.h"
#include "util/clock.h"
#include "util/units.h"
#include "verbs/counters.h"
#include "worker/progress.h"
#include <inttypes.h>

/* Above what the control connection brings, and below the ACKs of the slowest path that still works. */
enum { QUIET_PACKETS_PER_S = 25 };

static void watch_port(struct worker *w, uint64_t silent_since, uint64_t now)
{
    const struct port *port = w->config->queues.port;
    struct stall_watch *watch = &w->stall;
    const bool is_first = watch->read_at < silent_since;
    const double seconds = (double)(now - watch->read_at) * w->config->ns_per_tick / SECOND;

    if (!is_first && seconds < 1)
        return;
    const int64_t packets = packets_received(port->device->context->device->ibdev_path, port->name.number);

    watch->port_is_quiet =
        !is_first && packets != UNSET && (double)(packets - watch->packets) < QUIET_PACKETS_PER_S * seconds;
    watch->packets = packets;
    watch->read_at = now;
}

static void explain(struct worker *w, int64_t waited_ns)
{
    const struct point *p = &w->config->point;
    struct qp_names waiting = {0};

    FOR_EACH_CQ_GROUP (group, w)
        FOR_EACH_QP (ctx, group)
            if (round_qp_is_waiting(group, ctx))
                qp_names_add(&waiting, ctx);
    fail_with(&w->error, ERROR_NO_DATA, "nothing has come back from %s for %s", w->config->peer,
              show_time((double)waited_ns).text);
    if (waiting.count && waiting.count < p->qps && !point_is_paced(p))
        text_append(w->error.text, sizeof w->error.text,
                    " on %" PRId64 " of %" PRId64
                    " QPs: %s; the others work, so one of several equal-cost paths may be dead; "
                    "see 'rdmabench paths'",
                    waiting.count, p->qps, waiting.text);
    else
        text_append(w->error.text, sizeof w->error.text,
                    "%s%s: the path drops this test's packets; check the MTU, --sl and --tos along it, or "
                    "wait longer "
                    "with --timeout",
                    waiting.count ? " on " : "", waiting.text);
    w->error.symptom = true;
}

/*
 * Many QPs with large messages may all complete late. That takes a path that moves packets, so a port that
 * receives none gets only the time of one QP.
 */
bool worker_check_stall(struct worker *w, uint64_t now)
{
    const struct worker_config *config = w->config;
    uint64_t last = worker_completed_at(w);
    int64_t timeout_ns = config->timeout + config->layout.completion_timeout;

    FOR_EACH_CQ_GROUP (group, w)
        last = max_ticks(last, group->alive_at);
    if (now < last + config_ticks(config, min64(config->timeout, SECOND)))
        return true;
    if (point_is_reliable(&config->point) &&
        config->layout.completion_timeout > config->layout.lone_completion_timeout) {
        watch_port(w, last, now);
        if (w->stall.port_is_quiet)
            timeout_ns = config->timeout + config->layout.lone_completion_timeout;
    }
    if (now < last + config_ticks(config, timeout_ns))
        return true;
    explain(w, timeout_ns);
    return false;
}
