#include "cli/options.h"

#include "cmd/mesh/schedule.h"
#include "util/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ON(command) (1U << COMMAND_##command)
#define TRAFFIC (ON(BW) | ON(LAT) | ON(DEPTH) | ON(RNR) | ON(LOAD) | ON(PATHS))
#define RUNS (TRAFFIC | ON(CONNECT) | ON(REGISTER))
#define TESTS (RUNS | ON(MESH))
#define CLIENTS (RUNS | ON(CHECK))
#define ENDS (TESTS | ON(CHECK) | ON(SERVER))
#define EVERY ((1U << COMMAND_COUNT) - 1)

#define AT(member) offsetof(struct options, member)
#define FLAG(member) OPTION_FLAG, AT(member), 0, 1
#define TEXT(member) OPTION_TEXT, AT(member), 0, 0
#define SPECIAL(kind, member) OPTION_##kind, AT(member), 0, 0

/* clang-format off */
static const struct setting mesh_pattern = {.name = "pattern", .kind = VALUE_WORD, .offset = SIZE_MAX, .max = MESH_BISECTION, .words = mesh_pattern_names};
static const struct setting mesh_test = {.name = "test", .kind = VALUE_WORD, .offset = SIZE_MAX, .max = TEST_LAT, .words = mesh_test_names};

