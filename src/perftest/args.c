#include "perftest/args.h"

#include "config/sweep.h"
#include "mem/gpu.h"
#include "results/row.h"
#include "util/topology.h"
#include "util/units.h"
#include "verbs/addresses.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { OPERAND = 1, LONG_OPTION = 256 };

static int64_t index_between_slashes(const char *words, const char *word)
{
    for (int64_t index = 0; *words; index++) {
        const size_t length = strcspn(words, "/");

        if (length == strlen(word) && !strncasecmp(words, word, length))
            return index;
        words += length;
        if (*words == '/')
            words++;
    }
    return UNSET;
}

static bool read_sizes(const char *text, int64_t *only_size, struct error *error)
{
    struct sweep sweep = {0};
    const bool ok = sweep_parse(&sweep, SETTING_OF(size), text, error);

    if (ok && sweep_count(&sweep) == 1)
        *only_size = sweep_point(&sweep, 0).size;
    sweep_free(&sweep);
    return ok;
}

static bool is_within_bounds(const struct flag *flag, int64_t number)
{
    return number >= flag->min && number <= flag->max;
}

static bool read_value(const struct flag *flag, struct flag_value *value, struct error *error)
{
    const char *text = value->text;

    switch (flag->kind) {
    case TAKES_NOTHING:
        value->number = 1;
        return true;
    case TAKES_TEXT:
        if (!*text && flag->id != FLAG_LABEL)
            return fail(error, "--%s needs a value", flag->name);
        return true;
    case TAKES_WORD:
        value->number = index_between_slashes(flag->argument, text);
        if (value->number == UNSET)
            return fail(error, "--%s=%.80s is refused: it takes one of %s", flag->name, text, flag->argument);
        return true;
    case TAKES_NUMBER:
        if (!parse_count(text, &value->number) || !is_within_bounds(flag, value->number))
            return fail(error, "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%.80s'",
                        flag->name, flag->min, flag->max, text);
        return true;
    case TAKES_DECIMAL:
        if (!parse_decimal(text, &value->decimal))
            return fail(error, "--%s takes a number, not '%.80s'", flag->name, text);
        return true;
    case TAKES_TIME:
        if (!parse_duration(text, &value->number) || !is_within_bounds(flag, value->number))
            return fail(error, "--%s takes seconds, from %s to %s, not '%.80s'", flag->name,
                        show_duration(flag->min).text, show_duration(flag->max).text, text);
        return true;
    default:
        return read_sizes(text, &value->number, error);
    }
}

bool invocation_set(struct invocation *in, const struct flag *flag, const char *text, struct error *error)
{
    struct flag_value value = {text, UNSET, 0};

    in->is_ignored[flag - flags] = flag->id == FLAG_IGNORED;
    if (flag->id == FLAG_ACCEPTED || flag->id == FLAG_IGNORED)
        return true;
    if (flag->id == FLAG_REFUSED)
        return fail(error, "--%s is refused: %s", flag->name, flag->help);
    if (is_given(in, flag->id) && strcmp(text_of(in, flag->id), text) != 0)
        return fail(error, "--%s is given twice, as '%.80s' and '%.80s'", flag->name, text_of(in, flag->id),
                    text);
    if (!read_value(flag, &value, error))
        return false;
    in->values[flag->id] = value;
    return true;
}

struct flag_getopt_tables {
    struct option longs[MAX_FLAGS];
    char shorts[2 * MAX_FLAGS];
};

/* Two names of one option share a code, so that an abbreviation of both is not ambiguous. */
static void fill_getopt_tables(struct flag_getopt_tables *tables)
{
    *tables = (struct flag_getopt_tables){.shorts = "-:"};
    for (const struct flag *flag = flags; flag->name; flag++) {
        const struct flag *first = flag->help ? flag : flag_of(flag->id);

        tables->longs[flag - flags] =
            (struct option){flag->name, flag->argument ? required_argument : no_argument, NULL,
                            LONG_OPTION + (int)(first - flags)};
        if (flag->letter)
            text_append(tables->shorts, sizeof tables->shorts, "%c%s", flag->letter,
                        flag->argument ? ":" : "");
    }
}

