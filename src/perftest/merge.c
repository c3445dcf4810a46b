#include "perftest/merge.h"

#include "util/text.h"

#include <string.h>

void merge_note(struct merged_args *args, enum flag_id id, const char *reason)
{
    if (is_given(&args->own, id) && !args->noted[id])
        print_error("note: --%s %s", flag_of(id)->name, reason);
    args->noted[id] = true;
}

void merge_drop(struct merged_args *args, enum flag_id id, const char *reason)
{
    if (is_given(&args->merged, id))
        merge_note(args, id, reason);
    args->merged.values[id] = (struct flag_value){0};
}

/* NAME;OPTION=VALUE;... No value that has been accepted holds a semicolon. */
static bool encode_args(struct merged_args *args, struct error *error)
{
    text_copy(args->own_text, sizeof args->own_text, args->merged.tool->name);
    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        if (is_given(&args->merged, id) && flag_of(id)->scope != SCOPE_OWN)
            text_append(args->own_text, sizeof args->own_text, ";%s=%s", flag_of(id)->name,
                        text_of(&args->merged, id));
    if (strlen(args->own_text) + 1 >= sizeof args->own_text)
        return fail(error, "the options are too long; shorten --size");
    return true;
}

bool merge_init(struct merged_args *args, struct error *error)
{
    args->merged = args->own;
    if (!invocation_is_possible(&args->own, error))
        return false;
    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        if (args->own.lenient[id].reason)
            print_error("note: --%s %s", flag_of(id)->name, args->own.lenient[id].reason);
    for (const struct flag *flag = flags; flag->name; flag++)
        if (args->own.is_ignored[flag - flags])
            print_error("note: --%s has no effect: %s", flag->name, flag->help);
    if (is_given(&args->own, FLAG_UNSORTED))
        merge_drop(args, FLAG_SORTED, "gives way to --report-unsorted, which lists the same samples");
    if (!is_given(&args->own, FLAG_MMAP))
        merge_drop(args, FLAG_MMAP_OFFSET, "has no meaning without --mmap");
    if (is_given(&args->own, FLAG_ALL))
        merge_drop(args, FLAG_SIZE, "has no meaning beside --all");
    if (is_given(&args->own, FLAG_DURATION) || is_given(&args->own, FLAG_ENDLESS))
        merge_drop(args, FLAG_ITERS, "has no meaning in a timed run");
    if (is_given(&args->own, FLAG_BIDIRECTIONAL))
        merge_drop(args, FLAG_REVERSED, "has no meaning beside --bidirectional");
    if (is_given(&args->own, FLAG_MULTICAST) && number_of(&args->own, FLAG_CONNECTION) != TRANSPORT_UD)
        merge_drop(args, FLAG_CONNECTION, "gives way to --mcg, which needs UD");
    return encode_args(args, error);
}

static const struct flag *shared_flag_named(const char *name)
{
    for (const struct flag *flag = flags; flag->name; flag++)
        if (flag->scope != SCOPE_OWN && !strcmp(flag->name, name))
            return flag;
    return NULL;
}

static bool decode_args(struct invocation *peer, const struct tool *tool, char *text, struct error *error)
{
    const char *name = strsep(&text, ";");

    *peer = (struct invocation){.tool = tool};
    if (!*name)
        return fail(error,
                    "this server is %s; give a client with rdmabench's own options an 'rdmabench server'",
                    tool->name);
    if (strcmp(name, tool->name) != 0)
        return fail(error, "%.80s met %s; run the same test on both ends", name, tool->name);
    while (text) {
        char *value = strsep(&text, ";");
        const char *option = strsep(&value, "=");
        const struct flag *flag = shared_flag_named(option);

        if (!flag || !value || !flag_suits(flag, tool))
            return fail(error, "only one end knows --%.80s; upgrade the older rdmabench", option);
        if (!invocation_set(peer, flag, value, error))
            return false;
    }
    return invocation_is_possible(peer, error);
}

static struct phrase as_given(const struct invocation *in, enum flag_id id)
{
    const char *name = flag_of(id)->name;

    if (!is_given(in, id))
        return phrase("no --%s", name);
    if (!*text_of(in, id))
        return phrase("--%s", name);
    return phrase("--%s=%s", name, text_of(in, id));
}

/* A server that was given no such option can follow, except onto a port that it was not given. */
static bool tests_match(const struct invocation ends[2], struct error *error)
{
    const struct invocation *client = &ends[SIDE_CLIENT], *server = &ends[SIDE_SERVER];

    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        if (flag_of(id)->scope == SCOPE_SAME && (is_given(server, id) || id == FLAG_DUAL_PORT) &&
            !values_match(client, server, id))
            return fail(error, "the server was given %s and the client %s; give both ends the same",
                        as_given(server, id).text, as_given(client, id).text);
    return true;
}

static enum side governing_side(const struct invocation ends[2], enum flag_id id)
{
    const enum side sender = is_given(&ends[SIDE_CLIENT], FLAG_REVERSED) ? SIDE_SERVER : SIDE_CLIENT;
    const bool client_gave = is_given(&ends[SIDE_CLIENT], id), server_gave = is_given(&ends[SIDE_SERVER], id);

    switch (flag_of(id)->scope) {
    case SCOPE_SAME:
        return SIDE_CLIENT;
    case SCOPE_SENDER:
        return sender;
    case SCOPE_RECEIVER:
        return is_given(&ends[other_side(sender)], id) ? other_side(sender) : sender;
    case SCOPE_LOWER:
        if (client_gave && server_gave &&
            number_of(&ends[SIDE_SERVER], id) < number_of(&ends[SIDE_CLIENT], id))
            return SIDE_SERVER;
        break;
    default:
        break;
    }
    return client_gave ? SIDE_CLIENT : SIDE_SERVER;
}

static void merge_option(struct merged_args *args, const struct invocation ends[2], enum flag_id id)
{
    const enum side side = side_of(&args->own), governing = governing_side(ends, id);

    args->merged.values[id] = ends[governing].values[id];
    if (governing == side || values_match(&ends[side], &ends[governing], id))
        return;
    if (is_given(&ends[side], id))
        merge_note(args, id,
                   phrase("gives way to the %s's, since both ends run one plan", side_names[governing]).text);
    else if (flag_of(id)->scope != SCOPE_SENDER)
        print_error("note: --%s comes from the %s's command line", flag_of(id)->name, side_names[governing]);
}

bool merge_peer_args(struct merged_args *args, const char *peer_text, struct error *error)
{
    const enum side side = side_of(&args->own);
    struct invocation ends[2];

    if (args->has_peer_args || (side == SIDE_CLIENT && !*peer_text))
        return true;
    text_copy(args->peer_text, sizeof args->peer_text, peer_text);
    ends[side] = args->merged;
    if (!decode_args(&ends[other_side(side)], args->own.tool, args->peer_text, error) ||
        !tests_match(ends, error))
        return false;
    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        if (flag_of(id)->scope != SCOPE_OWN)
            merge_option(args, ends, id);
    args->has_peer_args = true;
    return invocation_is_possible(&args->merged, error);
}
