/* Expands host lists, and reads hostfiles. */
#include "launch/host_list.h"

#include "util/text.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/utsname.h>

enum { MAX_FILE_MIB = 4, MAX_DIGITS = 9, MAX_BRACKETS = 8 };

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-:%@"
#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

size_t host_item_length(const char *text, const char *separators)
{
    bool in_brackets = false;
    size_t length = 0;

    for (; text[length] && (in_brackets || !strchr(separators, text[length])); length++)
        if (text[length] == '[' || text[length] == ']')
            in_brackets = text[length] == '[';
    return length;
}

const char *host_without_user(const char *name)
{
    const char *at = strrchr(name, '@');

    return at ? at + 1 : name;
}

struct phrase own_host_name(void)
{
    struct utsname system;

    uname(&system);
    struct phrase host = phrase("%.*s", NAME_SIZE - 1, system.nodename);
    text_clean(host.text);
    return host;
}

bool host_is_same(const char *a, const char *b)
{
    const size_t length = (size_t)min64((int64_t)strlen(a), (int64_t)strlen(b));

    return !strncasecmp(a, b, length) && (!a[length] || a[length] == '.') && (!b[length] || b[length] == '.');
}

static bool add_name(struct host_list *list, const char *name, struct error *error)
{
    const char *host = host_without_user(name);

    if (name[strspn(name, NAME_CHARACTERS)] || strchr("-@", *name) || !*host || *host == '-')
        return fail(error, "'%.80s' is not a host name", name);
    if (list->count == MAX_HOSTS)
        return fail(error, "there are more than %d hosts, which is the limit", MAX_HOSTS);
    /* The array doubles whenever its count is a power of two. */
    if (!(list->count & (list->count - 1))) {
        char **larger = reallocarray(list->names, 2 * list->count + 1, sizeof *larger);

        if (!larger)
            return out_of_memory(error);
        list->names = larger;
    }
    list->names[list->count] = strdup(name);
    if (!list->names[list->count])
        return out_of_memory(error);
    list->count++;
    return true;
}

struct range {
    long first, last;
    int width; /* that of the first number, so that 01-16 keeps its zeros */
};

static bool take_number(const char **text, long *number, int *width)
{
    *text += strspn(*text, SPACES);
    *width = (int)strspn(*text, DIGITS);
    if (!*width || *width > MAX_DIGITS)
        return false;
    *number = strtol(*text, NULL, 10);
    *text += *width;
    *text += strspn(*text, SPACES);
    return true;
}

/* Leaves the text at the comma or bracket after the range. Ansible writes 01:16. */
static bool take_range(const char **text, struct range *range)
{
    int last_width;

    if (!take_number(text, &range->first, &range->width))
        return false;
    range->last = range->first;
    if (**text == '-' || **text == ':') {
        ++*text;
        if (!take_number(text, &range->last, &last_width))
            return false;
    }
    return range->first <= range->last && (**text == ',' || **text == ']');
}

/* Adds every name that begins with `start` and goes on as the pattern says. */
static bool expand(struct host_list *list, const char *start, const char *pattern, int depth,
                   struct error *error)
{
    const size_t plain = strcspn(pattern, "[");
    const char *close = strchr(pattern + plain, ']');
    char name[HOST_SIZE + MAX_DIGITS] = "";
    struct range range;

    if (strlen(start) + plain >= HOST_SIZE || depth > MAX_BRACKETS)
        return fail(error, "a host name takes up to %d characters and %d ranges", HOST_SIZE - 1,
                    MAX_BRACKETS);
    text_append(name, sizeof name, "%s%.*s", start, (int)plain, pattern);
    if (!pattern[plain])
        return add_name(list, name, error);

    const size_t length = strlen(name);
    const char *rest = pattern + plain;
    do {
        rest++;
        if (!close || !take_range(&rest, &range))
            return fail(error, "'%.80s' has no rising range in brackets, such as [01-16,20]", pattern);
        for (long number = range.first; number <= range.last; number++) {
            snprintf(name + length, sizeof name - length, "%0*ld", range.width, number);
            if (!expand(list, name, close + 1, depth + 1, error))
                return false;
        }
    } while (rest < close);
    return true;
}

bool host_list_add(struct host_list *list, const char *text, struct error *error)
{
    static const char separators[] = SPACES ",;";

    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        const size_t length = host_item_length(text, separators);
        char *pattern = strndup(text, length);
        const bool ok = pattern ? expand(list, "", pattern, 0, error) : out_of_memory(error);

        free(pattern);
        if (!ok)
            return false;
        text += length;
    }
    return true;
}

void host_list_free(struct host_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    *list = (struct host_list){0};
}

/* The text has room for one byte more than the limit, and starts zeroed. */
static bool read_text(const char *path, char *text, struct error *error)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return fail(error, "%s", strerror(errno));

    const size_t size = fread(text, 1, (MAX_FILE_MIB << 20) + 1, file);
    const int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause)
        return fail(error, "%s", strerror(cause));
    if (size > MAX_FILE_MIB << 20)
        return fail(error, "the file is larger than the limit of %d MiB", MAX_FILE_MIB);
    if (strlen(text) != size)
        return fail(error, "this is not plain text; save it as UTF-8");
    return true;
}

