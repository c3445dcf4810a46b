/* Reads the one-line files of /sys and /proc. */
#ifndef UTIL_SYSFS_H
#define UTIL_SYSFS_H

#include "util/base.h"

/* The first line of a small file, trimmed. The text is empty if there is none. */
PRINTF_LIKE(3) bool sysfs_text(char *text, size_t size, const char *name_format, ...);

/* The number that a file starts with, or UNSET. */
PRINTF_LIKE(1) int64_t sysfs_number(const char *name_format, ...);

#endif
