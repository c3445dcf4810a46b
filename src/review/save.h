#ifndef REVIEW_SAVE_H
#define REVIEW_SAVE_H

#include "sys/error.h"

/* Refuses a place that would cost the user results: one of the inputs, or any CSV file. */
bool check_destination(const char *path, const char *const *inputs, size_t count, struct error *error);

/* "-" is standard output. A file is replaced whole or not at all. */
bool save_page(const char *path, const char *page, size_t size, struct error *error);

#endif
