/* Holds the facts of a host against what the user expects, and against those of the other hosts. */
#include "cmd/check/expect.h"

#include "config/capabilities.h"
#include "util/units.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is_port_fact(enum fact fact)
{
    return fact >= FACT_STATE;
}

static bool is_active(const struct facts *port)
{
    return !strcmp(port->values[FACT_STATE], "active");
}

static double number_of(const char *value)
{
    return strtod(value, NULL);
}

/* As users write them: x16, 400G, 4k. */
static bool parse_number(enum fact fact, char *text, double *number)
{
    int64_t bytes = 0;

    if (fact == FACT_MTU) {
        *number = parse_size(text, &bytes) ? (double)bytes : 0;
        return bytes >= 256 && bytes <= 4096 && !(bytes & (bytes - 1));
    }
    if (fact == FACT_PCIE && (*text == 'x' || *text == 'X'))
        text++;
    if (fact == FACT_GBIT && !strcasecmp(text + strcspn(text, "Gg"), "G"))
        text[strlen(text) - 1] = '\0';
    return parse_decimal(text, number) && *number > 0 && *number < 1e6 &&
           (fact == FACT_GBIT || *number == (double)(int64_t)*number);
}

/* It becomes the word that the facts have. */
static bool parse_link(char value[NAME_SIZE], struct error *error)
{
    const int64_t link = max64(word_index(link_layer_names, value), word_index(link_layer_titles, value));

    if (link == UNSET)
        return fail(error, "--expect link takes ib, roce, iwarp or efa, not '%s'", value);
    text_copy(value, NAME_SIZE, link_layer_names[link]);
    return true;
}

static bool parse_item(char *item, struct facts *expected, struct error *error)
{
    const char *key = text_trim(strsep(&item, "="));
    char *value = item ? text_trim(item) : NULL;
    enum fact fact = 0;
    double number;

    while (fact < FACT_COUNT && (fact == FACT_STATE || strcasecmp(fact_infos[fact].key, key) != 0))
        fact++;
    if (fact == FACT_COUNT)
        return fail(
            error,
            "--expect takes ports, gbit, pcie, mtu, firmware, driver, link, gpus, kernel and version, "
            "not '%.40s'",
            key);
    if (!value || !*value || strlen(value) >= NAME_SIZE)
        return fail(error, "--expect needs a value of up to %d characters after %s=", NAME_SIZE - 1, key);
    if (*expected->values[fact])
        return fail(error, "--expect names %s twice", key);
    text_copy(expected->values[fact], NAME_SIZE, value);
    if (fact == FACT_LINK)
        return parse_link(expected->values[fact], error);
    if (!fact_infos[fact].is_number)
        return true;
    if (!parse_number(fact, value, &number))
        return fail(error, "--expect %s takes %s, not '%s'", key,
                    fact == FACT_MTU ? "the MTU of RDMA: 256, 512, 1024, 2048 or 4096" : "a number above 0",
                    expected->values[fact]);
    text_copy(expected->values[fact], NAME_SIZE, phrase("%g", number).text);
    return true;
}

bool expect_parse(const char *text, struct facts *expected, struct error *error)
{
    char copy[FACT_COUNT * 2 * NAME_SIZE];

    *expected = (struct facts){0};
    if (!text)
        return true;
    if (strlen(text) >= sizeof copy)
        return fail(error, "--expect takes up to %zu characters", sizeof copy - 1);
    text_copy(copy, sizeof copy, text);
    for (char *rest = copy; rest;)
        if (!parse_item(strsep(&rest, ","), expected, error))
            return false;
    return true;
}

static bool misses(const struct facts *facts, enum fact fact, const struct facts *expected)
{
    const char *value = facts->values[fact], *wanted = expected->values[fact];

    if (!*value || !*wanted)
        return false;
    if (!fact_infos[fact].is_number || fact == FACT_MTU)
        return strcasecmp(value, wanted) != 0;
    /* Up to FDR, InfiniBand is sold by its signalling rate: QDR is "40" and carries 32. */
    if (fact == FACT_GBIT && !strcmp(facts->values[FACT_LINK], link_layer_names[LINK_LAYER_IB]))
        if ((number_of(value) <= 32 && number_of(value) / 0.8 == number_of(wanted)) ||
            (number_of(value) > 54 && number_of(wanted) == 56))
            return false;
    return number_of(value) < number_of(wanted);
}

