/* The client's session: finds the RDMA ports by which a server is reached, connects, and connects again after
 * the control channel has broken. */
#ifndef SESSION_CLIENT_H
#define SESSION_CLIENT_H

#include "ctrl/connect.h"
#include "session/routes.h"

struct client {
    struct destination to;
    struct placement places[2];
    const char *test_args; /* or NULL */
    bool wants_rails;
    bool finds_ports; /* at the first connection: asks for the server's port list, and picks the best pair */
    bool offers_ssh;  /* where no server listens */
    struct {
        char host[NAME_SIZE], source[NAME_SIZE], devices[2][NAME_SIZE];
    } found; /* what `to` and `places` then point into */

    struct session session;
    struct route_memory routes;
    bool connected;
    bool controls_over_list_port; /* since rdma_cm did not get through */
    bool has_connected;           /* at some time, so the session describes both ends */
    bool gone;                    /* the server cannot be reached, so a sweep stops */
};

bool client_connect(struct client *client, struct error *error);
void client_close(struct client *client);

/* Agrees the point with the server and runs it. */
void client_measure(struct client *client, const struct point *asked, const struct run_options *options,
                    struct point_result *result);

#endif
