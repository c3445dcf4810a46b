/* The words of perftest's failures that scripts match on. */
#ifndef PERFTEST_PHRASES_H
#define PERFTEST_PHRASES_H

#include "util/error.h"

/* NULL if it has none for this failure. */
static inline const char *perftest_phrase(const struct error *failure)
{
    switch (failure->code) {
    case ERROR_NO_DEVICE:
        return "Unable to find the Infiniband/RoCE device";
    case ERROR_NOT_YET:
        return "Unable to init the socket connection: Couldn't connect to the server";
    case ERROR_NO_DATA:
        return "Completion with error at client";
    default:
        return NULL;
    }
}

#endif
