#ifndef SYS_SAVE_H
#define SYS_SAVE_H

#include "sys/error.h"

/* "-" is standard output. A file is replaced whole or not at all. */
bool save_file(const char *path, const char *text, size_t size, struct error *error);

#endif
