/* The notes of a row: what limited the figures, and how they must be read. */
#ifndef SESSION_NOTES_H
#define SESSION_NOTES_H

#include "ctrl/messages.h"
#include "results/row.h"

/* What limited or qualifies a row that has figures. Each note rests on something measured. */
void notes_add(struct row *row, const struct capabilities ends[2], const struct side_result sides[2]);

/* Names the options that were given but mean nothing for the row's operation, or were rounded. */
void notes_add_unused(struct row *row, const struct point *asked);

struct rejects;

/* For connect and register, in place of notes_add. It also sets the column. */
void notes_add_rejects(struct row *row, const struct rejects *rejects);

#endif
