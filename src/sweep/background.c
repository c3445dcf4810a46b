#include "sweep/background.h"

#include "session/notes.h"
#include "util/latch.h"
#include "util/units.h"
#include "util/wait.h"

#include <stdlib.h>

struct stream {
    struct client client;
    struct point point;
    struct point_result measured;
    struct latch running;
    bool has_started;
    atomic_bool wanted;
};

/* It sleeps on events, to leave the cores to the measurement. */
static struct point bulk_beside(const struct point *p)
{
    struct point bulk = point_unset();

    bulk.test = TEST_BW;
    bulk.size = p->background;
    bulk.reverse = p->reverse;
    bulk.mtu = p->mtu;
    bulk.tos = p->tos;
    bulk.sl = p->sl;
    bulk.events = 1;
    bulk.duration = FOREVER;
    bulk.warmup = 0;
    return bulk;
}

static void announce(void *context)
{
    struct stream *stream = context;

    stream->has_started = true;
    latch_arrive(&stream->running);
}

static bool is_wanted(void *context)
{
    return atomic_load(&((struct stream *)context)->wanted);
}

static void *run_stream(void *context)
{
    struct stream *stream = context;

    client_measure(&stream->client, &stream->point,
                   &(struct point_hooks){.context = stream, .ready = announce, .tick = is_wanted},
                   &stream->measured);
    client_close(&stream->client);
    if (!stream->has_started)
        latch_arrive(&stream->running);
    return NULL;
}

/* Returns what the stream carried, in Gbit/s. */
static double measure_beside(struct stream *stream, struct client *client, const struct point *asked,
                             const struct point_hooks *hooks, struct point_result *measured)
{
    pthread_t thread;

    stream->client = (struct client){.to = client->to, .places = {client->places[0], client->places[1]}};
    stream->point = bulk_beside(asked);
    stream->running = (struct latch)LATCH_FOR(1);
    atomic_store(&stream->wanted, true);
    if (!thread_start(&thread, run_stream, stream, &measured->error))
        return 0;
    latch_wait(&stream->running);
    if (stream->has_started)
        client_measure(client, asked, hooks, measured);
    atomic_store(&stream->wanted, false);
    pthread_join(thread, NULL);
    if (stream->measured.error.status != STATUS_OK && measured->error.status == STATUS_OK) {
        measured->error = stream->measured.error;
        error_prefix(&measured->error, "the --background stream: ");
    }
    client->gone |= stream->client.gone;
    const struct flow flow = flow_from(&stream->measured, is_on(asked->reverse) ? SIDE_SERVER : SIDE_CLIENT);
    return flow.window ? 8.0 * (double)flow.messages * (double)asked->background / (double)flow.window : 0;
}

void measure_point(struct client *client, const struct point *asked, const struct point_hooks *hooks,
                   struct point_result *measured, struct result *result)
{
    struct stream *stream = asked->background > 0 ? calloc(1, sizeof *stream) : NULL;
    double beside = 0;

    point_result_clear(measured, asked);
    if (asked->background <= 0)
        client_measure(client, asked, hooks, measured);
    else if (stream || out_of_memory(&measured->error))
        beside = measure_beside(stream, client, asked, hooks, measured);
    free(stream);
    result_make(result, client->has_met ? &client->session : NULL, measured, KIND_POINT);
    if (!row_has_traffic(&result->row))
        return;
    notes_add_unused(&result->row, asked);
    if (asked->background > 0)
        row_add_note(&result->row, "the background stream carried %s Gbit/s", show_figure(beside).text);
}
