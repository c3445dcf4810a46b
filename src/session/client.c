#include "session/client.h"

#include "config/negotiate.h"
#include "mem/gpu.h"
#include "session/find_path.h"
#include "session/register_test.h"
#include "util/wait.h"

#include <stdlib.h>

/* The driver can take longer to start than a server waits for the handshake. The session reports errors. */
static void start_gpu_driver(void)
{
    struct gpu_facts unused[MAX_GPUS];
    struct error ignored;

    gpus_list(unused, &ignored);
}

bool client_connect(struct client *c, struct error *error)
{
    struct connection connection;

    /* A server that has answered once is not still starting. */
    c->to.retry_for = c->has_connected ? min64(c->to.timeout, SECOND) : c->to.timeout;
    c->gone = true;
    if (*c->places[SIDE_CLIENT].gpu)
        start_gpu_driver();
    const bool is_connected = c->finds_path ? find_path_and_connect(c, &connection, error)
                                            : ctrl_connect(&c->to, HELLO_CONTROL, &connection, error);
    if (!is_connected)
        return false;
    c->finds_path = false;
    c->connected = session_begin_client(&c->session, &connection, c->to.timeout, c->places, c->test_args,
                                        c->wants_rails, error);
    if (!c->connected)
        session_close(&c->session, error->text);
    c->has_connected = c->connected;
    c->gone = !c->connected;
    return c->connected;
}

void client_close(struct client *c)
{
    if (c->connected)
        session_close(&c->session, NULL);
    c->connected = false;
}

static bool ensure_connected(struct client *c, struct error *error)
{
    if (c->connected && ctrl_state(c->session.ctrl, NULL) == CTRL_OPEN)
        return true;
    client_close(c);
    return client_connect(c, error);
}

/* Keeps the path loaded for others that are still measuring. It is the same point again, with no warm-up. */
static void cool_down(struct client *c, struct point point, struct error *error)
{
    struct point_result *unused = malloc(sizeof *unused);

    point.duration = point.cool_down;
    point.warmup = 0;
    point.iters = UNSET;
    point.keep_samples = UNSET;
    if (!unused) {
        out_of_memory(error);
        return;
    }
    run_agreed_point(&c->session, &point, NULL, &(struct run_options){0}, unused);
    *error = unused->error;
    free(unused);
}

static void agree_and_run(struct client *c, const struct point *asked, struct run_options options,
                          struct point_result *result)
{
    struct point point = *asked;

    options.asked = options.accepts_read_back ? NULL : asked;
    if (!ensure_connected(c, &result->error))
        return;
    if (!notify_plan(options.observer, &c->session, &point, &result->error))
        return;
    point_suit_link(&result->point, c->session.ends); /* for the row of a point that is refused */
    if (!point_agree(&point, c->session.ends, &result->error))
        return;
    if (point.test == TEST_REGISTER) {
        register_test_run(&c->session, &point, options.observer, result);
        return;
    }
    run_agreed_point(&c->session, &point, NULL, &options, result);
    if (point.cool_down > 0 && result->error.status == STATUS_OK)
        cool_down(c, point, &result->error);
    c->gone = ctrl_state(c->session.ctrl, NULL) == CTRL_SILENT;
}

void client_measure(struct client *c, const struct point *asked, const struct run_options *options,
                    struct point_result *result)
{
    point_result_clear(result, asked);
    agree_and_run(c, asked, *options, result);
    /* A launcher's signal reaches both ends, and the other may be the quicker. */
    if (stop_requested() && result->error.status == STATUS_FAILED)
        interrupted(&result->error);
}