static const struct flag *flag_with_code(int code)
{
    for (const struct flag *flag = flags; code && flag->name; flag++)
        if (code == flag->letter || code == LONG_OPTION + (flag - flags))
            return flag;
    return NULL;
}

static bool describe_bad_option(const char *word, int code, struct error *error)
{
    const struct flag *meant = flag_with_code(code);
    const int length = (int)strcspn(word, "=");
    char names[200] = "";

    if (meant && meant->id == FLAG_REFUSED)
        return fail(error, "--%s is refused: %s", meant->name, meant->help);
    if (meant)
        return fail(error, "--%s %s", meant->name, meant->argument ? "needs a value" : "takes no value");
    if (strncmp(word, "--", 2) != 0)
        return fail(error, "there is no option -%c; see --help", code);
    for (const struct flag *flag = flags; flag->name; flag++)
        if (!strncmp(flag->name, word + 2, (size_t)length - 2))
            text_append(names, sizeof names, " --%s", flag->name);
    return *names ? fail(error, "%.*s could be any of:%s", length, word, names)
                  : fail(error, "there is no option %.*s; see --help", length, word);
}

static bool take_host(struct invocation *in, const char *word, struct error *error)
{
    if (in->host)
        return fail(error, "'%.80s' and '%.80s' cannot both be the host", in->host, word);
    in->host = word;
    if (!*word || strchr(word, ','))
        return fail(error, "'%.80s' is not a host; leave it out to be the server", word);
    return true;
}

/* The error is about the value as it was typed. */
static bool take_option(struct invocation *in, const struct flag *flag, const char *text, struct error *error)
{
    struct error ignored;

    if (!flag_suits(flag, in->tool) && !flag_is_binding(flag)) {
        in->lenient[flag->id].reason = "has no meaning in this test";
        return true;
    }
    /* Scripts put their own options after the defaults, and Debian's perftest takes the last. */
    if (flag->id < FLAG_COUNT && is_given(in, flag->id) && strcmp(text_of(in, flag->id), text) != 0) {
        in->values[flag->id] = (struct flag_value){0};
        in->lenient[flag->id] = (struct lenient_value){.reason = "is given twice, and the last value holds"};
    }
    if (invocation_set(in, flag, text, error))
        return true;
    if (flag->id >= FLAG_COUNT || is_given(in, flag->id))
        return false;
    struct lenient_value *lenient = &in->lenient[flag->id];
    if (!lenient_read(flag, text, lenient))
        return false;
    return !*lenient->text || invocation_set(in, flag, lenient->text, &ignored);
}

bool invocation_read(struct invocation *in, int count, char *const *words, struct error *error)
{
    struct flag_getopt_tables tables;

    *in = (struct invocation){.tool = tool_in_name(words[0])};
    fill_getopt_tables(&tables);
    optind = 0;
    while (true) {
        const int at = optind ? optind : 1;
        const int code = getopt_long(count, words, tables.shorts, tables.longs, NULL);
        const struct flag *flag = flag_with_code(code);

        if (code == -1)
            break;
        if (code != OPERAND && !flag)
            return describe_bad_option(words[at], optopt, error);
        if (code == OPERAND && !take_host(in, words[at], error))
            return false;
        if (flag && !take_option(in, flag, optarg ? optarg : "", error))
            return false;
    }
    for (int at = optind; at < count; at++)
        if (!take_host(in, words[at], error))
            return false;
    return true;
}

