#include "cli/options.h"

#include "cmd/mesh/schedule.h"
#include "util/units.h"
#include "verbs/ud_qps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ON(command) (1U << COMMAND_##command)
#define TRAFFIC (ON(BW) | ON(LAT) | ON(DEPTH) | ON(RNR) | ON(LOAD) | ON(PATHS) | ON(TUNE))
#define RUNS (TRAFFIC | ON(CONNECT) | ON(REGISTER))
#define TESTS (RUNS | ON(MESH))
#define CLIENTS (RUNS | ON(CHECK))
#define ENDS (TESTS | ON(CHECK) | ON(SERVER))
#define EVERY ((1U << COMMAND_COUNT) - 1)

#define AT(member) offsetof(struct options, member)
#define SPECIAL(its_kind, member) .kind = OPTION_##its_kind, .offset = AT(member)
#define FLAG(member) SPECIAL(FLAG, member)
#define TEXT(member) SPECIAL(TEXT, member)
#define NUMBER(its_kind, member, least, most) SPECIAL(its_kind, member), .min = (least), .max = (most)
#define LATENCY(percentile) SPECIAL(LATENCY, test.thresholds), .min = (percentile)

/* clang-format off */
static const struct setting mesh_pattern = {.name = "pattern", .kind = VALUE_WORD, .offset = SIZE_MAX, .max = MESH_SAMPLE, .words = mesh_pattern_names};
static const struct setting mesh_collective = {.name = "collective", .kind = VALUE_WORD, .offset = SIZE_MAX, .max = 2, .words = collective_names};
static const struct setting mesh_test = {.name = "test", .kind = VALUE_WORD, .offset = SIZE_MAX, .max = TEST_LAT, .words = mesh_test_names};