static const struct option_spec others[] = {
    {"all", 'a', NULL, TRAFFIC | ON(MESH) | ON(REGISTER), SPECIAL(ALL_SIZES, test), "the same as --size 2..8M", NULL, NULL},
    {"dscp", 0, "N", TRAFFIC | ON(MESH), SPECIAL(DSCP, test), "the same as --tos with 4 x N; it takes a list or a range too", NULL, NULL},
    {"repeat", 0, "N", TESTS, OPTION_COUNT, AT(test.repeat), 1, MAX_REPEATS, "runs of each point", NULL, NULL},
    {"interval", 0, "TIME", TRAFFIC, OPTION_DURATION, AT(test.interval), 10 * MILLISECOND, 86400 * SECOND, "also give a row this often", NULL, NULL},
    {"flows", 0, "N", ON(PATHS), OPTION_COUNT, AT(test.flows), 1, MAX_FLOWS, "flow labels to try, from 1", "64", NULL},
    {"label", 0, "TEXT", TESTS, SPECIAL(LABEL, test.label), "goes into every row", NULL, NULL},
    {"min-gbit", 0, "N|N%", TESTS & ~ON(CONNECT), SPECIAL(MIN_GBIT, test.thresholds), "exit 3 below this many Gbit/s, or percent of the line rate", NULL, NULL},
    {"min-rate", 0, "N", TESTS, OPTION_RATE, AT(test.thresholds.min_rate), 1, RATE_UNIT * 1000000000000, "exit 3 below this many messages a second", NULL, NULL},
    {"max-p50", 0, "TIME", TESTS, OPTION_DURATION, AT(test.thresholds.max_p50), 1, 3600 * SECOND, "exit 3 if the median latency is above this", NULL, NULL},
    {"max-p99", 0, "TIME", TESTS, OPTION_DURATION, AT(test.thresholds.max_p99), 1, 3600 * SECOND, "exit 3 if the 99th percentile is above this", NULL, NULL},
    {"max-errors", 0, "N", TESTS, OPTION_MAX_ERRORS, AT(test.thresholds.max_errors), 0, INT64_C(1) << 60, "exit 3 above this many retransmissions, link errors and lost messages", NULL, NULL},
    {"strict", 0, NULL, TESTS, FLAG(test.thresholds.strict), "thresholds hold for every repeat, direction and QP; an unmeasured point or a lost message fails", NULL, NULL},

    {"device", 'd', "NAME[:PORT]", ENDS | ON(DEVICES), TEXT(net.devices), "RDMA device of this end", NULL, NULL},
    {"ib-port", 'i', "N", ENDS, OPTION_COUNT, AT(ib_port), 1, 255, "port of that device", NULL, NULL},
    {"server-device", 0, "NAME[:PORT]", CLIENTS, TEXT(net.server_devices), "RDMA device of the server", NULL, NULL},
    {"gid-index", 'x', "N", ENDS, OPTION_COUNT, AT(net.gid_index), 0, 255, "GID of this end, with --tcp", "the RoCE v2 one", NULL},
    {"bind", 0, "ADDRESS", CLIENTS | ON(SERVER), TEXT(net.sources), "address of this end", NULL, NULL},
    {"port", 'p', "N", CLIENTS | ON(SERVER), OPTION_COUNT, AT(net.port), 1, 65535, "the server's port", "18615", NULL},
    {"tcp", 0, NULL, ENDS, FLAG(net.tcp), "control connection over TCP, not rdma_cm; a client follows its server", NULL, NULL},
    {"all-rails", 0, NULL, TRAFFIC, FLAG(net.all_rails), "run on every pair of ports that share a subnet or have a route", NULL, NULL},
    {"cpus", 0, "LIST", TRAFFIC | ON(MESH) | ON(SERVER), TEXT(net.cpus), "CPUs of this end, such as 0-3,8", "cores near the device", NULL},
    {"server-cpus", 0, "LIST", TRAFFIC, TEXT(net.server_cpus), "CPUs of the server", NULL, NULL},
    {"gpu", 0, "GPU", ENDS & ~ON(CONNECT), TEXT(net.gpus), "this end's buffers in GPU memory: an index, a PCI address or near", NULL, NULL},
    {"server-gpu", 0, "GPU", TRAFFIC | ON(CHECK), TEXT(net.server_gpus), "the server's buffers in GPU memory", NULL, NULL},
    {"mmap", 0, "FILE", TRAFFIC | ON(REGISTER) | ON(SERVER), TEXT(net.file.path), "this end's buffers in a file or device, which is overwritten", NULL, NULL},
    {"mmap-offset", 0, "SIZE", TRAFFIC | ON(REGISTER) | ON(SERVER), OPTION_SIZE, AT(net.file.offset), 0, KIB * KIB * GIB, "where in it they start; whole pages", "0", NULL},
    {"timeout", 0, "TIME", ENDS, OPTION_DURATION, AT(net.timeout), 100 * MILLISECOND, MAX_TIMEOUT_SECONDS * SECOND, "how long a silent peer is waited for", "3s", NULL},
    {"key-file", 0, "FILE", ENDS, TEXT(net.key_file), "both ends must hold this secret", NULL, NULL},
    {"exclusive", 0, NULL, CLIENTS, FLAG(net.exclusive), "wait until the server's port has no other client, and keep it so", NULL, NULL},

    {"ssh", 0, NULL, CLIENTS & ~ON(REGISTER), FLAG(launch.ssh), "start the server on HOST for this run", NULL, NULL},
    {"ssh-command", 0, "CMD", (CLIENTS & ~ON(REGISTER)) | ON(MESH), TEXT(launch.ssh_command), "in place of ssh; it is called as CMD HOST COMMAND", NULL, NULL},
    {"hosts", 0, "LIST", ON(MESH) | ON(CHECK), TEXT(launch.hosts), "start on these hosts through ssh: node[01-16],gpu7 or @FILE", NULL, NULL},
    {"rank", 0, "N", ON(MESH), OPTION_COUNT, AT(launch.rank), 0, MAX_RANKS - 1, "this process's rank, in a job that something else starts", "the launcher's", NULL},
    {"ranks", 0, "N", ON(MESH), OPTION_COUNT, AT(launch.ranks), 1, MAX_RANKS, "the number of ranks in that job", "the launcher's", NULL},
    {"coordinator", 0, "HOST[:PORT]", ON(MESH), TEXT(launch.coordinator), "where its rank 0 listens", "the launcher's", NULL},

    {"expect", 0, "KEY=VALUE,...", ON(CHECK), TEXT(check.expect), "what each host must have: ports, gbit, pcie, mtu, firmware", NULL, NULL},
    {"strict", 0, NULL, ON(CHECK), FLAG(check.strict), "a warning fails too", NULL, NULL},
    {"loopback", 0, NULL, ON(CHECK), FLAG(check.loopback), "also measure each NIC against each NUMA node and GPU", NULL, NULL},
    {"dscp", 0, "N", ON(CHECK), OPTION_COUNT, AT(check.dscp), 0, 63, "test the path with this DSCP", NULL, NULL},
    {"all-rails", 0, NULL, ON(CHECK), FLAG(net.all_rails), "test every pair of ports that share a subnet or have a route", NULL, NULL},
    {"json", 0, "FILE", ON(CHECK), TEXT(files.json), "the findings as JSON; - is standard output", NULL, NULL},
    {"prom", 0, "FILE", ON(CHECK), TEXT(files.prom), "a textfile for node_exporter", NULL, NULL},

    {"pattern", 0, "WORD", ON(MESH), SPECIAL(WORD, mesh.pattern), "who sends to whom", "pairs", &mesh_pattern},
    {"test", 0, "WORD", ON(MESH), SPECIAL(WORD, mesh.test), "what to measure on each path", "bw", &mesh_test},
    {"receiver", 0, "RANK", ON(MESH), OPTION_COUNT, AT(mesh.receiver), 0, MAX_RANKS - 1, "the rank that an incast goes to", "0", NULL},
    {"groups", 0, "FILE", ON(MESH), TEXT(mesh.groups), "lines of HOST GROUP, such as each host's leaf switch", NULL, NULL},
    {"tolerance", 0, "PERCENT", ON(MESH), SPECIAL(PERCENT, mesh.tolerance), "a path worse by more is slow (20; 100 for lat); if given, exit 3", NULL, NULL},
    {"barrier-timeout", 0, "TIME", ON(MESH), OPTION_DURATION, AT(mesh.barrier_timeout), SECOND, 86400 * SECOND, "how long a late rank is waited for", "90s", NULL},

    {"once", 0, NULL, ON(SERVER), FLAG(server.once), "exit after one client", NULL, NULL},
    {"max-memory", 0, "SIZE", ON(SERVER), OPTION_SIZE, AT(server.max_memory), 1, KIB * KIB * GIB, "what all clients may pin together", "a quarter of the memory", NULL},
    {"max-clients", 0, "N", ON(SERVER), OPTION_COUNT, AT(server.max_clients), 1, 65536, "clients at once", "64", NULL},
    {"allow", 0, "CIDR,...", ON(SERVER), SPECIAL(SUBNETS, server), "serve only these subnets", "any", NULL},

    {"csv", 0, "FILE", TESTS, TEXT(files.csv), "a row for each point and repeat; - is standard output", NULL, NULL},
    {"json", 0, "FILE", TESTS, TEXT(files.json), "the same rows as JSON", NULL, NULL},
    {"histogram", 0, "FILE", TESTS, TEXT(files.histogram), "the latency buckets, as CSV", NULL, NULL},
    {"prom", 0, "FILE", TESTS, TEXT(files.prom), "a textfile for node_exporter", NULL, NULL},
    {"append", 0, NULL, TESTS, FLAG(files.append), "add to the CSV, JSON and histogram files", NULL, NULL},
    {"plan", 0, "FILE", RUNS, TEXT(plan), "run the named sweeps of a file, or a ready plan: acceptance, caches, depth or rnr", NULL, NULL},
    {"dry-run", 0, NULL, RUNS, FLAG(dry_run), "list the points and their time, and run nothing", NULL, NULL},

    {"json", 0, NULL, ON(DEVICES), FLAG(as_json), "as JSON, to standard output or FILE", NULL, NULL},
    {"html", 0, "FILE", ON(REPORT), TEXT(html), "the page to write; - is standard output", NULL, NULL},
    {"figures", 0, "LIST", ON(COMPARE), SPECIAL(FIGURES, compare), "the figures to judge, such as bandwidth,p99.9", "bandwidth or rate, p50, p99", NULL},
    {"tolerance", 0, "[FIGURE=]N", ON(COMPARE), SPECIAL(TOLERANCES, compare), "a change of up to N percent is no regression", "5", NULL},
    {"strict", 0, NULL, ON(COMPARE), FLAG(compare.strict), "exit 3 if NEW has no figures for a point of OLD", NULL, NULL},
    {"help", 'h', NULL, EVERY, SPECIAL(HELP, test), "show this help", NULL, NULL},
};
/* clang-format on */