static bool port_meets(const struct facts *port, const struct facts *expected)
{
    for (enum fact fact = FACT_STATE; fact < FACT_COUNT; fact++)
        if (misses(port, fact, expected))
            return false;
    return is_active(port);
}

static void judge_facts(struct host_check *check, const struct facts *facts, const struct facts *expected)
{
    const bool is_port = facts != &check->host;
    const struct topic topic = {check, "expect", is_port ? "port" : "host",
                                .device = is_port ? facts->name : ""};

    for (enum fact fact = 0; fact < FACT_COUNT; fact++) {
        const struct fact_info *info = &fact_infos[fact];
        const char *value = facts->values[fact], *wanted = expected->values[fact];

        if (!*wanted || is_port_fact(fact) != is_port)
            continue;
        if (misses(facts, fact, expected))
            add_odd_fact(check, topic.device, fact, "%s%s%s, where %s is expected", info->title, value,
                         info->unit, wanted);
        else if (!*value)
            add_problem(&topic, (struct problem){LEVEL_UNKNOWN, "not shown", "leave it out of --expect here"},
                        "%s=%s is expected, and this host does not show it", info->key, wanted);
        else
            add_remark(&topic, LEVEL_PASS, "%s%s%s", info->title, value, info->unit);
    }
}

void expect_judge(struct host_check *check, const struct facts *expected)
{
    const double wanted_ports = number_of(expected->values[FACT_PORTS]);
    size_t meeting = 0;

    for (size_t i = 0; i < port_count_of(check); i++)
        meeting += port_meets(&ports_of(check)[i], expected);
    judge_facts(check, &check->host, expected);
    for (size_t i = 0; i < port_count_of(check); i++) {
        const struct facts *port = &ports_of(check)[i];

        /* Beside enough ports that are as expected, the others may serve another network. */
        if (wanted_ports > 0 && (double)meeting >= wanted_ports && !port_meets(port, expected))
            continue;
        if (is_active(port))
            judge_facts(check, port, expected);
        else if (wanted_ports > 0)
            add_odd_fact(check, port->name, FACT_STATE,
                         "the port is %s, and only %zu of the %g that are expected are in order",
                         port->values[FACT_STATE], meeting, wanted_ports);
    }
}

/*
 * The like of a port are those of the same name on the other hosts. Where names differ between hosts, they
 * are those in the same place, on the hosts with as many ports.
 */
struct member {
    struct host_check *check;
    const struct facts *facts;
    const char *name; /* empty if too few hosts have it */
    size_t place, port_count;

    /* Of the fact that is being compared. */
    const char *value;
    const char *usual; /* NULL unless the value is odd */
    size_t usual_count, like_count;
};

static int compare_sizes(size_t a, size_t b)
{
    return (a > b) - (a < b);
}

static int by_like(const struct member *a, const struct member *b)
{
    if (*a->name || *b->name)
        return strcmp(a->name, b->name);
    return a->port_count != b->port_count ? compare_sizes(a->port_count, b->port_count)
                                          : compare_sizes(a->place, b->place);
}

static int by_like_and_value(const void *left, const void *right)
{
    const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;

    return by_like(a, b) ? by_like(a, b) : strcmp(a->value, b->value);
}

/* Between values that as many have: negative if a is the worse, and 0 if there is no telling. */
static int compare_worth(enum fact fact, const char *a, const char *b)
{
    if (fact == FACT_STATE)
        return !strcmp(a, "active") - !strcmp(b, "active");
    if (fact_infos[fact].is_number)
        return (number_of(a) > number_of(b)) - (number_of(a) < number_of(b));
    return 0;
}

/* The members are alike, and sorted by value. */
static void vote(struct member *const *like, size_t count, enum fact fact)
{
    const struct member *usual = NULL, *rival = NULL;
    size_t most = 0;

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !strcmp(like[end]->value, like[first]->value))
            end++;
        int order = compare_sizes(end - first, most);
        if (!order)
            order = compare_worth(fact, like[first]->value, usual->value);
        if (order > 0) {
            usual = like[first];
            most = end - first;
            rival = NULL;
        } else if (!order) {
            rival = like[first];
        }
    }
    if (rival) {
        const struct topic topic = {rival->check, fact_infos[fact].subject, "fleet",
                                    .device = is_port_fact(fact) ? rival->facts->name : ""};

        add_problem(&topic, (struct problem){LEVEL_WARN, "no majority", "say with --expect which is right"},
                    "%s%s on %zu of %zu hosts, and %s on as many, such as %s", fact_infos[fact].title,
                    rival->value, most, count, usual->value, usual->check->host.name);
        return;
    }
    for (size_t i = 0; usual && i < count; i++) {
        /* A port that is in use where most are not is no fault. */
        if (!strcmp(like[i]->value, usual->value) || (fact == FACT_STATE && !is_active(usual->facts)))
            continue;
        like[i]->usual = usual->value;
        like[i]->usual_count = most;
        like[i]->like_count = count;
    }
}

