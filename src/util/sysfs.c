#include "util/sysfs.h"

#include "util/text.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((format(printf, 3, 0))) static bool read_line(char *text, size_t size, const char *path_format,
                                                            va_list arguments)
{
    char path[PATH_MAX];

    vsnprintf(path, sizeof path, path_format, arguments);
    *text = '\0';
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    const bool found = fgets(text, (int)size, file) != NULL;
    fclose(file);
    text_copy(text, size, found ? text_trim(text) : "");
    return found;
}

bool sysfs_text(char *text, size_t size, const char *path_format, ...)
{
    va_list arguments;

    va_start(arguments, path_format);
    const bool found = read_line(text, size, path_format, arguments);
    va_end(arguments);
    return found;
}

int64_t sysfs_number(const char *path_format, ...)
{
    char text[64], *end;
    va_list arguments;

    va_start(arguments, path_format);
    read_line(text, sizeof text, path_format, arguments);
    va_end(arguments);
    const int64_t number = strtoll(text, &end, 10);
    return end == text || number < 0 ? UNSET : number;
}
