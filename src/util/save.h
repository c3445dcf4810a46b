/* Writes a whole file atomically. */
#ifndef UTIL_SAVE_H
#define UTIL_SAVE_H

#include "util/error.h"

/* "-" is standard output. A file is replaced whole or not at all. */
bool save_file(const char *path, const char *text, size_t size, struct error *error);

/* The same with the content and the permissions of another file. */
bool save_copy(const char *from, const char *path, struct error *error);

#endif
