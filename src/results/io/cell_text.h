/* Reads a number or a time as rdmabench or a spreadsheet wrote it. */
#ifndef RESULTS_IO_CELL_TEXT_H
#define RESULTS_IO_CELL_TEXT_H

#include "util/base.h"
#include "util/text.h"

/* A number as a spreadsheet may spell it: 1234.5, 1234,5, 1,234.5, 1.234,5, 1 234,5, 1,23E+06. */
struct cell_number {
    double value;  /* NAN for a cell that says there is none */
    char mark;     /* the decimal mark that the spelling proves, or 0 */
    char doubtful; /* the separator in 1,234 or 1.234, which value takes for a decimal mark; or 0 */
    bool rounded;  /* an exponent stands in for its last digits */
};

/* False unless the whole text is a number that is not negative. */
bool number_read(const char *text, struct cell_number *number);

static inline char other_mark(char mark)
{
    return mark == '.' ? ',' : '.';
}

/* Seconds since 1970, or NAN. Without a zone the time is UTC. day_first decides 01/02/2026. */
double date_read(const char *text, bool day_first);

#endif
