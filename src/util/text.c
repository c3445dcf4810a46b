#include "util/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct phrase phrase(const char *format, ...)
{
    struct phrase result;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

void text_copy(char *to, size_t size, const char *from)
{
    const size_t length = strnlen(from, size - 1);

    memmove(to, from, length);
    to[length] = '\0';
}

void text_append(char *to, size_t size, const char *format, ...)
{
    const size_t used = strlen(to);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(to + used, size - used, format, arguments);
    va_end(arguments);
}

/* The length of the UTF-8 sequence that starts with this byte above 0x7f, or 0. */
static size_t sequence_length(unsigned char first)
{
    if (first >= 0xf8 || first < 0xc0)
        return 0;
    if (first >= 0xf0)
        return 4;
    return first >= 0xe0 ? 3 : 2;
}

/* The length of the printable character at p, or 0. */
static size_t printable_length(const unsigned char *p)
{
    static const uint32_t smallest[] = {0, 0, 0xa0, 0x800, 0x10000};

    if (*p < 0x80)
        return *p >= ' ' && *p != 0x7f;
    const size_t length = sequence_length(*p);
    uint32_t code = *p & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((p[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (p[i] & 0x3fU);
    }
    return code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : length;
}

void text_clean(char *text)
{
    while (*text) {
        const size_t length = printable_length((const unsigned char *)text);

        if (length)
            text += length;
        else
            *text++ = '?';
    }
}

void text_format_clean(char *to, size_t size, const char *format, va_list arguments)
{
    vsnprintf(to, size, format, arguments);
    text_clean(to);
}

char *text_trim(char *text)
{
    size_t length = strlen(text);

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

int64_t word_index(const char *const *words, const char *word)
{
    for (int64_t i = 0; words[i]; i++)
        if (!strcasecmp(words[i], word))
            return i;
    return UNSET;
}

bool text_has_word(const char *list, const char *word)
{
    while (*list) {
        const size_t length = strcspn(list, " ");

        if (length == strlen(word) && !strncmp(list, word, length))
            return true;
        list += length;
        list += strspn(list, " ");
    }
    return false;
}

struct phrase text_take_item(const char **list)
{
    const size_t length = strcspn(*list, ",");
    struct phrase item = phrase("%.*s", (int)length, *list);

    *list = (*list)[length] ? *list + length + 1 : NULL;
    return phrase("%s", text_trim(item.text));
}
