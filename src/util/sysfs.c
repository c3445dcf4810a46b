/* Reads text and numbers from the one-line files of /sys and /proc. */
#include "util/sysfs.h"

#include "util/text.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((format(printf, 3, 0))) static bool read_line(char *text, size_t size, const char *name_format,
                                                            va_list arguments)
{
    char name[PATH_MAX];

    vsnprintf(name, sizeof name, name_format, arguments);
    *text = '\0';
    FILE *file = fopen(name, "re");
    if (!file)
        return false;
    const bool found = fgets(text, (int)size, file) != NULL;
    fclose(file);
    text_copy(text, size, found ? text_trim(text) : "");
    return found;
}

bool sysfs_text(char *text, size_t size, const char *name_format, ...)
{
    va_list arguments;

    va_start(arguments, name_format);
    const bool found = read_line(text, size, name_format, arguments);
    va_end(arguments);
    return found;
}

int64_t sysfs_number(const char *name_format, ...)
{
    char text[64], *end;
    va_list arguments;

    va_start(arguments, name_format);
    read_line(text, sizeof text, name_format, arguments);
    va_end(arguments);
    const int64_t number = strtoll(text, &end, 10);
    return end == text || number < 0 ? UNSET : number;
}
