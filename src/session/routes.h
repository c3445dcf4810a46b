/* For `paths`: after each point, both ends trace its flow's route to the other, and the client keeps both. */
#ifndef SESSION_ROUTES_H
#define SESSION_ROUTES_H

#include "session/datagrams.h"
#include "session/point_run.h"

/* What a client remembers from one flow label to the next. It starts zeroed. */
struct route_memory {
    bool has_headers;
    int64_t tos; /* of those */
    struct arrived_header headers[2];
    int64_t highest_label; /* a label up to this one is a suspect that is being tested again */
    int64_t silent_traces; /* in a row, in which no router answered */
};

/* Sets result->routes, as far as they can be learnt. A failure here leaves the point's own result as it is.
 */
void routes_learn(struct session *session, struct route_memory *memory, struct point_result *result);

/* On the server, for a MESSAGE_TRACE that follows that point. */
bool routes_serve(struct session *session, const struct point_result *point, struct bytes request,
                  struct error *error);

#endif
