#include "results/message_counts.h"

#include "results/row.h"
#include "util/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* A number, with the unit that is written onto it. */
static const char *past_number(const char *text)
{
    if (isdigit((unsigned char)*text))
        while (isalnum((unsigned char)*text) || *text == '.')
            text++;
    return text;
}

/* Such as " (2 threads failed)". */
static const char *past_count(const char *text)
{
    const char *end =
        strncmp(text, " (", 2) == 0 && isdigit((unsigned char)text[2]) ? strchr(text, ')') : NULL;

    return end ? end + 1 : text;
}

/* Whether two messages differ only in their numbers, their plurals, a count or an aside at the end. */
static bool are_alike(const char *a, const char *b)
{
    for (;; a++, b++) {
        a = past_count(past_number(a));
        b = past_count(past_number(b));
        if (*a == 's' && *b != 's')
            a++;
        else if (*b == 's' && *a != 's')
            b++;
        if (!*a)
            return !*b || !strncmp(b, " (", 2);
        if (!*b)
            return !strncmp(a, " (", 2);
        if (*a != *b)
            return false;
    }
}

bool message_counts_add(struct message_counts *counts, const char *where, const char *text)
{
    struct message_count *entry = counts->entries;

    while (entry < counts->entries + counts->count && !are_alike(entry->text, text))
        entry++;
    if (entry == counts->entries + MESSAGE_KINDS)
        return true;
    if (entry == counts->entries + counts->count)
        counts->entries[counts->count++].count = 0;
    text_copy(entry->text, sizeof entry->text, text);
    text_copy(entry->where, sizeof entry->where, where);
    return !entry->count++;
}

void message_counts_add_notes(struct message_counts *counts, const char *where, const char *notes)
{
    while (*notes) {
        const char *separator = strstr(notes, NOTE_SEPARATOR);
        const size_t length = separator ? (size_t)(separator - notes) : strlen(notes);
        char text[ERROR_SIZE] = "";

        text_append(text, sizeof text, "%.*s", (int)length, notes);
        message_counts_add(counts, where, text);
        notes = separator ? separator + strlen(NOTE_SEPARATOR) : "";
    }
}

void message_counts_print(const struct message_counts *counts, FILE *out, const char *prefix, int64_t least)
{
    for (const struct message_count *entry = counts->entries; entry < counts->entries + counts->count;
         entry++) {
        char text[2 * ERROR_SIZE];

        if (entry->count < least)
            continue;
        text_copy(text, sizeof text, entry->text);
        error_rewrite(text, sizeof text);
        fprintf(out, "%s%s%s%s", prefix, entry->where, *entry->where ? ": " : "", text);
        if (entry->count > 1)
            fprintf(out, " (and %" PRId64 " more like it)", entry->count - 1);
        fputc('\n', out);
    }
}
