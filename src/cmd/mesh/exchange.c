#include "cmd/mesh/exchange.h"

#include "ctrl/tlv.h"

#define FIELD(wire_name, field_type, tag, member) \
    .name = (wire_name), .type = (field_type), .offset = offsetof(struct tag, member)
#define TEXT(wire_name, tag, member) \
    FIELD(wire_name, TLV_TEXT, tag, member), .limit = sizeof((struct tag *)0)->member
#define NUMBER(wire_name, tag, member, max) FIELD(wire_name, TLV_NUMBER, tag, member), .limit = (max)

/*
 * These keys and field names are those of the first release, and new fields must be optional. Any two builds
 * can then read enough of each other to refuse the job at once.
 */
static const char info_key[] = "rdmabench.card";
static const struct tlv_field info_fields[] = {
    {TEXT("host", rank_info, host)},
    {TEXT("device", rank_info, device)},
    {TEXT("address", rank_info, address)},
    {TEXT("refusal", rank_info, refusal)},
    {NUMBER("fingerprint", rank_info, fingerprint, INT64_MAX)},
    {NUMBER("is_software", rank_info, is_software, 1)},
    {NUMBER("build", rank_info, build, INT64_MAX), .optional = true},
    {NUMBER("has_port", rank_info, has_port, 1), .optional = true},
    {NUMBER("ports_without_ip", rank_info, ports_without_ip, INT32_MAX), .optional = true},
    {0},
};

static const char config_key[] = "rdmabench.ruling";
static const struct tlv_field config_fields[] = {
    {NUMBER("go", job_config, accepted, 1)},
    {TEXT("subnets", job_config, subnets)},
    {TEXT("rows.addresses", job_config, gather.addresses)},
    {NUMBER("rows.port", job_config, gather.port, UINT16_MAX)},
    {NUMBER("rows.token", job_config, gather.token, INT64_MAX)},
    {0},
};

static const char tcp_key[] = "rdmabench.tcp";
static const struct tlv_field tcp_fields[] = {
    {TEXT("subnets", tcp_config, subnets)},
    {TEXT("first_host", tcp_config, first_host)},
    {TEXT("first_host_address", tcp_config, first_host_address)},
    {0},
};

/* The rail and the rank of each member. */
static const char members_key[] = "rdmabench.members";
enum { MEMBER_FIELD_SIZE = 2 };

static const char addr_key[] = "rdmabench.address";
static const struct tlv_field addr_fields[] = {
    {TEXT("address", rank_addr, address)},
    {TEXT("fault", rank_addr, fault)},
    {NUMBER("port", rank_addr, port, UINT16_MAX)},
    {0},
};

static bool share(const struct job *job, const char *key, const struct tlv_field *fields, const void *object,
                  struct error *error)
{
    struct buffer value = {0};

    tlv_encode(&value, fields, object);
    const bool ok = job_put(job, key, &value, error);
    buffer_free(&value);
    if (!ok)
        return false;
    return job_barrier(job, true, 0, error);
}

static bool get(const struct job *job, uint32_t rank, const char *key, const struct tlv_field *fields,
                void *object, struct error *error)
{
    struct buffer value = {0};
    bool ok = job_get(job, rank, key, &value, error);

    if (ok)
        ok = tlv_decode(buffer_bytes(&value), fields, object, error);
    buffer_free(&value);
    return ok;
}

static bool broadcast(const struct job *job, const char *key, const struct tlv_field *fields, void *object,
                      struct error *error)
{
    if (job->rank == 0)
        return share(job, key, fields, object, error);
    if (!job_barrier(job, true, 0, error))
        return false;
    return get(job, 0, key, fields, object, error);
}

bool rank_info_share(const struct job *job, const struct rank_info *info, struct error *error)
{
    return share(job, info_key, info_fields, info, error);
}

bool job_config_share(const struct job *job, struct job_config *config, struct error *error)
{
    return broadcast(job, config_key, config_fields, config, error);
}

bool tcp_config_share(const struct job *job, struct tcp_config *config, struct error *error)
{
    return broadcast(job, tcp_key, tcp_fields, config, error);
}

static bool put_members(const struct job *job, const struct rail_member *members, struct error *error)
{
    struct buffer value = {0};

    for (uint32_t i = 0; i < job->ranks; i++) {
        buffer_add_number(&value, members[i].rail, MEMBER_FIELD_SIZE);
        buffer_add_number(&value, members[i].rank, MEMBER_FIELD_SIZE);
    }
    const bool ok = job_put(job, members_key, &value, error);
    buffer_free(&value);
    return ok;
}

static bool decode_members(const struct job *job, struct bytes in, struct rail_member *members,
                           struct error *error)
{
    bool has_own_rank = false;

    for (uint32_t i = 0; i < job->ranks; i++) {
        members[i].rail = (uint16_t)bytes_take_number(&in, MEMBER_FIELD_SIZE);
        members[i].rank = (uint16_t)bytes_take_number(&in, MEMBER_FIELD_SIZE);
        in.overrun |= members[i].rank >= job->ranks;
        has_own_rank |= members[i].rank == job->rank;
    }
    if (in.overrun || !has_own_rank)
        return protocol_error(error, "rank 0's list of rails does not fit this job");
    return true;
}

bool rail_members_share(const struct job *job, struct rail_member *members, struct error *error)
{
    struct buffer value = {0};

    if (job->rank == 0 && !put_members(job, members, error))
        return false;
    if (!job_barrier(job, true, 0, error))
        return false;
    if (job->rank == 0)
        return true;

    bool ok = job_get(job, 0, members_key, &value, error);
    if (ok)
        ok = decode_members(job, buffer_bytes(&value), members, error);
    buffer_free(&value);
    return ok;
}

bool rank_addr_share(const struct job *job, const struct rank_addr *addr, struct error *error)
{
    return share(job, addr_key, addr_fields, addr, error);
}

bool rank_info_get(const struct job *job, uint32_t rank, struct rank_info *info, struct error *error)
{
    return get(job, rank, info_key, info_fields, info, error);
}

bool rank_addr_get(const struct job *job, uint32_t rank, struct rank_addr *addr, struct error *error)
{
    return get(job, rank, addr_key, addr_fields, addr, error);
}