/* Whether all the ports of a host, from this one on, are odd in the same way. */
static bool is_whole_host(const struct member *first, enum fact fact)
{
    if (first->place || first->port_count < 2 || (fact != FACT_FIRMWARE && fact != FACT_DRIVER))
        return false;
    for (const struct member *port = first; port < first + first->port_count; port++)
        if (!port->usual || strcmp(port->value, first->value) != 0 || strcmp(port->usual, first->usual) != 0)
            return false;
    return true;
}

static void name_the_odd(const struct member *members, size_t count, enum fact fact)
{
    const struct fact_info *info = &fact_infos[fact];

    for (size_t i = 0; i < count; i++) {
        const struct member *odd = &members[i];

        if (!odd->usual)
            continue;
        const bool is_whole = is_whole_host(odd, fact);
        add_odd_fact(odd->check, is_port_fact(fact) && !is_whole ? odd->facts->name : "", fact,
                     "%s%s%s, where %zu of %zu hosts have %s", info->title, odd->value, info->unit,
                     odd->usual_count, odd->like_count, fact == FACT_STATE ? "it active" : odd->usual);
        if (is_whole)
            i += odd->port_count - 1;
    }
}

/* `order` has room for a pointer to each member. */
static void compare_fact(struct member *members, size_t count, struct member **order, enum fact fact)
{
    size_t known = 0;

    for (struct member *member = members; member < members + count; member++) {
        member->value = member->facts->values[fact];
        member->usual = NULL;
        if (*member->value)
            order[known++] = member;
    }
    qsort(order, known, sizeof(struct member *), by_like_and_value);
    for (size_t first = 0, end = 0; first < known; first = end) {
        while (end < known && !by_like(order[end], order[first]))
            end++;
        vote(order + first, end - first, fact);
    }
    name_the_odd(members, count, fact);
}

static void forget_rare_names(struct member **order, size_t count, size_t host_count)
{
    qsort(order, count, sizeof(struct member *), by_like_and_value);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !strcmp(order[end]->facts->name, order[first]->facts->name))
            end++;
        for (size_t i = first; i < end && 2 * (end - first) <= host_count; i++)
            order[i]->name = "";
    }
}

/* A host that calls its ports otherwise than the rest is compared with those in the same places. */
static void borrow_names(struct member *members, size_t count)
{
    for (struct member *port = members; port < members + count; port++)
        for (const struct member *other = members; other < members + count && !*port->name; other++)
            if (other->place == port->place && other->port_count == port->port_count)
                port->name = other->name;
}

static void compare_all(struct host_check *checks, size_t count, struct member *members,
                        struct member **order)
{
    size_t ports = 0, hosts_with_ports = 0;

    for (size_t i = 0; i < count; i++)
        members[i] = (struct member){.check = &checks[i], .facts = &checks[i].host, .name = ""};
    for (enum fact fact = 0; !is_port_fact(fact); fact++)
        compare_fact(members, count, order, fact);
    for (struct host_check *check = checks; check < checks + count; check++) {
        hosts_with_ports += port_count_of(check) > 0;
        for (size_t place = 0; place < port_count_of(check); place++, ports++) {
            const struct facts *port = &ports_of(check)[place];

            members[ports] =
                (struct member){check, port, port->name, place, port_count_of(check), .value = ""};
            order[ports] = &members[ports];
        }
    }
    forget_rare_names(order, ports, hosts_with_ports);
    borrow_names(members, ports);
    for (enum fact fact = FACT_STATE; fact < FACT_COUNT; fact++)
        compare_fact(members, ports, order, fact);
}

bool fleet_compare(struct host_check *checks, size_t count, struct error *error)
{
    size_t room = count + 1;

    for (size_t i = 0; i < count; i++)
        room += port_count_of(&checks[i]);
    struct member *members = calloc(room, sizeof *members);
    struct member **order = calloc(room, sizeof(struct member *));
    const bool ok = members && order;

    if (ok)
        compare_all(checks, count, members, order);
    free(members);
    free(order);
    return ok || out_of_memory(error);
}
