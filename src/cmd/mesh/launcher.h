/* Every call of PMIx. Any of them may block for ever, so use them through cmd/mesh/job.h. */
#ifndef CMD_MESH_LAUNCHER_H
#define CMD_MESH_LAUNCHER_H

#include "util/buffer.h"
#include "util/error.h"

/* The arguments and results of one call. */
struct launcher_call {
    const char *key;
    struct buffer value;
    uint32_t rank, ranks, local_rank;
    bool collect;
    int code;
    struct error error;
};

typedef bool launcher_function(struct launcher_call *call);

bool launcher_is_built(struct error *error);

launcher_function launcher_join;  /* gives rank, ranks and local_rank */
launcher_function launcher_put;   /* takes key and value */
launcher_function launcher_fence; /* takes collect */
launcher_function launcher_get;   /* takes rank and key, and gives value */
launcher_function launcher_abort; /* takes code */
launcher_function launcher_leave;

#endif