static struct option_spec option_for(const struct setting *setting)
{
    static const char *const arguments[] = {
        [VALUE_WORD] = "WORD", [VALUE_COUNT] = "N",        [VALUE_SIZE] = "SIZE",   [VALUE_DURATION] = "TIME",
        [VALUE_RATE] = "N",    [VALUE_RNR_TIMER] = "TIME", [VALUE_MIX] = "CLASSES",
    };

    return (struct option_spec){.name = setting->name,
                                .letter = setting->letter,
                                .argument = arguments[setting->kind],
                                .commands = TESTS,
                                .kind = OPTION_SETTING,
                                .offset = AT(test),
                                .help = setting->help,
                                .setting = setting};
}

size_t options_of(enum command command, struct option_spec list[MAX_OPTIONS])
{
    size_t count = 0;

    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (settings[i].help && (TESTS & 1U << command) &&
            (command == COMMAND_MESH || test_takes(&test_traits[command], settings[i].name)))
            list[count++] = option_for(&settings[i]);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i].commands & 1U << command)
            list[count++] = others[i];
    return count;
}

static bool find_exactly(enum command command, const char *name, struct option_spec *found)
{
    struct option_spec list[MAX_OPTIONS];

    for (size_t i = options_of(command, list); i--;)
        if (!strcmp(list[i].name, name)) {
            *found = list[i];
            return true;
        }
    return false;
}

