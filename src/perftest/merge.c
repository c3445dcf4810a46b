#include "perftest/merge.h"

#include "util/text.h"

#include <string.h>

void deal_notice(struct deal *deal, enum flag_id id, const char *reason)
{
    if (is_given(&deal->own, id) && !deal->told[id])
        print_error("note: --%s %s", flag_of(id)->name, reason);
    deal->told[id] = true;
}

void deal_drop(struct deal *deal, enum flag_id id, const char *reason)
{
    if (is_given(&deal->joint, id))
        deal_notice(deal, id, reason);
    deal->joint.values[id] = (struct flag_value){0};
}

/* NAME;OPTION=VALUE;... No value that has been accepted holds a semicolon. */
static bool write_terms(struct deal *deal, struct error *error)
{
    text_copy(deal->terms, sizeof deal->terms, deal->joint.tool->name);
    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        if (is_given(&deal->joint, id) && flag_of(id)->scope != SCOPE_OWN)
            text_append(deal->terms, sizeof deal->terms, ";%s=%s", flag_of(id)->name,
                        text_of(&deal->joint, id));
    return strlen(deal->terms) + 1 < sizeof deal->terms ||
           fail(error, "the options are too long; shorten --size");
}

bool deal_open(struct deal *deal, struct error *error)
{
    deal->joint = deal->own;
    if (!invocation_is_possible(&deal->own, error))
        return false;
    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        if (!flag_suits(flag_of(id), deal->own.tool))
            deal_drop(deal, id, "has no meaning in this test");
    if (is_given(&deal->own, FLAG_ALL))
        deal_drop(deal, FLAG_SIZE, "has no meaning beside --all");
    if (is_given(&deal->own, FLAG_DURATION) || is_given(&deal->own, FLAG_ENDLESS))
        deal_drop(deal, FLAG_ITERS, "has no meaning in a timed run");
    if (is_given(&deal->own, FLAG_BIDIRECTIONAL))
        deal_drop(deal, FLAG_REVERSED, "has no meaning beside --bidirectional");
    if (is_given(&deal->own, FLAG_MULTICAST) && number_of(&deal->own, FLAG_CONNECTION) != TRANSPORT_UD)
        deal_drop(deal, FLAG_CONNECTION, "gives way to --mcg, which needs UD");
    return write_terms(deal, error);
}

static const struct flag *shared_flag_named(const char *name)
{
    for (const struct flag *flag = flags; flag->name; flag++)
        if (flag->scope != SCOPE_OWN && !strcmp(flag->name, name))
            return flag;
    return NULL;
}

static bool read_terms(struct invocation *peer, const struct tool *tool, char *terms, struct error *error)
{
    const char *name = strsep(&terms, ";");

    *peer = (struct invocation){.tool = tool};
    if (!*name)
        return fail(error,
                    "this server is %s; give a client with rdmabench's own options an 'rdmabench server'",
                    tool->name);
    if (strcmp(name, tool->name) != 0)
        return fail(error, "%.80s met %s; run the same test on both ends", name, tool->name);
    for (char *value; (value = strsep(&terms, ";"));) {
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
    return phrase("%s--%s%s%s", is_given(in, id) ? "" : "no ", flag_of(id)->name,
                  is_given(in, id) && *text_of(in, id) ? "=" : "", is_given(in, id) ? text_of(in, id) : "");
}

/* A server that was told nothing can follow, except onto a port that it was not given. */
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

static enum side whose_holds(const struct invocation ends[2], enum flag_id id)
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

static void settle(struct deal *deal, const struct invocation ends[2], enum flag_id id)
{
    const enum side side = side_of(&deal->own), holder = whose_holds(ends, id);

    deal->joint.values[id] = ends[holder].values[id];
    if (holder == side || values_match(&ends[side], &ends[holder], id))
        return;
    if (is_given(&ends[side], id))
        deal_notice(deal, id,
                    phrase("gives way to the %s's, since both ends run one plan", side_names[holder]).text);
    else if (flag_of(id)->scope != SCOPE_SENDER)
        print_error("note: --%s comes from the %s's command line", flag_of(id)->name, side_names[holder]);
}

bool deal_meet(struct deal *deal, const char *heard, struct error *error)
{
    const enum side side = side_of(&deal->own);
    struct invocation ends[2];

    if (deal->has_met || (side == SIDE_CLIENT && !*heard))
        return true;
    text_copy(deal->heard, sizeof deal->heard, heard);
    ends[side] = deal->joint;
    if (!read_terms(&ends[other_side(side)], deal->own.tool, deal->heard, error) || !tests_match(ends, error))
        return false;
    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        if (flag_of(id)->scope != SCOPE_OWN)
            settle(deal, ends, id);
    deal->has_met = true;
    return invocation_is_possible(&deal->joint, error);
}
