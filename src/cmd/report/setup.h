/* The settings, notes and hosts that a report lists. */
#ifndef CMD_REPORT_SETUP_H
#define CMD_REPORT_SETUP_H

#include "cmd/report/section.h"

#include <stdio.h>

/* What the figures were measured with, and on. */
void put_settings(const struct report_section *section, FILE *out);
void put_notes(const struct report_section *section, FILE *out);
void put_setup(const struct results *results, FILE *out);

/* The file's name, with its folder if another file has the same. */
struct name file_name(const struct results *results, const struct input_file *file);

/* Sets each row's source. False when memory runs out. */
bool name_sources(struct results *results);

#endif
