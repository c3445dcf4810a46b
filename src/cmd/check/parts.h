/* The parts of the check command. Each prints one line for each thing that it checks. */
#ifndef CMD_CHECK_PARTS_H
#define CMD_CHECK_PARTS_H

#include "cmd/check/log.h"
#include "cmd/devices/survey.h"
#include "run/rails.h"

void check_host(struct check_log *log);
void check_ports(struct check_log *log, const struct survey *survey);
void check_gpus(struct check_log *log, const struct survey *survey, const char *wanted);
void check_path(struct check_log *log, struct rail *rail);

#endif
