#ifndef CMD_CHECK_VERDICT_H
#define CMD_CHECK_VERDICT_H

#include "util/error.h"

enum verdict { VERDICT_PASS, VERDICT_WARN, VERDICT_FAIL, VERDICT_SKIP, VERDICT_COUNT };

struct verdicts {
    int counts[VERDICT_COUNT];
};

/* Prints one line, and counts it. What is not a pass carries its remedy. */
PRINTF_LIKE(4)
void verdict(struct verdicts *verdicts, enum verdict verdict, const char *subject, const char *format, ...);

#endif
