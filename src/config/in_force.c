/* Works out what each end chose for itself, and holds what the QPs report against what was asked. */
#include "config/in_force.h"

#include "config/layout.h"
#include "config/settings.h"
#include "util/text.h"

static int64_t recv_batch_in_force(const struct point *p, const struct capabilities ends[2])
{
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        const struct layout layout = layout_of(p, &ends[side], side);

        if (layout.receives)
            return layout.repost_batch;
    }
    return UNSET;
}

void point_fill_in_force(struct point *p, const struct capabilities ends[2], struct path_values path)
{
    const struct layout layout = layout_of(p, &ends[SIDE_CLIENT], SIDE_CLIENT);

    p->recv_batch = recv_batch_in_force(p, ends);
    p->poll_batch = layout.poll_batch;
    p->relaxed_ordering = layout.relaxed_ordering;
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (setting->applies && !setting->applies(p))
            setting_put(setting, p, UNSET);
    p->pkey_index = path.pkey_index != UNSET ? or_default(p->pkey_index, path.pkey_index) : UNSET;
    p->hop_limit = path.hop_limit != UNSET ? or_default(p->hop_limit, path.hop_limit) : UNSET;
}

const struct setting *const reported_settings[REPORTED_COUNT] = {
    [REPORTED_MTU] = SETTING_OF(mtu),
    [REPORTED_SL] = SETTING_OF(sl),
    [REPORTED_TOS] = SETTING_OF(tos),
    [REPORTED_RNR_TIMER] = SETTING_OF(rnr_timer),
    [REPORTED_RNR_RETRY] = SETTING_OF(rnr_retry),
    [REPORTED_QP_TIMEOUT] = SETTING_OF(qp_timeout),
    [REPORTED_READ_DEPTH] = SETTING_OF(read_depth),
};

struct qp_report qp_report_empty(void)
{
    struct qp_report report = {.is_present = UNSET, .ignores_rnr_timer = UNSET};

    for (enum reported id = 0; id < REPORTED_COUNT; id++)
        report.values[id] = UNSET;
    return report;
}

static bool posts(const struct point *p, enum side side)
{
    return point_is_pingpong(p) || point_initiates(p, side);
}

/* Does this end's value have any effect? The path's settings also apply to its acknowledgements. */
static bool has_effect(enum reported id, const struct point *p, enum side side)
{
    if (id == REPORTED_RNR_TIMER)
        return posts(p, other_side(side));
    if (id == REPORTED_RNR_RETRY)
        return posts(p, side);
    return true;
}

/* The RNR timer is the receiver's, and the payload of a read travels with the responder's SL and ToS. */
static enum side governing_side(enum reported id, const struct point *p)
{
    const enum side initiator = point_initiates(p, SIDE_CLIENT) ? SIDE_CLIENT : SIDE_SERVER;

    if (id == REPORTED_RNR_TIMER || (p->op == OP_READ && (id == REPORTED_SL || id == REPORTED_TOS)))
        return other_side(initiator);
    return initiator;
}

void qp_reports_apply(const struct qp_report reports[2], struct point *point, char *unconfirmed, size_t size)
{
    for (enum reported id = 0; id < REPORTED_COUNT; id++) {
        const struct setting *setting = reported_settings[id];
        const enum side side = governing_side(id, point);
        const struct qp_report *report = &reports[side];

        if (report->values[id] != UNSET)
            setting_put(setting, point, report->values[id]);
        else if (setting_get(setting, point) != UNSET)
            text_append(unconfirmed, size, "%s%s", *unconfirmed ? " " : "", setting->name);
    }
}

static bool check_report(const struct qp_report *report, enum side side, const char *device,
                         const struct point *asked, const struct point *agreed, struct error *error)
{
    /* Devices round the ACK timeout and the read depth, which come last. The row shows the result. */
    for (enum reported id = 0; id < REPORTED_QP_TIMEOUT; id++) {
        const struct setting *setting = reported_settings[id];
        const int64_t wanted = setting_get(setting, agreed), got = report->values[id];

        if (setting_get(setting, asked) == UNSET || wanted == UNSET || !has_effect(id, agreed, side))
            continue;
        if (got != UNSET && got != wanted)
            return unsupported(error, "the %s's %s does not apply --%s %s: the QP reports %s",
                               side_names[side], device, setting->name, setting_show(setting, wanted).text,
                               setting_show(setting, got).text);
        /* The rnr test still finds the receive depth, and gives no verdict on a timer that is unconfirmed. */
        if (id == REPORTED_RNR_TIMER && is_on(report->ignores_rnr_timer) &&
            test_of(agreed)->conclusion != CONCLUDE_RNR)
            return unsupported(error,
                               "the %s's %s does not apply --rnr-timer: its driver keeps a timer of its own",
                               side_names[side], device);
    }
    return true;
}

bool qp_reports_check(const struct qp_report reports[2], const struct capabilities ends[2],
                      const struct point *asked, const struct point *agreed, struct error *error)
{
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        if (!check_report(&reports[side], side, ends[side].device, asked, agreed, error))
            return false;
    return true;
}
