/* Reads a time as rdmabench or a spreadsheet wrote it. */
#ifndef CMD_CSV_READ_DATE_H
#define CMD_CSV_READ_DATE_H

#include "util/text.h"

/* Seconds since 1970, or NAN. Without a zone the time is UTC. day_first decides 01/02/2026. */
double date_read(const char *text, bool day_first);

/* In UTC, by a strftime format. */
struct phrase show_date(double seconds, const char *format);

#endif
