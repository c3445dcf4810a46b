/* perftest's command lines, a word on each line, and then after a tab the options of the other end. */
#include "fuzz.h"

#include "config/negotiate.h"
#include "config/settings.h"
#include "perftest/translate.h"

enum { MOST_WORDS = 32 };

static char *const names[] = {"ib_send_bw",  "ib_write_bw",  "ib_read_bw",  "ib_atomic_bw",
                              "ib_send_lat", "ib_write_lat", "ib_read_lat", "ib_atomic_lat"};

static void translate(struct merged_args *args, int64_t link_layer)
{
    const struct capabilities end = {.link_layer = link_layer,
                                     .mtu = 1024,
                                     .max_message = INT32_MAX,
                                     .max_qp = 1024,
                                     .max_qp_wr = 4096,
                                     .max_cqe = 4096,
                                     .max_srq_wr = 4096,
                                     .max_inline = 64,
                                     .max_qp_init_rd_atom = 16,
                                     .max_qp_rd_atom = 16,
                                     .has_atomics = 1,
                                     .has_extended = 1,
                                     .max_srd_read = GIB,
                                     .has_transport[TRANSPORT_XRC] = 1,
                                     .has_transport[TRANSPORT_DC] = 1,
                                     .has_transport[TRANSPORT_SRD] = 1,
                                     .has_transport[TRANSPORT_UC] = 1,
                                     .has_transport[TRANSPORT_UD] = 1};
    struct ibv_context context = {.num_comp_vectors = 2};
    struct device device = {.context = &context};
    const struct session session = {.port = {.device = &device, .capabilities = end, .attr.pkey_tbl_len = 2},
                                    .ends = {end, end}};
    struct error error;

    if (!translate_drop_inapplicable(args, &session, &error))
        return;
    struct point point = translate_point(args, session.ends, UNSET);
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        require(setting_get(setting, &point) == UNSET ||
                setting_allows(setting, setting_get(setting, &point), &error));
    require(point_agree(&point, session.ends, &error) || error.status == STATUS_UNSUPPORTED);
}

static void try_text(uint8_t choice, char *text)
{
    char *words[MOST_WORDS + 1] = {names[choice % COUNT_OF(names)]}, *line = strsep(&text, "\t");
    struct merged_args args = {0};
    struct error error = {0};
    int count = 1;

    while (line && count < MOST_WORDS)
        words[count++] = strsep(&line, "\n");
    if (invocation_read(&args.own, count, words, &error) && merge_init(&args, &error) &&
        merge_peer_args(&args, text ? text : args.own_text, &error))
        translate(&args, (int64_t)(choice / COUNT_OF(names) % (LINK_LAYER_EFA + 1)));
    else
        require(*error.text);
}

/* The notes would bury a finding. Only this stream is redirected: the sanitizers write to the descriptor. */
static void try_input(const uint8_t *data, size_t size)
{
    static FILE *nowhere;
    FILE *const usual = stderr;
    char *text = strndup((const char *)data + 1, size - 1);

    nowhere = nowhere ? nowhere : fopen("/dev/null", "we");
    require(text && nowhere);
    stderr = nowhere;
    try_text(data[0], text);
    stderr = usual;
    free(text);
}

static void make_seeds(void)
{
    static const char *const seeds[] = {
        "-cUD\n-s4k\n-l10\n-Q3\n-t64\n-r2\n--recv_post_list=4\n-m512\nhost\n-n7",
        "-D10\n-f1\n--report_gbit\n-b\n--rate_limit=2.5\n--rate_units=M\n--rate_limit_type=SW",
        "-a\n-o4\n-R\n-x3\n-T8\n--tclass=4\tib_read_bw;all=;outs=2;qp-timeout=5",
        "-A\nCMP_AND_SWAP\n--run_infinitely\n-O\n-e\n-X1\n--\nhost",
        "-H\n-I300\n--latency_gap=5\n-g\nhost\tib_send_lat;mcg=;rx-depth=9",
    };
    static const char longest_list[] = "--run_infinitely\n-l1048576\nhost";

    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        add_seed((uint8_t)i, seeds[i], strlen(seeds[i]));
    add_seed(LINK_LAYER_IWARP * COUNT_OF(names), longest_list, strlen(longest_list));
}
