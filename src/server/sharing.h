/* Who uses each of the server's ports: counts the other clients of a point, and gives --exclusive its turn.
 */
#ifndef SERVER_SHARING_H
#define SERVER_SHARING_H

#include "verbs/addresses.h"

#include <pthread.h>

/* One session. Those of one client process, such as a test and its background stream, are one client. */
struct port_user {
    struct port_name port;
    int64_t process;
    bool is_exclusive;

    /* Under the lock. */
    struct port_user *next;
    bool is_admitted, is_running;
    int64_t most_others; /* during its latest point */
};

struct sharing {
    pthread_mutex_t lock;
    struct port_user *users; /* in the order in which they came */
};

void sharing_join(struct sharing *sharing, struct port_user *user);

/* Does nothing if it never joined. */
void sharing_leave(struct sharing *sharing, const struct port_user *user);

/* Admits the user if its turn has come. */
bool sharing_admit(struct sharing *sharing, struct port_user *user);

void sharing_begin_point(struct sharing *sharing, struct port_user *user);

/* Returns the most other clients that ran a point on its port at one time. */
int64_t sharing_end_point(struct sharing *sharing, struct port_user *user);

#endif
