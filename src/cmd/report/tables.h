/* The tiles and tables of a section. */
#ifndef CMD_REPORT_TABLES_H
#define CMD_REPORT_TABLES_H

#include "cmd/report/section.h"

#include <stdio.h>

/* The parts of the page that are text. */
void put_highlights(const struct report_section *section, FILE *out);
void put_failures(const struct report_section *section, FILE *out);
void put_points(const struct report_section *section, FILE *out);

#endif
