/* What the check of one host yields: facts and findings, as data that can cross the wire. */
#ifndef CMD_CHECK_FINDINGS_H
#define CMD_CHECK_FINDINGS_H

#include "util/buffer.h"
#include "util/error.h"

/* From the best to the worst. These numbers cross the wire. */
enum level {
    LEVEL_PASS,
    LEVEL_NOT_APPLICABLE,
    LEVEL_NOT_CHECKED, /* the kernel does not show it, or not to this user */
    LEVEL_WARN,
    LEVEL_UNKNOWN, /* --expect asks for something that is not shown */
    LEVEL_FAIL,
    LEVEL_COUNT
};

extern const char *const level_names[LEVEL_COUNT];

/* The cause and the remedy are empty below LEVEL_WARN. */
struct finding {
    int64_t level;
    char subject[16];       /* what was checked */
    char device[NAME_SIZE]; /* empty for the host as a whole */
    char peer[NAME_SIZE];   /* the far end, if a path was checked */
    char part[16];          /* what to repair */
    char cause[48];         /* a few words that never vary, for scripts */
    char evidence[ERROR_SIZE], remedy[256];
};

/* What can be expected of a host, or compared with the other hosts. */
enum fact {
    FACT_PORTS,
    FACT_GPUS,
    FACT_KERNEL,
    FACT_VERSION,
    FACT_STATE, /* this and the rest are a port's */
    FACT_LINK,
    FACT_GBIT,
    FACT_MTU,
    FACT_PCIE,
    FACT_FIRMWARE,
    FACT_DRIVER,
    FACT_COUNT
};

struct fact_info {
    const char *key;     /* in --expect, in JSON and on the wire */
    const char *subject; /* of a finding about it */
    const char *title, *unit;
    const char *cause, *remedy; /* where it differs */
    bool is_number;             /* and more is better */
};

extern const struct fact_info fact_infos[FACT_COUNT];

/* Of a host, or of one of its ports. A value is empty where it is not known or does not apply. */
struct facts {
    char name[NAME_SIZE];
    char values[FACT_COUNT][NAME_SIZE];
};

/* All zeros is an empty one. */
struct host_check {
    struct facts host;
    struct buffer ports;    /* of struct facts, in the order of their names */
    struct buffer findings; /* of struct finding, in the order in which they were made */
    bool strict;            /* a warning is added as a failure */
};

static inline struct facts *ports_of(const struct host_check *check)
{
    return (struct facts *)check->ports.data;
}

static inline size_t port_count_of(const struct host_check *check)
{
    return check->ports.size / sizeof(struct facts);
}

static inline struct finding *findings_of(const struct host_check *check)
{
    return (struct finding *)check->findings.data;
}

static inline size_t finding_count_of(const struct host_check *check)
{
    return check->findings.size / sizeof(struct finding);
}

void host_check_free(struct host_check *check);

/* What the next findings are about. The last two may be NULL. */
struct topic {
    struct host_check *check;
    const char *subject, *part, *device, *peer;
};

struct problem {
    enum level level;
    const char *cause, *remedy;
};

/* The format gives the evidence. The first is for the levels below LEVEL_WARN. */
PRINTF_LIKE(3) void add_remark(const struct topic *topic, enum level level, const char *format, ...);
PRINTF_LIKE(3) void add_problem(const struct topic *topic, struct problem problem, const char *format, ...);

/* Adds the failure of a fact, in place of what was said of its subject, unless that is a failure already. */
PRINTF_LIKE(4)
void add_odd_fact(struct host_check *check, const char *device, enum fact fact, const char *format, ...);

/* How many findings these hosts have at each level. */
struct tally {
    size_t counts[LEVEL_COUNT];
};

struct tally tally_of(const struct host_check *checks, size_t count);
enum exit_code tally_exit_code(const struct tally *tally);

void host_check_encode(struct buffer *out, const struct host_check *check);
bool host_check_decode(struct bytes in, struct host_check *check, struct error *error);

#endif