int64_t number_of(const struct invocation *in, enum flag_id id)
{
    const struct tool *tool = in->tool;

    if (is_given(in, id))
        return in->values[id].number;
    switch (id) {
    case FLAG_CONNECTION:
        return is_given(in, FLAG_MULTICAST) ? TRANSPORT_UD : TRANSPORT_RC;
    case FLAG_SIZE:
        if (op_is_atomic(tool->op))
            return 8;
        return tool->test == TEST_LAT ? 2 : 64 * KIB;
    case FLAG_ITERS:
        return tool->test == TEST_BW && tool->op == OP_WRITE ? 5000 : 1000;
    case FLAG_MARGIN:
        return is_given(in, FLAG_DURATION)
                   ? min64(in->values[FLAG_DURATION].number / (4 * SECOND), 3600) * SECOND
                   : 0;
    case FLAG_ATOMIC:
        return TYPE_FETCH_AND_ADD;
    case FLAG_TX_DEPTH:
        return 128;
    case FLAG_QPS:
    case FLAG_POST_LIST:
    case FLAG_RECV_LIST:
        return 1;
    default:
        return UNSET;
    }
}

enum op op_of(const struct invocation *in)
{
    switch (in->tool->op) {
    case OP_SEND:
        return is_given(in, FLAG_SEND_IMM) ? OP_SEND_IMM : OP_SEND;
    case OP_WRITE:
        return is_given(in, FLAG_WRITE_IMM) ? OP_WRITE_IMM : OP_WRITE;
    case OP_FETCH_ADD:
        return number_of(in, FLAG_ATOMIC) == TYPE_CMP_AND_SWAP ? OP_CMP_SWAP : OP_FETCH_ADD;
    default:
        return in->tool->op;
    }
}

bool has_several_sizes(const struct invocation *in)
{
    return is_given(in, FLAG_ALL) || number_of(in, FLAG_SIZE) == UNSET;
}

bool values_match(const struct invocation *a, const struct invocation *b, enum flag_id id)
{
    if (number_of(a, id) != UNSET || number_of(b, id) != UNSET)
        return number_of(a, id) == number_of(b, id);
    return is_given(a, id) == is_given(b, id) &&
           (!is_given(a, id) || !strcmp(text_of(a, id), text_of(b, id)));
}

static bool suits_the_tool(const struct invocation *in, struct error *error)
{
    const struct tool *tool = in->tool;
    const int64_t transport = number_of(in, FLAG_CONNECTION), output = number_of(in, FLAG_OUTPUT);

    for (const struct flag *flag = flags; flag->name; flag++)
        if (flag_is_binding(flag) && is_given(in, flag->id) && !flag_suits(flag, tool))
            return fail(error, "%s has no --%s", tool->name, flag->name);
    if ((transport == TRANSPORT_UD && tool->op != OP_SEND) ||
        (transport == TRANSPORT_UC && op_is_rd_atomic(tool->op)) ||
        (transport == TRANSPORT_SRD && op_is_atomic(tool->op)))
        return fail(error, "%s cannot run on --connection=%s", tool->name, text_of(in, FLAG_CONNECTION));
    if (output != UNSET && (output == OUTPUT_LATENCY) != (tool->test == TEST_LAT))
        return fail(error, "%s has no --output=%s", tool->name, text_of(in, FLAG_OUTPUT));
    if (tool->test == TEST_LAT && number_of(in, FLAG_QPS) > 1)
        return fail(error, "%s runs on one QP; 'rdmabench lat --qps' takes more", tool->name);
    if (op_is_atomic(tool->op) && number_of(in, FLAG_SIZE) != 8)
        return fail(error, "atomics are always 8 bytes; leave out --size");
    if (tool->test == TEST_LAT && op_of(in) == OP_WRITE && is_given(in, FLAG_EVENTS))
        return fail(error,
                    "a plain write raises no event where it arrives; add --write_with_imm to --events");
    return true;
}

