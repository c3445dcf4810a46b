/* The stages of a point, from building its queues to the exchange of results. */
#include "session/point_run.h"

#include "config/validate.h"
#include "mem/gpu.h"
#include "session/connect_qps.h"
#include "session/connect_test.h"
#include "session/parts.h"
#include "util/cgroup.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"
#include "verbs/rlimits.h"
#include "worker/progress.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PORT_STATE_LAG (200 * MILLISECOND)

static void avoid_worker_cpus(const struct point_run *run, size_t count)
{
    thread_avoid_cpus(pthread_self(), run->cpu_slots, count);
    thread_avoid_cpus(ctrl_thread(run->session->ctrl), run->cpu_slots, count);
}

static bool reserve_memory(struct point_run *run)
{
    const struct session *s = run->session;
    const struct point *p = &run->config.point;
    const struct layout *layout = &run->config.layout;
    double charged = layout->footprint - huge_page_excess(p);

    if (!mem_choice_fits(p, run->config.memory, s->side, &run->error))
        return false;
    if (!s->gpu && layout->footprint > physical_memory())
        return fail(&run->error, "this point needs %s, and the %s has %s of memory",
                    show_bytes(layout->footprint).text, side_names[s->side],
                    show_bytes(physical_memory()).text);
    /* A cgroup's memory limit counts neither GPU memory nor huge pages. */
    if (s->gpu || is_on(p->hugepages))
        charged -= layout->buffer_bytes;
    if (!cgroup_reserve(charged, side_names[s->side], &run->error))
        return false;
    run->cgroup_bytes = charged;
    return true;
}

static bool reserve_cpus(struct point_run *run)
{
    const struct session *s = run->session;
    const struct point *p = &run->config.point;
    const struct cpu_request cpu_request = {
        .cpus = s->cpus,
        .near_cpus = s->port.near_cpus,
        .option = s->side == SIDE_CLIENT ? "--cpus" : "--server-cpus",
        .busy = run->config.layout.posts || run->config.layout.receives,
    };

    if (s->side == SIDE_CLIENT && p->numa != UNSET && !node_exists(p->numa))
        return unsupported(&run->error,
                           "--numa %d is not a node that this process may use; numactl -H lists them",
                           (int)p->numa);
    run->cpu_slots = calloc((size_t)p->threads, sizeof *run->cpu_slots);
    if (!run->cpu_slots)
        return out_of_memory(&run->error);
    if (!cpus_reserve(run->cpu_slots, (size_t)p->threads, &cpu_request, &run->error))
        return false;
    avoid_worker_cpus(run, (size_t)p->threads);
    return true;
}

static int64_t buffer_node(const struct point_run *run)
{
    const struct memory *memory = &run->workers.threads->memory;

    return mr_buf_node(memory->local.base ? &memory->local : &memory->target);
}

static bool build(struct point_run *run)
{
    const int64_t node =
        run->session->side == SIDE_CLIENT && !run->session->gpu ? run->config.point.numa : UNSET;

    run->config.queues.pd = ibv_alloc_pd(run->session->port.device->context);
    if (!run->config.queues.pd)
        return resource_failed("a protection domain", errno, 0, &run->error);
    if (!workers_start(&run->workers, &run->config, run->cpu_slots, &run->error))
        return false;
    if (!point_run_await_workers(run, PHASE_BUILD))
        return false;
    if (node != UNSET && buffer_node(run) != node)
        return fail(&run->error,
                    "the buffers could not be put on node %d, which is full or forbidden; see numactl -H",
                    (int)node);
    return true;
}

static bool run_phase(struct point_run *run, enum phase phase)
{
    workers_set_phase(&run->workers, phase);
    return point_run_await_workers(run, phase);
}

static bool barrier(struct point_run *run, enum stage stage, int64_t timeout_ns)
{
    const struct stage_msg own = stage_msg_for(stage);
    struct stage_msg peer;

    return point_run_exchange(run, &own, &peer, timeout_ns);
}

