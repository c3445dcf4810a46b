/* Parses and shows sizes, counts, times and rates. */
#ifndef UTIL_UNITS_H
#define UTIL_UNITS_H

#include "util/text.h"

/* Rates are held in thousandths of a message a second. */
#define RATE_UNIT INT64_C(1000)

/* Each takes the whole text or fails. Results are never negative. */
bool parse_size(const char *text, int64_t *bytes);       /* 4096, 4k, 4KiB: binary */
bool parse_count(const char *text, int64_t *count);      /* 128, 0x80, 10k, 1e6: decimal */
bool parse_duration(const char *text, int64_t *ns);      /* 10us, 1.5ms, 2 (seconds) */
bool parse_rate(const char *text, int64_t *thousandths); /* 0.5, 200k, 1M/s: decimal */
bool parse_decimal(const char *text, double *value);

/* Exact, and accepted by the parsers above. */
struct phrase show_size(int64_t bytes);
struct phrase show_duration(int64_t ns);

/* Rounded for reading. */
struct phrase show_bytes(double bytes);
struct phrase show_time(double ns);
struct phrase show_wait(double ns); /* in whole seconds or minutes */
struct phrase show_amount(double amount);
struct phrase show_figure(double value);

#endif