bool host_file_read(const char *path, host_line_reader *read_line, void *context, struct error *error)
{
    char *const text = calloc((MAX_FILE_MIB << 20) + 1, 1);
    char *rest = text;

    if (!text)
        return out_of_memory(error);

    bool ok = read_text(path, text, error);
    if (!strncmp(rest, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        rest += strlen(BYTE_ORDER_MARK);
    for (unsigned number = 1; ok && *rest; number++) {
        char *line = rest, *end = line + strcspn(line, "\r\n");

        rest = end + (*end == '\r');
        rest += *rest == '\n';
        *end = '\0';
        line[strcspn(line, "#")] = '\0';
        ok = read_line(context, line, number, error);
        if (!ok)
            error_prefix(error, "line %u: ", number);
    }
    free(text);
    return ok;
}

struct hostfile {
    struct host_list *list;
    bool is_table;         /* it has a heading, and only its first column holds hosts */
    unsigned lines;        /* that name a host */
    struct error crowding; /* the first line with a second name after a space */
};

static bool is_heading(const char *word)
{
    static const char *const headings[] = {"host",  "hosts",    "hostname", "hostnames", "name", "node",
                                           "nodes", "nodelist", "nodename", "machine",   NULL};

    return word_index(headings, word) != UNSET;
}

static bool is_number(const char *word)
{
    return *word && !word[strspn(word, DIGITS)];
}

/* MPICH writes node1:8. An IPv6 address has more than one colon. */
static void drop_slots(char *word)
{
    char *colon = strchr(word, ':');

    if (colon && is_number(colon + 1))
        *colon = '\0';
}

static char *take_word(char **line, const char *separators)
{
    char *word = *line + strspn(*line, separators);
    char *end = word + host_item_length(word, separators);

    *line = end + (*end != '\0');
    *end = '\0';
    return word;
}

static bool read_hostfile_line(void *context, char *line, unsigned number, struct error *error)
{
    static const char separators[] = SPACES ",;|\"'";
    struct hostfile *file = context;
    const bool has_commas = line[host_item_length(line, ",;")] != '\0';
    char *word = take_word(&line, separators);

    /* Ansible's inventory has headings such as [gpus]. */
    if (!*word || (*word == '[' && !strchr(DIGITS, word[1])))
        return true;
    if (!file->lines && is_heading(word)) {
        file->is_table = true;
        return true;
    }
    file->lines++;
    for (unsigned place = 0; *word; word = take_word(&line, separators), place++) {
        /* Such words as slots=8 describe the host before them. */
        if (place && (file->is_table || strchr(word, '=') || *line == '=' || is_number(word)))
            break;
        if (place && !has_commas && file->crowding.status == STATUS_OK)
            fail(&file->crowding,
                 "line %u: '%.80s' follows a host; give one host or list on each line, and "
                 "start a title or comment with #",
                 number, word);
        drop_slots(word);
        if (!host_list_add(file->list, word, error))
            return false;
    }
    return true;
}

static bool add_hostfile(struct host_list *list, const char *path, struct error *error)
{
    struct hostfile file = {.list = list};
    bool ok = host_file_read(path, read_hostfile_line, &file, error);

    /* A single line may list hosts between spaces. In a longer file such a line is a title or a table. */
    if (ok && file.lines > 1 && file.crowding.status != STATUS_OK) {
        *error = file.crowding;
        ok = false;
    }
    if (!ok)
        error_prefix(error, "%.200s: ", path);
    return ok;
}

static int by_name(const void *first, const void *second)
{
    return strcasecmp(first, second);
}

static void keep_name(void *name)
{
    (void)name;
}

/* PBS and LSF list a host once for each of its cores. */
static bool drop_repeated(struct host_list *list, struct error *error)
{
    void *seen = NULL;
    size_t kept = 0;
    bool ok = true;

    for (size_t i = 0; i < list->count; i++) {
        char *const *first = tsearch(list->names[i], &seen, by_name);

        if (!first)
            ok = out_of_memory(error);
        if (first && *first == list->names[i])
            list->names[kept++] = list->names[i];
        else
            free(list->names[i]);
    }
    list->count = kept;
    tdestroy(seen, keep_name);
    return ok;
}

bool host_list_read(struct host_list *list, const char *text, struct error *error)
{
    const bool is_file = *text == '@' || *text == '^'; /* pdsh writes ^FILE */

    if (!(is_file ? add_hostfile(list, text + 1, error) : host_list_add(list, text, error))) {
        if (!is_file && strchr(text, '/'))
            text_append(error->text, sizeof error->text, "; a file is given as @FILE");
        return false;
    }
    if (!list->count)
        return fail(error, "'%.200s' names no host", text);
    return drop_repeated(list, error);
}
