#ifndef CMD_MESH_LAUNCHER_H
#define CMD_MESH_LAUNCHER_H

#include "util/buffer.h"
#include "util/error.h"

/* All that touches PMIx. Any of these calls may block for ever: see cmd/mesh/job.h. */
struct launcher_call {
    const char *key;
    struct buffer value;
    uint32_t rank, ranks, local_rank;
    bool shares;
    int code;
    struct error error;
};

typedef bool launcher_function(struct launcher_call *call);

bool launcher_is_built(struct error *error);

launcher_function launcher_join;  /* gives rank, ranks and local_rank */
launcher_function launcher_put;   /* takes key and value */
launcher_function launcher_fence; /* takes shares */
launcher_function launcher_get;   /* takes rank and key, and gives value */
launcher_function launcher_abort; /* takes code */
launcher_function launcher_leave;

#endif
