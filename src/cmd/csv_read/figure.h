/* Formats figures for the comparison and the report. */
#ifndef CMD_CSV_READ_FIGURE_H
#define CMD_CSV_READ_FIGURE_H

#include "cmd/csv_read/results.h"

/* To three digits, with its unit. NAN is a dash. */
struct phrase show_value(enum unit unit, double value);

/* As short as can be, for the ticks of an axis whose title has the unit. */
struct phrase show_tick(enum unit unit, double value);

/* Bandwidth where the test is about it and there is a payload, else messages. */
enum figure rate_figure(const struct point *point);

/* Such as "+2.5%". A dash for NAN, and for a change from 0. */
struct phrase show_change(double percent);

/* Lost messages and the port counters. */
bool is_error_counter(enum figure figure);

#endif