static bool flags_agree(const struct invocation *in, struct error *error)
{
    static const enum flag_id exclusive[][2] = {
        {FLAG_DUAL_PORT, FLAG_RDMA_CM}, {FLAG_DUAL_PORT, FLAG_CONTROL_CM}, {FLAG_DUAL_PORT, FLAG_MULTICAST},
        {FLAG_CORES, FLAG_NODE},        {FLAG_CUDA, FLAG_CUDA_BUS},        {FLAG_ROCM, FLAG_CUDA},
        {FLAG_ROCM, FLAG_CUDA_BUS},
    };
    const bool endless = is_given(in, FLAG_ENDLESS);

    for (size_t i = 0; i < COUNT_OF(exclusive); i++)
        if (is_given(in, exclusive[i][0]) && is_given(in, exclusive[i][1]))
            return fail(error, "give --%s or --%s, not both", flag_of(exclusive[i][0])->name,
                        flag_of(exclusive[i][1])->name);
    if (endless && has_several_sizes(in))
        return fail(error, "--run_infinitely takes one size");
    if (!endless && is_given(in, FLAG_DURATION) &&
        number_of(in, FLAG_DURATION) <= 2 * number_of(in, FLAG_MARGIN))
        return fail(error, "--duration must be more than twice --margin");
    if (is_given(in, FLAG_MULTICAST) && number_of(in, FLAG_QPS) > 1)
        return fail(error, "--mcg runs on one QP; leave out --qp");
    if (is_given(in, FLAG_DUAL_PORT) && number_of(in, FLAG_IB_PORT) > 2)
        return fail(error, "--dualport runs on ports 1 and 2; leave out --ib-port");
    if (is_given(in, FLAG_DMABUF) && !is_given(in, FLAG_CUDA) && !is_given(in, FLAG_CUDA_BUS))
        return fail(error, "--use_cuda_dmabuf needs --use_cuda or --use_cuda_bus_id");
    if (is_given(in, FLAG_ROCM_DMABUF) && !is_given(in, FLAG_ROCM))
        return fail(error, "--use_rocm_dmabuf needs --use_rocm");
    if (number_of(in, FLAG_CUDA_TYPE) > 0)
        return fail(error, "--cuda_mem_type=%s is refused: GPU buffers are plain device memory, type 0",
                    text_of(in, FLAG_CUDA_TYPE));
    return true;
}

static bool is_device_name(const char *text)
{
    return strlen(text) < NAME_SIZE - sizeof ":255" && !strpbrk(text, ":, ") &&
           port_name_parse(text, &(struct port_name){0});
}

static bool is_label(const char *text)
{
    char label[LABEL_SIZE];

    text_copy(label, sizeof label, text);
    text_clean(label);
    return !strcmp(label, text);
}

size_t flow_labels_read(const char *text, int64_t *first, bool *are_consecutive)
{
    size_t count = 0;

    *are_consecutive = true;
    for (const char *rest = text;; rest++) {
        char *end;
        const int64_t label = strtoll(rest, &end, 0);

        if (end == rest || label < 0 || label > MAX_FLOW_LABEL || (*end && *end != ','))
            return 0;
        if (!count)
            *first = label;
        *are_consecutive &= label == *first + (int64_t)count;
        count++;
        rest = end;
        if (!*rest)
            return count;
    }
}

static bool is_flow_label_list(const char *text)
{
    int64_t first;
    bool are_consecutive;

    return flow_labels_read(text, &first, &are_consecutive) > 0;
}

static bool texts_are_valid(const struct invocation *in, struct error *error)
{
    static const struct {
        enum flag_id id;
        bool (*is_valid)(const char *text);
        const char *form;
    } forms[] = {
        {FLAG_DEVICE, is_device_name, "the name of one device"},
        {FLAG_CORES, cpu_list_is_valid, "a list of CPUs such as 0-3,8"},
        {FLAG_CUDA_BUS, gpu_spec_is_valid, "a PCI address"},
        {FLAG_FLOW_LABEL, is_flow_label_list, "numbers up to 0xfffff between commas"},
        {FLAG_LABEL, is_label, "one short line of UTF-8 text"},
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (is_given(in, forms[i].id) && !forms[i].is_valid(text_of(in, forms[i].id)))
            return fail(error, "--%s takes %s, not '%.80s'", flag_of(forms[i].id)->name, forms[i].form,
                        text_of(in, forms[i].id));
    return true;
}

bool invocation_is_possible(const struct invocation *in, struct error *error)
{
    return suits_the_tool(in, error) && flags_agree(in, error) && texts_are_valid(in, error);
}
