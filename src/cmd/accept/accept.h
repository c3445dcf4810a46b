/* The accept command: says which ports, hosts and links of a cluster to repair. */
#ifndef CMD_ACCEPT_ACCEPT_H
#define CMD_ACCEPT_ACCEPT_H

#include "cmd/check/inspect.h"
#include "cmd/mesh/mesh.h"

struct accept_request {
    struct mesh_request mesh; /* its test is bw, with what the user has set */
    struct check_options check;
    const char *html; /* or NULL */
};

/* Every process of the job calls it. The coordinator prints, and its exit status is the job's. */
enum exit_code accept_run(const struct accept_request *given);

#endif
