#include "util/error.h"

#include "util/text.h"

#include <stdarg.h>
#include <stdio.h>

const char *const status_names[] = {"ok", "unsupported", "rnr-exceeded", "interrupted", "failed", NULL};

void error_set(struct error *error, enum status status, const char *format, ...)
{
    struct error fresh = {.status = status};
    va_list arguments;

    va_start(arguments, format);
    text_format_clean(fresh.text, sizeof fresh.text, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_prefix(struct error *error, const char *format, ...)
{
    char text[ERROR_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_append(text, sizeof text, "%s", error->text);
    text_clean(text);
    text_copy(error->text, sizeof error->text, text);
}

void error_merge(struct error *kept, const struct error *other)
{
    if (other->status != STATUS_OK && (kept->status == STATUS_OK || (kept->symptom && !other->symptom)))
        *kept = *other;
}

static void (*rewriter)(char *text, size_t size);

void error_set_rewriter(void (*rewrite)(char *text, size_t size))
{
    rewriter = rewrite;
}

void error_rewrite(char *text, size_t size)
{
    if (rewriter)
        rewriter(text, size);
}

static void print_line(const char *heading, const char *format, va_list arguments)
{
    char text[2 * ERROR_SIZE];

    text_format_clean(text, sizeof text, format, arguments);
    error_rewrite(text, sizeof text);
    fprintf(stderr, "%s: %s\n", heading ? heading : "rdmabench", text);
}

void print_error(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line(NULL, format, arguments);
    va_end(arguments);
}

void print_error_as(const char *heading, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line(heading, format, arguments);
    va_end(arguments);
}
