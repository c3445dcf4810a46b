/* Finds the settings that a set of points sweeps. */
#ifndef CMD_CSV_READ_SWEPT_H
#define CMD_CSV_READ_SWEPT_H

#include "cmd/csv_read/repeat_set.h"

/* The settings that are not the same in all of the sets. */
struct axes varying_axes(const struct results *results, const repeat_set_list *sets);

/* Removes the axes that only follow the others or the source, except those to keep. False without memory. */
bool keep_swept(const struct results *results, const repeat_set_list *sets, const struct axes *keep,
                struct axes *axes);

/* How many values the axis takes, counted up to a limit. */
size_t count_values(const struct results *results, const repeat_set_list *sets, const struct column *axis);

#endif
