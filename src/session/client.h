#ifndef SESSION_CLIENT_H
#define SESSION_CLIENT_H

#include "ctrl/connect.h"
#include "session/point_run.h"

/* A session that is made again whenever its link has broken. */
struct client {
    struct destination to;
    struct placement places[2];
    const char *test_args; /* or NULL */
    bool wants_rails;

    struct session session;
    bool connected;
    bool has_met; /* the session describes both ends */
    bool gone;    /* there is no use in trying again */
};

bool client_connect(struct client *client, struct error *error);
void client_close(struct client *client);

/* Agrees the point with the server and runs it. */
void client_measure(struct client *client, const struct point *asked, const struct run_options *options,
                    struct point_result *result);

#endif
