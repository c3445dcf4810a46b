/* The lines that the check command prints, and their counts. */
#ifndef CMD_CHECK_LOG_H
#define CMD_CHECK_LOG_H

#include "util/error.h"

enum check_status { CHECK_PASS, CHECK_WARN, CHECK_FAIL, CHECK_SKIP, CHECK_STATUS_COUNT };

struct check_log {
    int counts[CHECK_STATUS_COUNT];
};

/* Prints one line, and counts it. A warning or a failure must say how to correct it. */
PRINTF_LIKE(4)
void check_print(struct check_log *log, enum check_status status, const char *subject, const char *format,
                 ...);

#endif
