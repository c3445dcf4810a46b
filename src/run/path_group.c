/* Runs each path in a thread of its own, with its background stream, and makes its rows. */
#include "run/path_group.h"

#include "session/parts.h"
#include "session/result.h"
#include "util/units.h"
#include "util/wait.h"

#include <stdlib.h>

/* It sleeps on events, to leave the cores to the measurement. */
static struct point stream_beside(const struct point *p)
{
    struct point stream = point_unset();

    stream.test = TEST_BW;
    stream.size = p->background;
    stream.reverse = p->reverse;
    stream.mtu = p->mtu;
    stream.tos = or_default(p->background_tos, p->tos);
    stream.sl = p->background_tos == UNSET ? p->sl : UNSET;
    stream.pkey_index = p->pkey_index;
    stream.hop_limit = p->hop_limit;
    stream.events = 1;
    stream.duration = FOREVER;
    stream.warmup = 0;
    return stream;
}

static double gbit_carried(const struct point_result *stream)
{
    const struct flow flow = flow_from(stream, is_on(stream->point.reverse) ? SIDE_SERVER : SIDE_CLIENT);

    return flow.window ? 8.0 * (double)flow.messages * (double)stream->point.size / (double)flow.window : 0;
}

/* As client_measure, while the stream runs. Returns what the stream carried, in Gbit/s. */
static double measure_with_background(struct client *client, const struct point *asked,
                                      const struct run_options *options, struct point_result *measured)
{
    const struct point point = stream_beside(asked);
    struct path *stream = calloc(1, sizeof *stream);
    struct path_group group = {.paths = &stream, .count = 1, .point = &point};

    point_result_clear(measured, asked);
    if (!stream) {
        out_of_memory(&measured->error);
        return 0;
    }
    stream->client = (struct client){.to = client->to, .places = {client->places[0], client->places[1]}};
    paths_prepare(&group);

    const bool is_running = stream->measured.was_ready;

    paths_start(&group, NEVER);
    if (is_running)
        client_measure(client, asked, options, measured);
    paths_stop(&group);
    paths_finish(&group);
    client_close(&stream->client);

    if (stream->measured.error.status != STATUS_OK && measured->error.status == STATUS_OK) {
        measured->error = stream->measured.error;
        error_prefix(&measured->error, "the --background stream: ");
    }
    client->gone |= stream->client.gone;

    const double gbit = gbit_carried(&stream->measured);

    free(stream);
    return gbit;
}

/* A path that never got ready must not keep the others waiting. */
static void finish_path(struct path *path, const struct session *session)
{
    if (path->member.stream)
        stream_leave(&path->member);
    if (!path->measured.was_ready)
        latch_arrive(&path->group->sync.ready);
    result_make(&path->result, session, &path->measured, KIND_POINT);
}

static void *run_path(void *argument)
{
    struct path *path = argument;
    const struct path_group *group = path->group;
    const struct point *point = group->point;
    struct row *row = &path->result.row;
    struct run_options options = group->options;
    double background_gbit = 0;

    options.member = path->member.stream ? &path->member : NULL;
    if (point->background > 0)
        background_gbit = measure_with_background(&path->client, point, &options, &path->measured);
    else
        client_measure(&path->client, point, &options, &path->measured);
    finish_path(path, path->client.has_connected ? &path->client.session : NULL);
    /* The server may not have seen this point, and its --once must not report a success. */
    if (row->status == STATUS_FAILED && path->client.connected)
        ctrl_set_failure(path->client.session.ctrl, row->error);
    if (path->client.gone)
        path->fault = path->measured.error;
    if (!row_has_traffic(row))
        return NULL;
    notes_add_unused(row, point);
    if (point->background > 0)
        row_add_note(row, "the background stream carried %s Gbit/s", show_figure(background_gbit).text);
    return NULL;
}

static void hand_over(struct path_group *group, const struct session *session)
{
    for (size_t i = 0; i < group->count && row_has_traffic(&group->early.row); i++)
        if (&group->paths[i]->client.session == session)
            group->on_row(group->context, group->paths[i], &group->early);
}

static void on_interval(void *context, const struct session *session, const struct point_result *interval)
{
    result_make(&((struct path_group *)context)->early, session, interval, KIND_INTERVAL);
    hand_over(context, session);
}

static void on_qp(void *context, const struct session *session, const struct point_result *point,
                  const struct qp_figures *qp)
{
    result_of_qp(&((struct path_group *)context)->early, session, point, qp);
    hand_over(context, session);
}

static void on_part(void *context, const struct session *session, const struct point_result *point,
                    size_t index, const struct histogram *histogram)
{
    result_of_part(&((struct path_group *)context)->early, session, point, index, histogram);
    hand_over(context, session);
}

static void share_stream(struct path_group *group)
{
    shared_stream_init(&group->stream);
    for (size_t i = 0; i < group->count; i++) {
        struct path *path = group->paths[i];

        path->member = (struct stream_member){0};
        if (group->shares_stream && path->fault.status == STATUS_OK)
            shared_stream_add(&group->stream, &path->member);
    }
}

void paths_prepare(struct path_group *group)
{
    group->observer = (struct observer){.context = group,
                                        .next = group->options.observer,
                                        .on_interval = on_interval,
                                        .on_qp = on_qp,
                                        .on_part = on_part};
    if (group->on_row)
        group->options.observer = &group->observer;
    group->sync.ready = (struct latch)LATCH_FOR(group->count);
    group->sync.start = (struct latch)LATCH_FOR(1);
    atomic_store(&group->sync.stop_at, NEVER);
    group->transfers = (struct transfer_sync)TRANSFER_SYNC_INITIALIZER;
    group->sync.transfers = group->shares_transfers ? &group->transfers : NULL;
    group->options.sync = &group->sync;
    share_stream(group);
    for (size_t i = 0; i < group->count; i++) {
        struct path *path = group->paths[i];

        path->group = group;
        path->has_thread = false;
        if (path->fault.status == STATUS_OK)
            path->has_thread = thread_start(&path->thread, run_path, path, &path->fault);
        if (path->has_thread)
            continue;
        point_result_clear(&path->measured, group->point);
        path->measured.error = path->fault;
        finish_path(path, NULL);
    }
    latch_wait(&group->sync.ready);
}

void paths_start(struct path_group *group, int64_t stop_at)
{
    atomic_store(&group->sync.stop_at, stop_at);
    latch_arrive(&group->sync.start);
}

void paths_stop(struct path_group *group)
{
    atomic_store(&group->sync.stop_at, 0);
}

void paths_finish(struct path_group *group)
{
    for (size_t i = 0; i < group->count; i++)
        if (group->paths[i]->has_thread)
            pthread_join(group->paths[i]->thread, NULL);
}