/* Each end says how much it sent, so that the other knows when all has arrived. */
static bool barrier_with_counts(struct point_run *run, enum stage stage, int64_t timeout_ns)
{
    struct buffer list = {0};
    struct stage_msg own = stage_msg_for(stage), peer;

    if (run->options->member)
        buffer_add_number(&list, (uint64_t)run->options->member->stream->sent, 8);
    else
        workers_list_sent(&run->workers, &list);
    own.list = buffer_bytes(&list);
    const bool exchanged = point_run_exchange(run, &own, &peer, timeout_ns);
    buffer_free(&list);
    if (!exchanged)
        return false;
    if (!workers_take_sent(&run->workers, peer.list))
        return protocol_error(&run->error, "%s listed the wrong number of threads", run->session->peer_name);
    return true;
}

/* Each path has agreed its point with its own server, and all must describe the same stream. */
static bool agree_on_stream(struct point_run *run)
{
    const struct stream_member *member = run->options->member;
    const char *device = run->session->port.capabilities.device;
    const int64_t size = run->config.point.size;

    if (!member)
        return true;
    if (!point_suits_shared_stream(&run->config.point, &run->error))
        return false;

    struct shared_stream *stream = member->stream;

    if (member == stream->sender) {
        text_copy(stream->device, sizeof stream->device, device);
        stream->size = size;
    }
    if (!point_run_meet(run, STREAM_AGREED))
        return false;
    if (strcmp(device, stream->device) != 0)
        return unsupported(
            &run->error,
            "the multicast stream leaves from %s, and this server is reached from %s; give one --device",
            stream->device, device);
    if (size != stream->size)
        return unsupported(&run->error,
                           "the multicast stream has messages of %" PRId64
                           " bytes, and this server's MTU gives %" PRId64
                           "; give a --size that suits every server",
                           stream->size, size);
    return true;
}

/* Every server of a shared stream is to hear what the one sender has sent. */
static bool share_sent(struct point_run *run, enum stream_step step)
{
    const struct stream_member *member = run->options->member;

    if (!member)
        return true;

    struct shared_stream *stream = member->stream;

    if (member == stream->sender) {
        stream->qpn = workers_qp_ctx(&run->workers, 0)->own.qpn;
        stream->sent = worker_sent_to_receives(run->workers.threads);
        stream->window = workers_window(&run->workers);
    }
    if (!point_run_meet(run, step))
        return false;
    run->result->qps.qpn = stream->qpn;
    run->has_stream_totals = step == STREAM_MEASURED;
    return true;
}

static bool start_together(struct point_run *run, int64_t timeout_ns)
{
    point_run_counters(run, &run->at_interval);
    run->at_start = run->at_interval;
    run->throttled_at_start = cgroup_throttled_ns();
    run->result->was_ready = true;
    if (run->options->sync) {
        if (run->options->sync->transfers)
            workers_join_transfers(&run->workers, run->options->sync->transfers);
        latch_arrive(&run->options->sync->ready);
        latch_wait(&run->options->sync->start);
    }
    if (!barrier(run, STAGE_READY, timeout_ns))
        return false;
    if (!point_run_meet(run, STREAM_READY))
        return false;
    run->measuring = true;
    intervals_start(run);
    return true;
}

/* How long a live peer may take for a stage. Memory is registered at 20 MB/s or faster. */
static int64_t stage_timeout(const struct point_run *run)
{
    const struct point *p = &run->config.point;
    const struct layout peer =
        layout_of(p, &run->session->ends[other_side(run->session->side)], other_side(run->session->side));
    const double ns = 50 * peer.footprint + (double)peer.completion_timeout * (double)p->depth +
                      3.0 * (double)max64(p->warmup, 0);

    return 120 * SECOND + run->session->timeout + (int64_t)(ns < 1e15 ? ns : 1e15);
}

