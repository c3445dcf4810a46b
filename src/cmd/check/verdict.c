#include "cmd/check/verdict.h"

#include "util/text.h"

#include <stdarg.h>
#include <stdio.h>

void verdict(struct verdicts *verdicts, enum verdict verdict, const char *subject, const char *format, ...)
{
    static const char *const words[] = {"pass", "warn", "fail", "n/a"};
    char text[2 * ERROR_SIZE];
    va_list arguments;

    va_start(arguments, format);
    text_format_clean(text, sizeof text, format, arguments);
    va_end(arguments);
    printf("%-4s  %-12s %s\n", words[verdict], subject, text);
    fflush(stdout);
    verdicts->counts[verdict]++;
}
