/* The words of perftest's failures that scripts match on. */
#ifndef PERFTEST_PHRASES_H
#define PERFTEST_PHRASES_H

#include "util/error.h"

/* Puts them before the cause, if there are any for it. */
static inline void add_perftest_phrase(struct error *error, bool found_no_server)
{
    if (error->status != STATUS_FAILED)
        return;
    if (error->code == ERROR_NO_DEVICE)
        error_prefix(error, "Unable to find the Infiniband/RoCE device: ");
    else if (found_no_server && error->code == ERROR_NOT_YET)
        error_prefix(error, "Unable to init the socket connection: ");
    else if (error->code == ERROR_NO_DATA)
        error_prefix(error, "Completion with error at client: ");
}

#endif
