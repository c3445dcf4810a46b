#ifndef INSPECT_CHECK_PARTS_H
#define INSPECT_CHECK_PARTS_H

#include "inspect/survey.h"
#include "inspect/verdict.h"
#include "study/rails.h"

void check_host(struct verdicts *verdicts);
void check_ports(struct verdicts *verdicts, const struct survey *survey);
void check_gpus(struct verdicts *verdicts, const struct survey *survey, const char *wanted);
void check_path(struct verdicts *verdicts, struct rail *rail);

#endif
