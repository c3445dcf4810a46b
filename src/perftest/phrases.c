/* Failures in perftest's words: the phrases that scripts match on, and its names for the options. */
#include "perftest/phrases.h"

#include "config/settings.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

const char *perftest_phrase(const struct error *failure)
{
    switch (failure->code) {
    case ERROR_NO_DEVICE:
        return "Unable to find the Infiniband/RoCE device";
    case ERROR_NOT_YET:
        return "Unable to init the socket connection: Couldn't connect to the server";
    case ERROR_NO_DATA:
        return "Completion with error at client";
    default:
        return NULL;
    }
}

/* These come before the single options. The first is a container runtime's option. */
static const struct {
    const char *native, *perftest;
} wordings[] = {
    {"--device /dev/infiniband", "--device /dev/infiniband"},
    {"--op write-imm", "--write_with_imm"},
    {"--transport rc or uc", "--connection=RC or UC"},
    {"--transport rc", "--connection=RC"},
    {"--verbs classic", "--use_old_post_send"},
    {"--qps x --threads", "--qp"},
    {"--server-device", "the server's --ib-dev"},
    {"--gpu or --server-gpu", "--use_cuda"},
    {"use --tcp", "leave out --rdma_cm"},
    {"or --tcp", "or leave out --rdma_cm"},
    {"needs --tcp", "cannot go with --rdma_cm"},
    {"with --tcp", "without --rdma_cm"},
};

/* Of several rows for one option, the first that was typed holds, or else the last. */
static const struct {
    const char *native;
    enum flag_id id;
} options[] = {
    {"--batch", FLAG_POST_LIST},
    {"--bind", FLAG_SOURCE},
    {"--burst", FLAG_BURST},
    {"--comp-vector", FLAG_VECTOR},
    {"--cpus", FLAG_CORES},
    {"--data-direct", FLAG_DATA_DIRECT},
    {"--depth", FLAG_TX_DEPTH},
    {"--device", FLAG_DEVICE},
    {"--flow-label", FLAG_FLOW_LABEL},
    {"--gap", FLAG_GAP},
    {"--gpu", FLAG_ROCM},
    {"--gpu", FLAG_CUDA_BUS},
    {"--gpu", FLAG_CUDA},
    {"--hop-limit", FLAG_HOP_LIMIT},
    {"--hugepages", FLAG_HUGEPAGES},
    {"--inline", FLAG_INLINE},
    {"--keep-samples", FLAG_UNSORTED},
    {"--keep-samples", FLAG_SORTED},
    {"--mrs", FLAG_MR_PER_QP},
    {"--multicast", FLAG_MULTICAST},
    {"--numa", FLAG_NODE},
    {"--pkey-index", FLAG_PKEY},
    {"--poll-batch", FLAG_POLL},
    {"--qps", FLAG_QPS},
    {"--rate", FLAG_RATE},
    {"--read-depth", FLAG_OUTS},
    {"--recv-batch", FLAG_RECV_LIST},
    {"--retry-count", FLAG_RETRIES},
    {"--reverse", FLAG_REVERSED},
    {"--signal-every", FLAG_CQ_MOD},
    {"--srq", FLAG_SRQ},
    {"--tos", FLAG_TOS},
    {"--tos", FLAG_TCLASS},
    {"--transport", FLAG_CONNECTION},
    {"--verify", FLAG_VALIDATE},
};

static const struct invocation *typed;

static bool is_in_name(char letter)
{
    return isalnum((unsigned char)letter) || letter == '-' || letter == '_';
}

static bool starts_with_words(const char *text, const char *words)
{
    return !strncmp(text, words, strlen(words)) && !is_in_name(text[strlen(words)]);
}

/* Appends perftest's words for those that the text starts with. Returns how much of it they stand for. */
static size_t append_translated(char *out, size_t size, const char *text)
{
    size_t found = COUNT_OF(options);

    for (size_t i = 0; i < COUNT_OF(wordings); i++) {
        if (starts_with_words(text, wordings[i].native)) {
            text_append(out, size, "%s", wordings[i].perftest);
            return strlen(wordings[i].native);
        }
    }
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (!starts_with_words(text, options[i].native))
            continue;
        found = i;
        if (is_given(typed, options[i].id))
            break;
    }
    if (found == COUNT_OF(options))
        return 0;
    text_append(out, size, "--%s", flag_of(options[found].id)->name);
    return strlen(options[found].native);
}

static bool is_setting_that_perftest_lacks(const char *name)
{
    for (const struct flag *flag = flags; flag->name; flag++)
        if (starts_with_words(name, flag->name))
            return false;
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (starts_with_words(name, setting->name))
            return true;
    return false;
}

/* A remedy follows a semicolon. One that needs such a setting cannot be followed here. */
static void remove_impossible_remedies(char *text)
{
    for (char *clause = strstr(text, "; "); clause;) {
        char *next = strstr(clause + 1, "; ");
        const char *end = next ? next : clause + strlen(clause);
        bool is_possible = true;

        for (const char *at = strstr(clause, " --"); at && at < end; at = strstr(at + 1, " --"))
            if (is_setting_that_perftest_lacks(at + strlen(" --")))
                is_possible = false;
        if (!is_possible)
            memmove(clause, end, strlen(end) + 1);
        if (is_possible || !next)
            clause = next;
    }
}

static void rewrite(char *text, size_t size)
{
    char out[2 * ERROR_SIZE] = "";

    for (const char *rest = text; *rest;) {
        const bool starts_a_word = rest == text || rest[-1] == ' ' || rest[-1] == '(';
        const size_t taken = starts_a_word ? append_translated(out, sizeof out, rest) : 0;

        if (taken)
            rest += taken;
        else
            text_append(out, sizeof out, "%c", *rest++);
    }
    remove_impossible_remedies(out);
    text_copy(text, size, out);
}

void cite_options_of(const struct invocation *invocation)
{
    typed = invocation;
    error_set_rewriter(invocation ? rewrite : NULL);
}
