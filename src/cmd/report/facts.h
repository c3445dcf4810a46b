#ifndef CMD_REPORT_FACTS_H
#define CMD_REPORT_FACTS_H

#include "cmd/report/section.h"

#include <stdio.h>

/* What the figures were measured with, and on. */
void put_settings(const struct section *section, FILE *out);
void put_notes(const struct section *section, FILE *out);
void put_setup(const struct results *results, FILE *out);

/* The file's name, with its folder if another file has the same. */
struct name file_name(const struct results *results, const struct file *file);

/* Sets each sample's source. False when memory runs out. */
bool name_sources(struct results *results);

#endif