static const struct option_spec others[] = {
    {.name = "all", .letter = 'a', .commands = (TRAFFIC & ~ON(TUNE)) | ON(MESH) | ON(REGISTER), .group = GROUP_TRAFFIC,
     SPECIAL(ALL_SIZES, test),
     .help = "the same as --size 2..8M"},
    {.name = "dscp", .argument = "N", .commands = TRAFFIC | ON(MESH) | ON(ACCEPT), .group = GROUP_FABRIC, SPECIAL(DSCP, test),
     .help = "the same as --tos with 4 x N; it takes a list or a range too"},
    {.name = "repeat", .argument = "N", .commands = TESTS, .group = GROUP_LENGTH,
     NUMBER(COUNT, test.repeat, 1, MAX_REPEATS),
     .help = "runs of each point"},
    {.name = "precision", .argument = "PERCENT", .commands = RUNS & ~ON(TUNE), .group = GROUP_LENGTH,
     SPECIAL(PERCENT, test.precision),
     .help = "repeat each point until its mean is known that closely, or --repeat (30) is reached"},
    {.name = "interval", .argument = "TIME", .commands = (TRAFFIC & ~ON(TUNE)) | ON(MESH), .group = GROUP_LENGTH,
     NUMBER(DURATION, test.interval, 10 * MILLISECOND, 86400 * SECOND),
     .help = "also give a row this often"},
    {.name = "flows", .argument = "N", .commands = ON(PATHS), NUMBER(COUNT, test.flows, 1, MAX_FLOWS),
     .help = "flow labels to try, from 1", .by_default = "64"},
    {.name = "label", .argument = "TEXT", .commands = TESTS | ON(ACCEPT), .group = GROUP_FILES, SPECIAL(LABEL, test.label),
     .help = "goes into every row"},
    {.name = "min-gbit", .argument = "N|N%", .commands = (TESTS & ~ON(CONNECT)) | ON(ACCEPT), .group = GROUP_THRESHOLDS,
     SPECIAL(MIN_GBIT, test.thresholds),
     .help = "exit 3 below this many Gbit/s, or percent of the line rate"},
    {.name = "min-rate", .argument = "N", .commands = TESTS, .group = GROUP_THRESHOLDS,
     NUMBER(RATE, test.thresholds.min_rate, 1, RATE_UNIT * 1000000000000),
     .help = "exit 3 below this many messages a second"},
    {.name = "max-p50", .argument = "TIME", .commands = TESTS | ON(ACCEPT), .group = GROUP_THRESHOLDS, LATENCY(PERCENTILE_50),
     .help = "exit 3 if the median latency is above this"},
    {.name = "max-p99", .argument = "TIME", .commands = TESTS | ON(ACCEPT), .group = GROUP_THRESHOLDS, LATENCY(PERCENTILE_99),
     .help = "exit 3 if the 99th percentile is above this"},
    {.name = "max-p999", .argument = "TIME", .commands = TESTS, .group = GROUP_THRESHOLDS, LATENCY(PERCENTILE_999),
     .help = "exit 3 if the 99.9th percentile is above this"},
    {.name = "max-errors", .argument = "N", .commands = TESTS | ON(ACCEPT), .group = GROUP_THRESHOLDS,
     NUMBER(MAX_ERRORS, test.thresholds.max_errors, 0, INT64_C(1) << 60),
     .help = "allow this many retransmissions, link errors, lost messages and rejects"},
    {.name = "strict", .commands = TESTS, .group = GROUP_THRESHOLDS, FLAG(test.thresholds.strict),
     .help = "thresholds hold for every repeat and interval, rates for every direction and QP; a warning fails"},

    {.name = "device", .letter = 'd', .argument = "NAME[:PORT]", .commands = ENDS | ON(DEVICES) | ON(ACCEPT) | ON(WATCH), .group = GROUP_ENDS,
     TEXT(net.devices),
     .help = "RDMA device of this end"},
    {.name = "ib-port", .letter = 'i', .argument = "N", .commands = ENDS | ON(WATCH), .group = GROUP_ENDS,
     NUMBER(COUNT, ib_port, 1, 255),
     .help = "port of that device"},
    {.name = "server-device", .argument = "NAME[:PORT]", .commands = CLIENTS | ON(WATCH), .group = GROUP_ENDS,
     TEXT(net.server_devices),
     .help = "RDMA device of the server"},
    {.name = "gid-index", .letter = 'x', .argument = "N", .commands = ENDS | ON(ACCEPT) | ON(WATCH), .group = GROUP_ENDS,
     NUMBER(COUNT, net.gid_index, 0, 255),
     .help = "GID of this end, with --tcp", .by_default = "the RoCE v2 one"},
    {.name = "bind", .argument = "ADDRESS", .commands = CLIENTS | ON(SERVER) | ON(WATCH), .group = GROUP_ENDS, TEXT(net.sources),
     .help = "address of this end"},
    {.name = "port", .letter = 'p', .argument = "N", .commands = CLIENTS | ON(SERVER) | ON(WATCH), .group = GROUP_ENDS,
     NUMBER(COUNT, net.port, 1, 65535),
     .help = "the server's port", .by_default = "18615"},
    {.name = "tcp", .commands = ENDS | ON(ACCEPT) | ON(WATCH), .group = GROUP_ENDS, FLAG(net.tcp),
     .help = "control connection over TCP, not rdma_cm; a client follows its server"},
    {.name = "all-rails", .commands = TRAFFIC | ON(MESH), .group = GROUP_ENDS, FLAG(net.all_rails),
     .help = "run on every pair of ports that share a subnet or have a route"},
    {.name = "cpus", .argument = "LIST", .commands = TRAFFIC | ON(MESH) | ON(SERVER) | ON(ACCEPT), .group = GROUP_ENDS,
     TEXT(net.cpus),
     .help = "CPUs of this end, such as 0-3,8", .by_default = "cores near the device"},
    {.name = "server-cpus", .argument = "LIST", .commands = TRAFFIC, .group = GROUP_ENDS, TEXT(net.server_cpus),
     .help = "CPUs of the server"},
    {.name = "gpu", .argument = "GPU", .commands = (ENDS & ~ON(CONNECT)) | ON(ACCEPT), .group = GROUP_MEMORY, TEXT(net.gpus),
     .help = "this end's buffers in GPU memory: an index, a PCI address or near"},
    {.name = "server-gpu", .argument = "GPU", .commands = TRAFFIC | ON(CHECK), .group = GROUP_MEMORY,
     TEXT(net.server_gpus),
     .help = "the server's buffers in GPU memory"},
    {.name = "mmap", .argument = "FILE", .commands = TRAFFIC | ON(REGISTER) | ON(SERVER), .group = GROUP_MEMORY,
     TEXT(net.file.path),
     .help = "this end's buffers in a file or device, which is overwritten"},
    {.name = "mmap-offset", .argument = "SIZE", .commands = TRAFFIC | ON(REGISTER) | ON(SERVER), .group = GROUP_MEMORY,
     NUMBER(SIZE, net.file.offset, 0, KIB * KIB * GIB),
     .help = "where in it they start; whole pages", .by_default = "0"},
    {.name = "timeout", .argument = "TIME", .commands = ENDS | ON(ACCEPT) | ON(WATCH), .group = GROUP_ENDS,
     NUMBER(DURATION, net.timeout, 100 * MILLISECOND, MAX_TIMEOUT_SECONDS * SECOND),
     .help = "how long a silent peer is waited for", .by_default = "3s"},
    {.name = "key-file", .argument = "FILE", .commands = ENDS | ON(ACCEPT) | ON(WATCH), .group = GROUP_ENDS, TEXT(net.key_file),
     .help = "both ends must hold this secret"},
    {.name = "exclusive", .commands = CLIENTS, .group = GROUP_ENDS, FLAG(net.exclusive),
     .help = "wait until the server's port has no other client, and keep it so"},

    {.name = "ssh", .commands = CLIENTS & ~ON(REGISTER), .group = GROUP_ENDS, FLAG(launch.ssh),
     .help = "start the server on HOST for this run"},
    {.name = "ssh-command", .argument = "CMD", .commands = (CLIENTS & ~ON(REGISTER)) | ON(MESH) | ON(ACCEPT), .group = GROUP_ENDS,
     TEXT(launch.ssh_command),
     .help = "in place of ssh; it is called as CMD HOST COMMAND"},
    {.name = "hosts", .argument = "LIST", .commands = ON(MESH) | ON(CHECK) | ON(ACCEPT), TEXT(launch.hosts),
     .help = "start on these hosts through ssh: node[01-16],gpu7 or @FILE"},
    {.name = "rank", .argument = "N", .commands = ON(MESH) | ON(ACCEPT), .group = GROUP_ENDS,
     NUMBER(COUNT, launch.rank, 0, MAX_RANKS - 1),
     .help = "this process's rank, in a job that something else starts", .by_default = "the launcher's"},
    {.name = "ranks", .argument = "N", .commands = ON(MESH) | ON(ACCEPT), .group = GROUP_ENDS,
     NUMBER(COUNT, launch.ranks, 1, MAX_RANKS),
     .help = "the number of ranks in that job", .by_default = "the launcher's"},
    {.name = "coordinator", .argument = "HOST[:PORT]", .commands = ON(MESH) | ON(ACCEPT), .group = GROUP_ENDS,
     TEXT(launch.coordinator),
     .help = "where its rank 0 listens", .by_default = "the launcher's"},

    {.name = "suspects", .argument = "FILE", .commands = ON(CHECK) | ON(ACCEPT), .group = GROUP_FILES,
     TEXT(check.suspects),
     .help = "what to repair, as CSV: host, device, part, cause and evidence"},
    {.name = "listen", .argument = "[ADDRESS]:PORT", .commands = ON(WATCH), TEXT(watch.listen),
     .help = "serve /metrics for Prometheus"},
    {.name = "allow", .argument = "CIDR,...", .commands = ON(WATCH), SPECIAL(SUBNETS, server),
     .help = "serve /metrics only to these subnets, or to any", .by_default = "all but public addresses"},
    {.name = "interval", .argument = "TIME", .commands = ON(WATCH),
     NUMBER(DURATION, watch.interval, MILLISECOND, 60 * SECOND),
     .help = "between two probes of one flow", .by_default = "2s"},
    {.name = "flows", .argument = "N", .commands = ON(WATCH), NUMBER(COUNT, watch.flows, 1, MAX_UD_FLOWS),
     .help = "flows on each rail to each host, which take turns", .by_default = "16"},
    {.name = "dscp", .argument = "N", .commands = ON(WATCH), NUMBER(COUNT, watch.dscp, 0, 63),
     .help = "of the probes; give that of your jobs"},
    {.name = "duration", .letter = 'D', .argument = "TIME", .commands = ON(WATCH),
     NUMBER(DURATION, watch.duration, 0, 86400 * SECOND),
     .help = "stop after this time", .by_default = "never"},

    {.name = "expect", .argument = "KEY=VALUE,...", .commands = ON(CHECK) | ON(ACCEPT), TEXT(check.expect),
     .help = "what each host must have: ports, gbit, pcie, mtu, firmware", .one_list = "ports=8,gbit=400"},
    {.name = "strict", .commands = ON(CHECK) | ON(ACCEPT), FLAG(check.strict),
     .help = "a warning fails too"},
    {.name = "loopback", .commands = ON(CHECK) | ON(ACCEPT), FLAG(check.loopback),
     .help = "also measure each NIC against each NUMA node and GPU"},
    {.name = "dscp", .argument = "N", .commands = ON(CHECK), .group = GROUP_FABRIC, NUMBER(COUNT, check.dscp, 0, 63),
     .help = "test the path with this DSCP"},
    {.name = "all-rails", .commands = ON(CHECK), .group = GROUP_ENDS, FLAG(net.all_rails),
     .help = "test every pair of ports that share a subnet or have a route"},
    {.name = "json", .argument = "FILE", .commands = ON(CHECK), .group = GROUP_FILES, TEXT(files.json),
     .help = "the findings as JSON; - is standard output"},
    {.name = "prom", .argument = "FILE", .commands = ON(CHECK), .group = GROUP_FILES, TEXT(files.prom),
     .help = "a textfile for node_exporter"},

    {.name = "pattern", .argument = "WORD", .commands = ON(MESH), SPECIAL(WORD, mesh.pattern),
     .help = "who sends to whom", .by_default = "pairs", .setting = &mesh_pattern},
    {.name = "collective", .argument = "WORD", .commands = ON(MESH), SPECIAL(WORD, mesh.collective),
     .help = "its traffic in lock step on each rail, with --transfer bytes a rank", .setting = &mesh_collective},
    {.name = "test", .argument = "WORD", .commands = ON(MESH), SPECIAL(WORD, mesh.test),
     .help = "what to measure on each path", .by_default = "bw", .setting = &mesh_test},
    {.name = "receiver", .argument = "RANK", .commands = ON(MESH), NUMBER(COUNT, mesh.receiver, 0, MAX_RANKS - 1),
     .help = "the rank that an incast goes to", .by_default = "0"},
    {.name = "rounds", .argument = "N", .commands = ON(MESH) | ON(ACCEPT), NUMBER(COUNT, mesh.rounds, 1, 65535),
     .help = "rounds of --pattern sample", .by_default = "by the number of hosts"},
    {.name = "groups", .argument = "FILE", .commands = ON(MESH) | ON(ACCEPT), TEXT(mesh.groups),
     .help = "lines of HOST GROUP, such as each host's leaf switch"},
    {.name = "tolerance", .argument = "PERCENT", .commands = ON(MESH) | ON(ACCEPT), SPECIAL(PERCENT, mesh.tolerance),
     .help = "a path that is worse than the usual by more is slow", .by_default = "20, or 100 for lat"},
    {.name = "barrier-timeout", .argument = "TIME", .commands = ON(MESH) | ON(ACCEPT), .group = GROUP_ENDS,
     NUMBER(DURATION, mesh.barrier_timeout, SECOND, 86400 * SECOND),
     .help = "how long a late rank is waited for", .by_default = "90s"},

    {.name = "once", .commands = ON(SERVER), FLAG(server.once),
     .help = "exit after one client"},
    {.name = "max-memory", .argument = "SIZE", .commands = ON(SERVER),
     NUMBER(SIZE, server.max_memory, 1, KIB * KIB * GIB),
     .help = "what all clients may pin together", .by_default = "a quarter of the memory"},
    {.name = "max-clients", .argument = "N", .commands = ON(SERVER), NUMBER(COUNT, server.max_clients, 1, 65536),
     .help = "clients at once", .by_default = "64"},
    {.name = "allow", .argument = "CIDR,...", .commands = ON(SERVER), SPECIAL(SUBNETS, server),
     .help = "serve only these subnets, or any", .by_default = "over TCP, all but public addresses"},

    {.name = "csv", .argument = "FILE", .commands = TESTS | ON(ACCEPT) | ON(WATCH), .group = GROUP_FILES, TEXT(files.csv),
     .help = "a row for each point and repeat; - is standard output"},
    {.name = "json", .argument = "FILE", .commands = TESTS | ON(ACCEPT) | ON(WATCH), .group = GROUP_FILES, TEXT(files.json),
     .help = "the same rows as JSON"},
    {.name = "histogram", .argument = "FILE", .commands = TESTS, .group = GROUP_FILES, TEXT(files.histogram),
     .help = "the latency buckets, as CSV"},
    {.name = "prom", .argument = "FILE", .commands = TESTS | ON(ACCEPT) | ON(WATCH), .group = GROUP_FILES, TEXT(files.prom),
     .help = "a textfile for node_exporter"},
    {.name = "append", .commands = TESTS | ON(WATCH), .group = GROUP_FILES, FLAG(files.append),
     .help = "add to the CSV, JSON and histogram files"},
    {.name = "quiet", .commands = TESTS | ON(COMPARE) | ON(ACCEPT) | ON(WATCH), .group = GROUP_FILES, FLAG(quiet),
     .help = "print only the answer and the verdict"},
    {.name = "plan", .argument = "FILE", .commands = RUNS & ~ON(TUNE), TEXT(plan),
     .help = "run the named sweeps of a file, or a ready plan: acceptance, caches, depth, kv-cache, rnr or training"},
    {.name = "dry-run", .commands = RUNS & ~ON(TUNE), FLAG(dry_run),
     .help = "list the points and their time, and run nothing"},

    {.name = "json", .commands = ON(DEVICES), FLAG(as_json),
     .help = "as JSON, to standard output or FILE"},
    {.name = "html", .argument = "FILE", .commands = ON(REPORT) | ON(ACCEPT), TEXT(html),
     .help = "the page to write; - is standard output"},
    {.name = "figures", .argument = "LIST", .commands = ON(COMPARE), SPECIAL(FIGURES, compare),
     .help = "the figures to judge, such as bandwidth,p99.9", .by_default = "bandwidth or rate, p50, p99"},
    {.name = "json", .argument = "FILE", .commands = ON(COMPARE), .group = GROUP_FILES, TEXT(compare.json),
     .help = "the comparison as JSON; - is standard output"},
    {.name = "tolerance", .argument = "[FIGURE=]N", .commands = ON(COMPARE), SPECIAL(TOLERANCES, compare),
     .help = "a change of up to N percent is no regression", .by_default = "5"},
    {.name = "strict", .commands = ON(COMPARE), FLAG(compare.strict),
     .help = "exit 3, not 4, if NEW has no figures for a point of OLD"},
    {.name = "help", .letter = 'h', .commands = EVERY, SPECIAL(HELP, test),
     .help = "show this help; --help=all lists every option"},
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
                                .group = setting->group,
                                .kind = OPTION_SETTING,
                                .offset = AT(test),
                                .help = setting->help,
                                .setting = setting};
}