static bool connect_qps(struct point_run *run, int64_t timeout_ns)
{
    if (!point_run_connect_qps(run, timeout_ns))
        return false;
    if (!run_phase(run, PHASE_SERVE))
        return false;
    if (!point_run_read_back(run, timeout_ns))
        return false;

    const struct connected_info connected = {
        .session = run->session, .point = &run->result->point, .workers = &run->workers};

    NOTIFY(run->options->observer, on_connected, &connected);
    return true;
}

static bool warm_up(struct point_run *run, int64_t timeout_ns)
{
    if (!point_run_meet(run, STREAM_JOINED))
        return false;
    if (!run_phase(run, PHASE_WARM_UP))
        return false;
    if (!share_sent(run, STREAM_WARMED))
        return false;
    if (!barrier_with_counts(run, STAGE_WARMED, timeout_ns))
        return false;
    return run_phase(run, PHASE_DRAIN_WARM_UP);
}

static bool measure(struct point_run *run, int64_t timeout_ns)
{
    const int64_t duration = run->config.point.duration;

    if (!start_together(run, timeout_ns))
        return false;
    if (!run_phase(run, PHASE_MEASURE))
        return false;
    if (!share_sent(run, STREAM_MEASURED))
        return false;
    if (!barrier_with_counts(run, STAGE_MEASURED, duration > 0 ? duration + timeout_ns : NEVER))
        return false;
    return run_phase(run, PHASE_DRAIN);
}

static bool run_stages(struct point_run *run)
{
    const int64_t timeout_ns = stage_timeout(run);

    if (test_of(&run->config.point)->opens_connections)
        return run->session->side == SIDE_CLIENT ? connect_test_as_client(run, timeout_ns)
                                                 : connect_test_as_server(run, timeout_ns);
    if (!agree_on_stream(run))
        return false;
    if (!build(run))
        return false;
    if (!connect_qps(run, timeout_ns))
        return false;
    if (!warm_up(run, timeout_ns))
        return false;
    if (!measure(run, timeout_ns))
        return false;
    if (run->options->interval)
        return point_run_last_interval(run);
    return true;
}

static void describe_placement(const struct point_run *run, struct side_result *own)
{
    const struct worker *first = run->workers.threads;

    for (size_t i = 0; i < run->workers.count; i++) {
        run->cpu_slots[i].cpu = run->workers.threads[i].cpu_slot.cpu;
        own->shares_cores |= run->workers.threads[i].shares_core;
        own->lacks_thread_domain |= run->workers.threads[i].thread_pd.was_refused_td;
        own->far_from_device |= !run->cpu_slots[i].near && run->cpu_slots[i].claim >= 0;
    }
    cpus_describe(run->cpu_slots, run->workers.count, own->cpus, sizeof own->cpus);
    own->numa_node = buffer_node(run);
    mapped_file_describe(run->session->file, own->mapped_file, sizeof own->mapped_file);
    own->order_unknown = run->config.layout.polls_memory && !qp_writes_in_order(first->qp_ctxs->qp);
    if (run->session->gpu)
        gpu_describe(run->session->gpu,
                     (first->memory.local.base ? &first->memory.local : &first->memory.target)->registration,
                     own->gpu, sizeof own->gpu);
}

static int64_t throttled_ppm(const struct point_run *run, int64_t window_ns)
{
    const struct layout *layout = &run->config.layout;

    if (window_ns <= 0 || (!layout->posts && !layout->receives))
        return UNSET;

    const double each_thread = (cgroup_throttled_ns() - run->throttled_at_start) / (double)run->workers.count;
    return llround(MILLION * fmin(fmax(each_thread / (double)window_ns, 0), 1));
}

