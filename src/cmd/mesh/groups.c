#include "cmd/mesh/groups.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_FILE_MIB = 1 };

/* Spreadsheets save a table with any of these between and around its cells. */
#define SEPARATORS " \t,;|\"'"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct group_reader {
    struct rank_table *ranks;
    uint32_t *first_ranks; /* of each host */
    unsigned *lines;       /* for each host, the line that gave its group, or 0 */
    unsigned line;
};

/* Either name may lack the domain. */
static bool is_same_host(const char *a, const char *b)
{
    const size_t length = (size_t)min64((int64_t)strlen(a), (int64_t)strlen(b));

    return !strncasecmp(a, b, length) && (!a[length] || a[length] == '.') && (!b[length] || b[length] == '.');
}

/* A group keeps the letter case that it had first. */
static const char *usual_spelling(const struct group_reader *reader, const char *group)
{
    for (uint32_t host = 0; host < reader->ranks->host_count; host++) {
        const char *known = reader->ranks->info[reader->first_ranks[host]].group;

        if (!strcasecmp(known, group))
            return known;
    }
    return group;
}

static bool assign(struct group_reader *reader, uint32_t host, const char *group, struct error *error)
{
    struct rank_info *info = &reader->ranks->info[reader->first_ranks[host]];

    if (!*group)
        return fail(error, "line %u gives no group for %s; each line is HOST GROUP", reader->line,
                    info->host);
    if (strlen(group) >= sizeof info->group)
        return fail(error, "line %u: a group's name takes up to %zu bytes", reader->line,
                    sizeof info->group - 1);
    if (!reader->lines[host]) {
        text_copy(info->group, sizeof info->group, usual_spelling(reader, group));
        reader->lines[host] = reader->line;
    }
    if (strcasecmp(info->group, group) != 0)
        return fail(error, "line %u puts %s in '%s', and line %u in '%s'", reader->lines[host], info->host,
                    info->group, reader->line, group);
    return true;
}

/* A title or a heading names no host of the job, so it is passed over like a host that is not in the job. */
static bool read_line(struct group_reader *reader, char *line, struct error *error)
{
    line[strcspn(line, "#")] = '\0';

    size_t length = strlen(line);
    while (length && strchr(SEPARATORS, line[length - 1]))
        line[--length] = '\0';

    char *rest = line + strspn(line, SEPARATORS);
    const char *name = strsep(&rest, SEPARATORS);
    const char *group = "";
    if (rest) {
        rest += strspn(rest, SEPARATORS);
        text_clean(rest);
        group = rest;
    }
    for (uint32_t host = 0; *name && host < reader->ranks->host_count; host++)
        if (is_same_host(reader->ranks->info[reader->first_ranks[host]].host, name) &&
            !assign(reader, host, group, error))
            return false;
    return true;
}

static bool read_lines(struct group_reader *reader, char *text, struct error *error)
{
    if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        text += strlen(BYTE_ORDER_MARK);
    while (*text) {
        char *line = text, *end = line + strcspn(line, "\r\n");

        text = end + (*end == '\r');
        text += *text == '\n';
        *end = '\0';
        reader->line++;
        if (!read_line(reader, line, error))
            return false;
    }
    return true;
}

static bool check_every_host_is_listed(const struct group_reader *reader, struct error *error)
{
    const char *example = NULL;
    uint32_t missing = 0;

    for (uint32_t host = 0; host < reader->ranks->host_count; host++) {
        if (reader->lines[host])
            continue;
        if (!missing)
            example = reader->ranks->info[reader->first_ranks[host]].host;
        missing++;
    }
    if (!missing)
        return true;
    return fail(error, "no line starts with the host %s%s; give a line HOST GROUP for each host of the job",
                example, missing > 1 ? phrase(" (and %u more)", missing - 1).text : "");
}

static bool assign_groups(char *text, struct rank_table *ranks, struct error *error)
{
    struct group_reader reader = {.ranks = ranks};
    uint32_t hosts = 0;
    bool ok = true;

    reader.first_ranks = calloc(ranks->host_count, sizeof *reader.first_ranks);
    reader.lines = calloc(ranks->host_count, sizeof *reader.lines);
    if (!reader.first_ranks || !reader.lines)
        ok = out_of_memory(error);
    for (uint32_t rank = 0; ok && rank < ranks->count; rank++)
        if (ranks->hosts[rank] == rank)
            reader.first_ranks[hosts++] = rank;
    if (ok)
        ok = read_lines(&reader, text, error);
    if (ok)
        ok = check_every_host_is_listed(&reader, error);
    for (uint32_t rank = 0; ok && rank < ranks->count; rank++)
        ranks->ends[rank].group = ranks->info[ranks->hosts[rank]].group;
    free(reader.first_ranks);
    free(reader.lines);
    return ok;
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

bool groups_read(const char *path, struct rank_table *ranks, struct error *error)
{
    char *text = calloc((MAX_FILE_MIB << 20) + 1, 1);

    if (!text)
        return out_of_memory(error);

    bool ok = read_text(path, text, error);
    if (ok)
        ok = assign_groups(text, ranks, error);
    if (!ok)
        error_prefix(error, "--groups %.200s: ", path);
    free(text);
    return ok;
}
