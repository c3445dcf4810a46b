#include "run/background.h"

#include "run/path_group.h"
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

double measure_with_background(struct client *client, const struct point *asked,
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
