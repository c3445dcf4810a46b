#ifndef CMD_CHECK_PARTS_H
#define CMD_CHECK_PARTS_H

#include "cmd/check/verdict.h"
#include "cmd/devices/survey.h"
#include "sweep/rails.h"

void check_host(struct verdicts *verdicts);
void check_ports(struct verdicts *verdicts, const struct survey *survey);
void check_gpus(struct verdicts *verdicts, const struct survey *survey, const char *wanted);
void check_path(struct verdicts *verdicts, struct rail *rail);

#endif
