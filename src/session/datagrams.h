/*
 * Datagrams between the two ports, outside any point. Each carries a random number that its receiver reports
 * over the control connection. That shows a server that a LID or GID is its client's, and shows a client what
 * the fabric does to the IP header.
 */
#ifndef SESSION_DATAGRAMS_H
#define SESSION_DATAGRAMS_H

#include "session/handshake.h"

/* The header with which one end's datagrams reached the other. Each is UNSET where it is not known. */
struct arrived_header {
    int64_t dscp, ecn; /* if the flows differ, those of one that was changed */
    int64_t routers;
};

/* Probes are sent as ECN-capable, with these two bits. */
enum { ECN_SENT = 2 };

/* Must the client's address be proved before the server sends this point's traffic to it? */
bool probe_is_due(const struct session *session, const struct point *point);

/* On the client, with the point's ToS, SL, P_Key and hop limit. */
bool probe_prove_address(struct session *session, const struct point *point, struct error *error);

/* The same, in both directions and over many flows. The headers are by the side that sent. */
bool probe_headers(struct session *session, const struct point *point, struct arrived_header headers[2],
                   struct error *error);

/* On the server, for a MESSAGE_PROBE. After a failure the connection must end. */
bool probe_serve(struct session *session, struct bytes request, struct error *error);

#endif
