/* Finds the links that the bad flow labels of `paths` share and the good ones avoid. */
#ifndef RESULTS_CONCLUDE_BAD_LINKS_H
#define RESULTS_CONCLUDE_BAD_LINKS_H

#include "util/traceroute.h"

#include <stdio.h>

/* A cleared label had retransmissions and then clean runs, and so is no witness for its links. */
enum label_health { LABEL_GOOD, LABEL_DEAD, LABEL_SLOW, LABEL_LOSSY, LABEL_CLEARED, LABEL_UNCLEAR };

struct traced_label {
    enum label_health health;
    const struct route *routes; /* forward and reverse */
    bool is_explained;          /* by a link that has been named; it starts false */
    bool is_cut[2];             /* its probes end at a dead link in that direction; likewise */
};

/* The name of a router's address, or an empty one. */
typedef struct phrase router_namer(const char *address);

/* Writes a line for each link, or why none can be named, and then how many paths the labels took. */
void tell_bad_links(FILE *text, struct traced_label *labels, size_t count, router_namer *name_of);

#endif
