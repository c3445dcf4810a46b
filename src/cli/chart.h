/* Bar charts in plain ASCII. */
#ifndef CLI_CHART_H
#define CLI_CHART_H

#include "stats/histogram.h"

#include <stdio.h>

/* One line of a bar chart, in plain ASCII. The share is 0 to 1; anything above 0 shows. */
void chart_bar(FILE *out, const char *label, double share, const char *remark);

void chart_histogram(FILE *out, const struct histogram *histogram);

#endif