static void send_side_result(struct point_run *run)
{
    struct side_result *own = &run->result->sides[run->session->side];
    struct buffer body = {0};
    struct error found = {0};

    workers_stop(&run->workers);
    if (run->error.symptom && !workers_check_errors(&run->workers, &found))
        error_merge(&run->error, &found);
    if (run->options->admission.end_traffic)
        own->other_clients = run->options->admission.end_traffic(run->options->admission.context);
    own->error = run->error;
    own->ended_early = run->result->ended_early;
    if (run->workers.count && workers_have_done(&run->workers, PHASE_BUILD))
        describe_placement(run, own);
    if (run->measuring) {
        workers_total(&run->workers, &own->stats);
        if (run->has_stream_totals) {
            own->stats.completed = run->options->member->stream->sent;
            own->stats.window = run->options->member->stream->window;
        }
        own->stats.throttled_ppm = throttled_ppm(run, own->stats.cpu_window);
        own->counters = point_run_counters(run, &run->at_start);
        qp_counts_encode(&run->qp_counts, &run->workers);
        own->qp_counts = buffer_bytes(&run->qp_counts);
        parts_list_classes(&run->part_histograms, &run->workers);
        own->part_histograms = buffer_bytes(&run->part_histograms);
    }
    side_result_encode(&body, own);
    ctrl_send(run->session->ctrl, MESSAGE_END, &body);
}

static bool port_went_down(const struct point_run *run)
{
    struct device *device = run->session->port.device;

    device_deliver_events(device);
    return atomic_load(&device->port_changes) != run->port_changes_at_start;
}

/* One fault has many symptoms. The order of causes is: a port that is down, a lost peer, an end's error. */
static struct error root_cause(const struct point_run *run, bool finished)
{
    const struct session *s = run->session;
    struct error error = run->error, peer = run->result->sides[other_side(s->side)].error, other;

    if (peer.status == STATUS_INTERRUPTED && s->side == SIDE_CLIENT)
        peer.status = STATUS_FAILED;
    if (peer.status == STATUS_FAILED || (peer.status == STATUS_UNSUPPORTED && error.status == STATUS_OK))
        error_prefix(&peer, "on the %s: ", side_names[other_side(s->side)]);
    error_merge(&error, &peer);
    if (!run->peer_ended && ctrl_state(s->ctrl, &other) != CTRL_OPEN)
        error_merge(&error, &other);
    if (error.status == STATUS_OK && !finished)
        protocol_error(&error, "%s ended the point early", s->peer_name);
    /* Traffic fails a moment before a port says that it is down. */
    if (error.status == STATUS_FAILED && ctrl_state(s->ctrl, NULL) == CTRL_BROKEN)
        sleep_on(NULL, 0, now_ns() + PORT_STATE_LAG);
    if (error.status == STATUS_FAILED && !port_is_active(&s->port, &other))
        return other;
    if (error.status == STATUS_FAILED && port_went_down(run))
        error_prefix(&error,
                     "a port of %s went down during the point, and is up again: ", s->port.name.device);
    session_explain_no_data(s, &error);
    if (run->result->ended_early && error.status == STATUS_INTERRUPTED)
        return (struct error){0};
    return error;
}

static void notify_samples(const struct point_run *run)
{
    const struct cq_group *group = run->workers.threads->groups;

    for (int64_t i = 0; i < group->sample_count; i++)
        NOTIFY(run->options->observer, on_sample, (double)group->samples[i] * run->config.ns_per_tick);
}

static void clean_up(struct point_run *run)
{
    iwarp_cm_close(&run->iwarp_cm);
    multicast_leave(&run->multicast);
    workers_free(&run->workers);
    if (run->config.queues.pd)
        ibv_dealloc_pd(run->config.queues.pd);
    if (run->cgroup_bytes > 0)
        cgroup_release(run->cgroup_bytes);
    if (run->cpu_slots) {
        cpus_release(run->cpu_slots, (size_t)run->config.point.threads);
        avoid_worker_cpus(run, 0);
    }
    for (size_t i = 0; i < COUNT_OF(run->stages); i++)
        buffer_free(&run->stages[i]);
    buffer_free(&run->qp_counts);
    buffer_free(&run->part_histograms);
    buffer_free(&run->peer_end);
    free(run->cpu_slots);
    free(run->intervals.result);
}

