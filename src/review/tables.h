#ifndef REVIEW_TABLES_H
#define REVIEW_TABLES_H

#include "review/section.h"

#include <stdio.h>

/* The parts of the page that are text. */
void put_highlights(const struct section *section, FILE *out);
void put_troubles(const struct section *section, FILE *out);
void put_points(const struct section *section, FILE *out);

#endif
