#include "cmd/mesh/roster.h"

#include "ctrl/tlv.h"

#include <stdlib.h>
#include <string.h>

#define TEXT(type, member) \
#member, TLV_TEXT, offsetof(struct type, member), sizeof((struct type *)0)->member, false
#define NUMBER(type, member, most) #member, TLV_NUMBER, offsetof(struct type, member), most, false

static const struct tlv_field card_fields[] = {
    {TEXT(card, host)},
    {TEXT(card, device)},
    {TEXT(card, address)},
    {TEXT(card, refusal)},
    {NUMBER(card, fingerprint, INT64_MAX)},
    {NUMBER(card, is_software, 1)},
    {0},
};
static const struct tlv_field ruling_fields[] = {{NUMBER(ruling, go, 1)},
                                                 {TEXT(ruling, subnets)},
                                                 {TEXT(ruling, rows.addresses)},
                                                 {NUMBER(ruling, rows.port, UINT16_MAX)},
                                                 {NUMBER(ruling, rows.token, INT64_MAX)},
                                                 {0}};
static const struct tlv_field door_fields[] = {
    {TEXT(door, address)},
    {TEXT(door, fault)},
    {NUMBER(door, port, UINT16_MAX)},
    {0},
};

static const char card_key[] = "rdmabench.card", ruling_key[] = "rdmabench.ruling",
                  door_key[] = "rdmabench.door";

static bool share(const struct job_place *job, const char *key, const struct tlv_field *fields,
                  const void *object, struct error *error)
{
    struct buffer value = {0};

    tlv_encode(&value, fields, object);
    const bool ok = job_put(job, key, &value, error) && job_barrier(job, true, 0, error);
    buffer_free(&value);
    return ok;
}

static bool fetch(const struct job_place *job, uint32_t rank, const char *key, const struct tlv_field *fields,
                  void *object, struct error *error)
{
    struct buffer value = {0};
    const bool ok =
        job_get(job, rank, key, &value, error) && tlv_decode(buffer_bytes(&value), fields, object, error);

    buffer_free(&value);
    return ok;
}

bool card_share(const struct job_place *job, const struct card *card, struct error *error)
{
    return share(job, card_key, card_fields, card, error);
}

bool ruling_share(const struct job_place *job, struct ruling *ruling, struct error *error)
{
    if (!job->rank)
        return share(job, ruling_key, ruling_fields, ruling, error);
    return job_barrier(job, true, 0, error) && fetch(job, 0, ruling_key, ruling_fields, ruling, error);
}

bool door_share(const struct job_place *job, const struct door *door, struct error *error)
{
    return share(job, door_key, door_fields, door, error);
}

bool card_of(const struct job_place *job, uint32_t rank, struct card *card, struct error *error)
{
    return fetch(job, rank, card_key, card_fields, card, error);
}

bool door_of(const struct job_place *job, uint32_t rank, struct door *door, struct error *error)
{
    return fetch(job, rank, door_key, door_fields, door, error);
}

bool roster_open(struct roster *roster, uint32_t ranks, struct error *error)
{
    *roster =
        (struct roster){calloc(ranks, sizeof *roster->cards), calloc(ranks, sizeof *roster->hosts), ranks, 0};
    return (roster->cards && roster->hosts) || out_of_memory(error);
}

void roster_close(struct roster *roster)
{
    free(roster->cards);
    free(roster->hosts);
}

static bool agrees(const struct roster *roster, uint32_t rank, struct error *error)
{
    const struct card *card = &roster->cards[rank];

    if (*card->refusal)
        return fail(error, "%s%s%s", rank ? roster_name(roster, rank).text : "", rank ? ": " : "",
                    card->refusal);
    return card->fingerprint == roster->cards->fingerprint ||
           fail(error,
                "%s has other options than rank 0, or another version of rdmabench; only --device, "
                "--gpu and --cpus may differ",
                roster_name(roster, rank).text);
}

bool roster_settle(struct roster *roster, struct error *error)
{
    for (uint32_t rank = 0; rank < roster->ranks; rank++) {
        uint32_t first = 0;

        if (!agrees(roster, rank, error))
            return false;
        while (strcmp(roster->cards[first].host, roster->cards[rank].host) != 0)
            first++;
        roster->hosts[rank] = first;
        roster->host_count += first == rank;
    }
    return true;
}

/* Returns how many it takes with that many bits left open, or more than there is room for. */
static size_t cover(const struct roster *roster, int open_bits, struct subnet list[MAX_ALLOWED])
{
    size_t count = 0;

    for (uint32_t rank = 0; rank < roster->ranks; rank++) {
        struct subnet own;
        size_t i = 0;

        if (!subnet_parse(roster->cards[rank].address, &own))
            continue;
        while (i < count && !subnet_holds(&list[i], &own.address))
            i++;
        if (i < count)
            continue;
        if (count == MAX_ALLOWED)
            return count + 1;
        own.bits = (int)max64(own.bits - open_bits, 0);
        list[count++] = own;
    }
    return count;
}

void roster_subnets(const struct roster *roster, char *text, size_t size)
{
    struct subnet list[MAX_ALLOWED];
    size_t count;

    for (int open_bits = 0; (count = cover(roster, open_bits, list)) > MAX_ALLOWED;)
        open_bits++;
    *text = '\0';
    for (size_t i = 0; i < count; i++)
        text_append(text, size, "%s%s/%d", i ? "," : "", address_host(&list[i].address).text, list[i].bits);
}

/* Two of them fit a row's rail. */
struct phrase roster_name(const struct roster *roster, uint32_t rank)
{
    return phrase("%.60s/%u", roster->cards[rank].host, rank);
}
