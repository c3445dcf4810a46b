#include "cmd/mesh/ranks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool ranks_open(struct rank_table *ranks, uint32_t count, struct error *error)
{
    *ranks = (struct rank_table){.count = count};
    ranks->info = calloc(count, sizeof *ranks->info);
    ranks->hosts = calloc(count, sizeof *ranks->hosts);
    ranks->ends = calloc(count, sizeof *ranks->ends);
    if (!ranks->info || !ranks->hosts || !ranks->ends)
        return out_of_memory(error);
    return true;
}

void ranks_close(struct rank_table *ranks)
{
    free(ranks->info);
    free(ranks->hosts);
    free(ranks->ends);
}

static bool check_rank(const struct rank_table *ranks, uint32_t rank, struct error *error)
{
    const struct rank_info *info = &ranks->info[rank], *first = &ranks->info[0];

    if (info->build != first->build)
        return fail(error,
                    "%s runs another build of rdmabench than rank 0; install the same one on every host",
                    rank_name(ranks, rank).text);
    if (*info->refusal && rank == 0)
        return fail(error, "%s", info->refusal);
    if (*info->refusal)
        return fail(error, "%s: %s", rank_name(ranks, rank).text, info->refusal);
    if (info->fingerprint != first->fingerprint)
        return fail(
            error,
            "%s has other options than rank 0; only --device, --gid-index, --gpu and --cpus may differ",
            rank_name(ranks, rank).text);
    return true;
}

/* A rank's rail is its place among the ranks of its host, which launchers call the local rank. */
static void place_rank(struct rank_table *ranks, uint32_t rank)
{
    const struct rank_info *info = &ranks->info[rank];
    struct mesh_end *end = &ranks->ends[rank];

    *end = (struct mesh_end){
        .host = info->host, .group = "", .device = info->device, .rank = rank, .line_gbit_per_s = NAN};
    for (uint32_t earlier = rank; earlier > 0; earlier--)
        if (!strcmp(ranks->info[earlier - 1].host, info->host)) {
            ranks->hosts[rank] = ranks->hosts[earlier - 1];
            end->rail = ranks->ends[earlier - 1].rail + 1;
            return;
        }
    ranks->hosts[rank] = rank;
    ranks->host_count++;
}

bool ranks_check(struct rank_table *ranks, struct error *error)
{
    for (uint32_t rank = 0; rank < ranks->count; rank++) {
        if (!check_rank(ranks, rank, error))
            return false;
        place_rank(ranks, rank);
    }
    return true;
}

static int by_rail(const void *first, const void *second, void *context)
{
    const struct rail_member *a = first, *b = second;
    const struct mesh_end *ends = context;

    if (a->rail != b->rail)
        return a->rail - b->rail;
    return mesh_end_order(&ends[a->rank], &ends[b->rank]);
}

void ranks_list_members(const struct rank_table *ranks, enum mesh_pattern pattern,
                        struct rail_member *members)
{
    const bool is_one_rail = pattern == MESH_BISECTION && ranks->host_count == 1;

    for (uint32_t rank = 0; rank < ranks->count; rank++)
        members[rank] = (struct rail_member){.rail = is_one_rail ? 0 : (uint16_t)ranks->ends[rank].rail,
                                             .rank = (uint16_t)rank};
    qsort_r(members, ranks->count, sizeof *members, by_rail, ranks->ends);
}

/* Lists subnets with that many host bits. Returns their number, or MAX_ALLOWED + 1 if they do not fit. */
static size_t list_subnets(const struct rank_table *ranks, int host_bits, struct subnet list[MAX_ALLOWED])
{
    size_t count = 0;

    for (uint32_t rank = 0; rank < ranks->count; rank++) {
        struct subnet own;
        size_t i = 0;

        if (!subnet_parse(ranks->info[rank].address, &own))
            continue;
        while (i < count && !subnet_holds(&list[i], &own.address))
            i++;
        if (i < count)
            continue;
        if (count == MAX_ALLOWED)
            return count + 1;
        own.bits = (int)max64(own.bits - host_bits, 0);
        list[count++] = own;
    }
    return count;
}

void ranks_subnets(const struct rank_table *ranks, char *text, size_t size)
{
    struct subnet list[MAX_ALLOWED];
    size_t count = MAX_ALLOWED + 1;

    for (int host_bits = 0; count > MAX_ALLOWED; host_bits++)
        count = list_subnets(ranks, host_bits, list);
    *text = '\0';
    for (size_t i = 0; i < count; i++)
        text_append(text, size, "%s%s/%d", i ? "," : "", address_host(&list[i].address).text, list[i].bits);
}

/* Two names must fit into a row's `rail`. */
struct phrase rank_name(const struct rank_table *ranks, uint32_t rank)
{
    return phrase("%.60s/%u", ranks->info[rank].host, rank);
}