size_t options_of(enum command command, struct option_spec list[MAX_OPTIONS])
{
    const struct command_spec *spec = &commands[command];
    size_t count = 0;

    for (const struct setting *setting = settings; spec->runs_test && setting < settings + SETTING_COUNT;
         setting++)
        if (setting->help && test_takes(&test_traits[spec->test], setting->name) &&
            (!spec->only_settings || text_has_word(spec->only_settings, setting->name)))
            list[count++] = option_for(setting);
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

/* What fio, iperf3, qperf and perftest call our options. By spelling, most would lead to another one. */
static const char *name_for_habit(const char *name)
{
    static const struct {
        const char *ours, *theirs;
    } habits[] = {
        {"depth", "tx-depth queue-depth iodepth qd tx_depth"},
        {"duration", "runtime time time_based run_infinitely"},
        {"warmup", "ramp_time ramp-time omit margin"},
        {"threads", "numjobs jobs"},
        {"qps", "parallel qp num-qps"},
        {"size", "bs blocksize length len msg_size msg-size"},
        {"op", "rw readwrite"},
        {"mix", "rwmixread rwmixwrite bssplit"},
        {"iters", "blockcount number_ios no_msgs count iterations"},
        {"rate", "rate_iops rate_limit bitrate bandwidth"},
        {"arrivals", "rate_process"},
        {"gap", "thinktime"},
        {"bidirectional", "bidir"},
        {"reverse", "reversed"},
        {"batch", "post_list iodepth_batch"},
        {"signal-every", "cq-mod cq_mod"},
        {"inline", "inline_size"},
        {"read-depth", "outs rd_atomic"},
        {"transport", "connection"},
        {"device", "ib-dev id loc_id"},
        {"server-device", "rem_id"},
        {"cpus", "affinity cpus_allowed cpu_affinity"},
        {"gpu", "use_cuda use_rocm"},
        {"hugepages", "use_hugepages"},
        {"srq", "use-srq"},
        {"tos", "tclass"},
        {"mtu", "mtu_size"},
        {"port", "listen_port"},
        {"interval", "status-interval"},
        {"repeat", "loops"},
        {"csv", "output logfile"},
        {"json", "out_json out_json_file output-format"},
        {"once", "one-off"},
        {"min-gbit", "min-bw min-bandwidth limit_bw"},
        {"min-rate", "limit_msgrate"},
        {"max-p99", "latency_target"},
    };

    for (size_t i = 0; i < COUNT_OF(habits); i++)
        if (text_has_word(habits[i].theirs, name))
            return habits[i].ours;
    return NULL;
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
    if (!strcmp(name, "version"))
        return fail(error, "write 'rdmabench --version', without a command");
    if (text_has_word("verbose report_gbits CPU-freq rdma_cm", name))
        return fail(error, "there is no option --%s here, and none is needed", name);
    if (name_for_habit(name) && find_exactly(command, name_for_habit(name), found))
        return fail(error, "there is no option --%.60s; here that is --%s", name, found->name);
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
        .mesh = {.pattern = UNSET,
                 .test = UNSET,
                 .receiver = UNSET,
                 .barrier_timeout = UNSET,
                 .rounds = UNSET,
                 .collective = UNSET,
                 .tolerance = NAN},
        .launch = {.rank = UNSET, .ranks = UNSET},
        .check = {.dscp = UNSET},
        .watch = {.interval = UNSET, .flows = UNSET, .dscp = UNSET, .duration = UNSET},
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
    case OPTION_LATENCY:
        return thresholds_parse_latency(field, (enum percentile)option->min, value, error);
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
        return server_options_allow(field, value, error);
    default:
        return true;
    }
}
