/* Prints and counts the findings. */
#include "cmd/check/findings.h"

#include "util/text.h"

#include <stdarg.h>
#include <stdio.h>

void check_print(struct check_log *log, enum check_status status, const char *subject, const char *format,
                 ...)
{
    static const char *const words[] = {"pass", "warn", "fail", "n/a"};
    char text[2 * ERROR_SIZE];
    va_list arguments;

    va_start(arguments, format);
    text_format_clean(text, sizeof text, format, arguments);
    va_end(arguments);
    printf("%-4s  %-12s %s\n", words[status], subject, text);
    fflush(stdout);
    log->counts[status]++;
}