/* How many pairs of neighbouring letters two names have in common, as a share of them all. */
static double likeness(const char *a, const char *b)
{
    size_t shared = 0;

    for (size_t i = 0; a[i] && a[i + 1]; i++)
        shared += strstr(b, (char[]){a[i], a[i + 1], '\0'}) != NULL;
    return 2.0 * (double)(shared + (*a == *b)) / (double)(strlen(a) + strlen(b));
}

bool option_find(enum command command, const char *name, struct option_spec *found, struct error *error)
{
    struct option_spec list[MAX_OPTIONS];
    const char *nearest = NULL;
    double best = 0.45;

    if (find_exactly(command, name, found))
        return true;
    if (command == COMMAND_SERVER && find_exactly(COMMAND_BW, name, found))
        return fail(error, "a server takes no test options; give --%s to the client", name);
    for (enum command other = COMMAND_BW; other < COMMAND_COUNT; other++)
        if (find_exactly(other, name, found))
            return fail(error, "--%s does not apply to this command; see --help", name);
    for (size_t i = options_of(command, list); i--;)
        if (likeness(name, list[i].name) > best) {
            best = likeness(name, list[i].name);
            nearest = list[i].name;
        }
    /* Spelling would lead from --min-bw to --min-rate, whose unit lets almost any link pass. */
    if (nearest && !strncmp(name, "min-b", strlen("min-b")))
        nearest = "min-gbit";
    return nearest ? fail(error, "there is no option --%.60s; did you mean --%s?", name, nearest)
                   : fail(error, "there is no option --%.60s; see --help", name);
}

bool option_is_per_sweep(const struct option_spec *option)
{
    return option->offset < AT(test) + sizeof(struct test_sweep);
}

struct options options_defaults(void)
{
    return (struct options){
        .test = {.repeat = UNSET, .interval = UNSET},
        .net = net_options_defaults(),
        .server = server_defaults(),
        .mesh = {UNSET, UNSET, UNSET, UNSET, NAN, NULL},
        .launch = {.rank = UNSET, .ranks = UNSET},
        .check = {.dscp = UNSET},
        .ib_port = UNSET,
        .compare = compare_defaults(),
    };
}

static bool read_number(const struct option_spec *option, enum value_kind kind, const char *value,
                        int64_t *number, struct error *error)
{
    const struct setting like = {
        .name = option->name, .kind = kind, .offset = SIZE_MAX, .min = option->min, .max = option->max};

    return setting_parse(&like, value, number, error);
}

static bool read_flag(const struct option_spec *option, const char *value, bool *flag, struct error *error)
{
    struct option_spec either = *option;
    int64_t number = 1;

    either.max = 1;
    const bool ok = !value || read_number(&either, VALUE_SWITCH, value, &number, error);
    *flag = number;
    return ok;
}

static bool read_share(const char *value, double *number, bool *is_percent)
{
    struct phrase text = phrase("%s", value);
    const size_t length = strlen(text.text);

    *is_percent = length && text.text[length - 1] == '%';
    text.text[length - *is_percent] = '\0';
    return parse_decimal(text_trim(text.text), number);
}