static bool prepare(struct point_run *run, const struct point *point)
{
    struct session *s = run->session;

    run->config.point = *point;
    run->config.layout = layout_of(point, &s->port.capabilities, s->side);
    run->config.layout.footprint += huge_page_excess(point);
    if (stream_is_sent_by_another(run->options->member)) {
        run->config.layout.initiates = false;
        run->config.layout.posts = false;
    }
    run->config.queues = (struct qp_config){.port = &s->port,
                                            .ib_path = &s->ib_path,
                                            .point = &run->config.point,
                                            .layout = &run->config.layout,
                                            .async_event = &run->async_event};
    run->intervals.result = calloc(1, sizeof *run->intervals.result);
    if (!run->intervals.result)
        return out_of_memory(&run->error);
    side_result_clear(&run->intervals.result->sides[s->side]);
    if (!reserve_memory(run))
        return false;
    return point_times_setup(point) || reserve_cpus(run);
}

/* Each end always sends its result and waits for the peer's, so the channel is ready for the next point. */
static void run_and_end(struct point_run *run, bool prepared)
{
    bool finished = prepared && run_stages(run);

    /* The others must not wait while this path waits for a server that has failed. */
    if (run->options->member)
        stream_leave(run->options->member);
    /* The server stays to answer for intervals until the client has ended. */
    if (finished && run->session->side == SIDE_SERVER)
        finished = point_run_await_end(run, false);
    send_side_result(run);
    point_run_await_end(run, true);
    if (run->session->side == SIDE_SERVER)
        run->result->ended_early = is_on(run->result->sides[SIDE_CLIENT].ended_early);
    run->result->error = root_cause(run, finished);
    if (finished && run->workers.count)
        notify_samples(run);
    if (run->measuring)
        qps_summarize(run);
    parts_notify(run->options->observer, run->session, run->result);
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        run->result->sides[side].qp_counts = (struct bytes){0};
        run->result->sides[side].part_histograms = (struct bytes){0};
    }
}

void point_result_clear(struct point_result *result, const struct point *point)
{
    result->point = *point;
    result->error = (struct error){0};
    result->was_ready = false;
    result->ended_early = false;
    *result->unconfirmed = '\0';
    result->qps = qp_summary_empty();
    result->rejects = (struct rejects){0};
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        side_result_clear(&result->sides[side]);
        result->qp_infos[side] = (struct qp_info){0};
        result->routes[side] = ROUTE_UNKNOWN;
    }
}

void run_agreed_point(struct session *s, const struct point *point, const struct error *reject_reason,
                      const struct run_options *options, struct point_result *result)
{
    /* Those from before the point must not count as its own. */
    device_deliver_events(s->port.device);

    const int waker = ctrl_waker(s->ctrl);
    struct point_run run = {
        .session = s,
        .options = options,
        .result = result,
        .error = reject_reason ? *reject_reason : (struct error){0},
        .config = {.side = s->side,
                   .memory = {s->gpu, s->file},
                   .peer = s->peer_name,
                   .timeout = s->timeout,
                   .ns_per_tick = clock_ns_per_tick(),
                   .waker = waker},
        .async_event = {.waker = waker},
        .port_changes = atomic_load(&s->port.device->port_changes),
        .port_changes_at_start = atomic_load(&s->port.device->port_changes),
        .intervals = {.next = NEVER},
    };
    struct buffer plan = {0};

    point_result_clear(result, point);
    /* The client takes its cores before the server hears of the point, in case they share a host. */
    const bool prepared = !reject_reason && prepare(&run, point);
    if (prepared && s->side == SIDE_CLIENT) {
        plan_encode(&plan, point);
        ctrl_send(s->ctrl, MESSAGE_PLAN, &plan);
    }
    if (prepared || s->side == SIDE_SERVER)
        run_and_end(&run, prepared);
    else
        result->error = run.error;
    clean_up(&run);
}
