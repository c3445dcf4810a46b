/* Bounded string operations, and the cleaning of untrusted text. */
#ifndef UTIL_TEXT_H
#define UTIL_TEXT_H

#include "util/base.h"

#include <stdarg.h>

/* A few words returned by value, for use within one expression: show_size(n).text */
struct phrase {
    char text[80];
};

PRINTF_LIKE(1) struct phrase phrase(const char *format, ...);

/* Both cut the text short rather than overflow. */
void text_copy(char *to, size_t size, const char *from);
PRINTF_LIKE(3) void text_append(char *to, size_t size, const char *format, ...);

/* Replaces control characters and bytes that are not UTF-8 with '?', so that any output can hold the text. */
void text_clean(char *text);
void text_format_clean(char *to, size_t size, const char *format, va_list arguments);

/* Cuts white space off both ends, in place. */
char *text_trim(char *text);

/* Takes the next item of a list with commas, trimmed. *list is NULL after the last. */
struct phrase text_take_item(const char **list);

/* The index of a word in a NULL-terminated list, in any letter case, or UNSET. */
int64_t word_index(const char *const *words, const char *word);

/* Whether a list of words between spaces holds this one. */
bool text_has_word(const char *list, const char *word);

static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
