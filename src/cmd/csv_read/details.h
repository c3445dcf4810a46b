/* Keeps the columns that are neither a setting nor a figure, such as firmware, and restores whole rows. */
#ifndef CMD_CSV_READ_DETAILS_H
#define CMD_CSV_READ_DETAILS_H

#include "cmd/csv_read/results.h"

#define DETAIL(member) offsetof(struct row, member)

void details_list_columns(struct results *results);

/* cells holds the previous row's details, or zeros, and gets this row's. False when memory runs out. */
bool details_add(struct results *results, const struct row *row, uint32_t cells[MAX_DETAILS], uint32_t *id);

/* The id in texts of a text column, which DETAIL() names. */
uint32_t detail_of(const struct results *results, const struct csv_row *saved, size_t offset);

/* The row as it was read, with its figures to seven digits. */
void csv_row_restore(const struct results *results, const struct csv_row *saved, struct row *row);

#endif
