/* Values that perftest runs with, although they are not valid as they stand. */
#ifndef PERFTEST_LENIENT_H
#define PERFTEST_LENIENT_H

#include "perftest/flags.h"

/* How perftest reads a value. */
struct lenient_value {
    char text[32];      /* a valid value; empty if perftest runs as without the option */
    const char *reason; /* for a note; NULL if the value means what it seems to mean */
};

/* For a value that the option's row refuses. False if perftest refuses it too. */
bool lenient_read(const struct flag *flag, const char *text, struct lenient_value *value);

#endif
