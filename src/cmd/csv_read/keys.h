/* Decides which rows belong to the same point. */
#ifndef CMD_CSV_READ_KEYS_H
#define CMD_CSV_READ_KEYS_H

#include "cmd/csv_read/results.h"

/* Sets key and loose_key, which are equal for the same point in every file. False when memory runs out. */
bool assign_keys(struct results *results);

#endif
