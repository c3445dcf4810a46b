/* Ranks the places in which the same point was measured, such as the hosts of a fleet. */
#ifndef CMD_REPORT_RANKING_H
#define CMD_REPORT_RANKING_H

#include "cmd/report/section.h"

/* Sets section->ranked and section->is_fleet. False without memory. */
bool rank_sets(struct report_section *section);

#endif
