/* Gives each host the group that a file names for it. */
#include "cmd/mesh/groups.h"

#include "launch/host_list.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Spreadsheets save a table with any of these between and around its cells. */
#define SEPARATORS " \t,;|\"'"

struct group_reader {
    struct rank_table *ranks;
    uint32_t *first_ranks; /* of each host */
    unsigned *lines;       /* for each host, the line that gave its group, or 0 */
    unsigned line;
};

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
        return fail(error, "%s has no group; each line is HOST GROUP", info->host);
    if (strlen(group) >= sizeof info->group)
        return fail(error, "a group's name takes up to %zu bytes", sizeof info->group - 1);
    if (!reader->lines[host]) {
        text_copy(info->group, sizeof info->group, usual_spelling(reader, group));
        reader->lines[host] = reader->line;
    }
    if (strcasecmp(info->group, group) != 0)
        return fail(error, "it puts %s in '%s', and line %u in '%s'", info->host, group, reader->lines[host],
                    info->group);
    return true;
}

/* Whether a host of the job, or a range, comes next and is not the line's last word. */
static bool names_host_before_group(const struct group_reader *reader, const char *text)
{
    const size_t length = host_item_length(text, SEPARATORS);
    const struct phrase name = phrase("%.*s", (int)length, text);

    if (!text[length])
        return false;
    for (uint32_t host = 0; length && host < reader->ranks->host_count; host++)
        if (host_is_same(reader->ranks->info[reader->first_ranks[host]].host, name.text))
            return true;
    return strchr(name.text, '[') != NULL;
}

static bool assign_listed(struct group_reader *reader, const struct host_list *listed, const char *group,
                          struct error *error)
{
    for (size_t i = 0; i < listed->count; i++)
        for (uint32_t host = 0; host < reader->ranks->host_count; host++)
            if (host_is_same(reader->ranks->info[reader->first_ranks[host]].host, listed->names[i]) &&
                !assign(reader, host, group, error))
                return false;
    return true;
}

/* A title or a heading names no host of the job, so it is passed over like a host that is not in the job. */
static bool read_line(void *context, char *line, unsigned number, struct error *error)
{
    struct group_reader *reader = context;
    struct host_list listed = {0};
    size_t length = strlen(line);

    while (length && strchr(SEPARATORS, line[length - 1]))
        line[--length] = '\0';

    /* A comma may also be that of a list: node1,node[4-6] leaf1. */
    char *hosts = line + strspn(line, SEPARATORS), *end = hosts + host_item_length(hosts, SEPARATORS);
    while (*end == ',' && names_host_before_group(reader, end + 1))
        end += 1 + host_item_length(end + 1, SEPARATORS);

    char *group = end + strspn(end, SEPARATORS);
    *end = '\0';
    text_clean(group);
    reader->line = number;

    struct error unlike_a_list;
    bool ok = true;

    if (host_list_add(&listed, hosts, &unlike_a_list))
        ok = assign_listed(reader, &listed, group, error);
    else if (*hosts != '[' && strchr(hosts, '['))
        ok = fail(error, "%s", unlike_a_list.text);
    host_list_free(&listed);
    return ok;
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

bool groups_read(const char *path, struct rank_table *ranks, struct error *error)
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
        ok = host_file_read(path, read_line, &reader, error);
    if (ok)
        ok = check_every_host_is_listed(&reader, error);
    for (uint32_t rank = 0; ok && rank < ranks->count; rank++)
        ranks->ends[rank].group = ranks->info[ranks->hosts[rank]].group;
    if (!ok)
        error_prefix(error, "--groups %.200s: ", path);
    free(reader.first_ranks);
    free(reader.lines);
    return ok;
}
