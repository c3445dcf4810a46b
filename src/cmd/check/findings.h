/* The findings of the check command, and the parts that make them. */
#ifndef CMD_CHECK_FINDINGS_H
#define CMD_CHECK_FINDINGS_H

#include "cmd/devices/survey.h"
#include "run/rails.h"

enum check_status { CHECK_PASS, CHECK_WARN, CHECK_FAIL, CHECK_SKIP, CHECK_STATUS_COUNT };

struct check_log {
    int counts[CHECK_STATUS_COUNT];
};

/* Prints one line, and counts it. A warning or a failure must say how to correct it. */
PRINTF_LIKE(4)
void check_print(struct check_log *log, enum check_status status, const char *subject, const char *format,
                 ...);

void check_host(struct check_log *log);
void check_ports(struct check_log *log, const struct survey *survey);
void check_gpus(struct check_log *log, const struct survey *survey, const char *wanted);
void check_path(struct check_log *log, struct rail *rail);

#endif