static bool read_min_gbit(const char *value, struct thresholds *thresholds, struct error *error)
{
    bool is_percent;
    double number;

    if (!read_share(value, &number, &is_percent) || (is_percent && number > 100))
        return fail(
            error,
            "--min-gbit takes Gbit/s, such as 380, or a share of the line rate, such as 90%%; not '%.80s'",
            value);
    thresholds->has_min_gbit = true;
    thresholds->min_gbit = is_percent ? 0 : number;
    thresholds->min_line_percent = is_percent ? number : 0;
    return true;
}

static bool read_label(const char *value, char *label, struct error *error)
{
    text_copy(label, LABEL_SIZE, value);
    text_clean(label);
    if (strcmp(label, value) != 0)
        return fail(error, "--label takes one line of UTF-8 text, up to %d bytes", LABEL_SIZE - 1);
    return true;
}

static bool read_subnets(const char *value, struct server_options *server, struct error *error)
{
    const char *item = value;

    for (;;) {
        const int length = (int)strcspn(item, ",");
        struct phrase text = phrase("%.*s", length, item);

        if (server->allowed_count == MAX_ALLOWED)
            return fail(error, "--allow takes up to %d subnets", MAX_ALLOWED);
        if (!subnet_parse(text_trim(text.text), &server->allowed[server->allowed_count]))
            return fail(error, "--allow takes subnets such as 10.1.0.0/16 or fd00::/8, not '%s'", text.text);
        server->allowed_count++;
        if (!item[length])
            return true;
        item += length + 1;
    }
}

static bool sweep_all_sizes(const struct option_spec *option, const char *value, struct sweep *sweep,
                            struct error *error)
{
    bool wanted;

    if (!read_flag(option, value, &wanted, error))
        return false;
    if (!wanted)
        return true;
    if (!sweep_parse(sweep, SETTING_OF(size), "2..8M", error))
        return false;
    sweep->axes[SETTING_size].preset = true;
    return true;
}

bool option_apply(const struct option_spec *option, const char *value, struct options *options,
                  struct error *error)
{
    void *field = (char *)options + option->offset;

    if (option->argument && (!value || (!*value && option->kind != OPTION_LABEL)))
        return fail(error, "--%s needs a value", option->name);
    if (option->kind == OPTION_FLAG)
        return read_flag(option, value, field, error);
    if (option->kind == OPTION_ALL_SIZES)
        return sweep_all_sizes(option, value, &options->test.sweep, error);
    value = value ? value : "1";
    switch (option->kind) {
    case OPTION_SETTING:
        return sweep_parse(&options->test.sweep, option->setting, value, error);
    case OPTION_DSCP:
        return sweep_parse_dscp(&options->test.sweep, value, error);
    case OPTION_TEXT:
        *(const char **)field = value;
        if (!strncmp(value, "--", 2))
            return fail(error, "--%s needs a value before '%.80s'", option->name, value);
        return true;
    case OPTION_WORD:
        return setting_parse(option->setting, value, field, error);
    case OPTION_COUNT:
        return read_number(option, VALUE_COUNT, value, field, error);
    case OPTION_SIZE:
        return read_number(option, VALUE_SIZE, value, field, error);
    case OPTION_DURATION:
        return read_number(option, VALUE_DURATION, value, field, error);
    case OPTION_RATE:
        return read_number(option, VALUE_RATE, value, field, error);
    case OPTION_MAX_ERRORS:
        options->test.thresholds.has_max_errors = true;
        return read_number(option, VALUE_COUNT, value, field, error);
    case OPTION_PERCENT:
        if (!read_share(value, field, &(bool){false}))
            return fail(error, "--%s takes a percentage, not '%.80s'", option->name, value);
        return true;
    case OPTION_LABEL:
        return read_label(value, field, error);
    case OPTION_MIN_GBIT:
        return read_min_gbit(value, field, error);
    case OPTION_FIGURES:
        return compare_parse_figures(value, field, error);
    case OPTION_TOLERANCES:
        return compare_parse_tolerance(value, field, error);
    case OPTION_SUBNETS:
        return read_subnets(value, field, error);
    default:
        return true;
    }
}
