/* What the listening thread (server.c) and the client threads (client_conn.c) share. */
#ifndef SERVER_STATE_H
#define SERVER_STATE_H

#include "ctrl/listen.h"
#include "server/echo.h"
#include "server/log.h"
#include "server/server.h"
#include "server/sharing.h"
#include "session/result.h"

/*
 * One connection, served by a thread of its own. The listening thread creates it, and frees it once finished
 * is set. The members from session on belong to the connection's thread.
 */
struct client_conn {
    struct server *server;
    struct conn_request request;
    bool is_on_list_port;
    pthread_t thread;
    atomic_bool finished;
    struct client_conn *next;

    struct session session;
    struct port_user user;
    struct point_result measured;
    struct result result;
    int64_t start_time, points, failures;
    int64_t work_due_at; /* after this time, a refused plan ends the connection */
    bool may_trace;      /* the last point's flow has not been traced yet */
    bool has_slot;       /* it counts towards --max-clients */
    bool failure_logged; /* the last point failed, and its log line explains why the connection ends */
};

/* clients <= options.max_clients, and reserved_bytes <= options.max_memory. */
struct server {
    struct server_options options;
    struct listener listener;
    struct log log;
    int waker;
    atomic_bool stopping;
    atomic_bool has_served, has_result, has_failed; /* for --once: a client came, a point ran, one failed */

    /* Used only by the listening thread. */
    struct client_conn *conns;
    int64_t conn_count;
    int devices_seen;
    struct listener lister; /* see ctrl/port_list.h */

    struct sharing sharing;
    struct echo echo;

    pthread_mutex_t list_lock; /* protects the two members below */
    struct buffer port_list;   /* the latest answer */
    int64_t port_list_expires;

    pthread_mutex_t lock; /* protects the two members below */
    int64_t clients;
    double reserved_bytes;
};

/* The thread of one struct client_conn. */
void *client_conn_main(void *argument);

/* Adds the encoded list of the server's RDMA addresses. */
void server_list_ports(struct server *server, struct buffer *out);

#endif
