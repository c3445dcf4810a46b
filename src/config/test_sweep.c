#include "config/test_sweep.h"

#include "config/validate.h"
#include "util/units.h"

#include <math.h>

static bool is_given(const struct test_sweep *test, const struct setting *setting)
{
    return sweep_axis(&test->sweep, setting)->count;
}

bool test_sweep_add_preset(struct test_sweep *test, const struct setting *setting, const char *values,
                           struct error *error)
{
    if (is_given(test, setting))
        return true;
    const bool ok = sweep_parse(&test->sweep, setting, values, error);
    test->sweep.axes[setting - settings].preset = true;
    return ok;
}

static bool add_presets(struct test_sweep *test, struct error *error)
{
    const struct test_traits *traits = &test_traits[test->kind];

    test->repeat =
        or_default(test->repeat, test->precision > 0 ? REPEATS_FOR_PRECISION : traits->default_repeats);
    if (test->precision > 0 && test->repeat < FEWEST_FOR_PRECISION)
        return fail(error, "--precision needs a --repeat of at least %d", FEWEST_FOR_PRECISION);
    if (!sweep_set(&test->sweep, SETTING_OF(test), test->kind, error))
        return false;
    if (traits->sweeps_flow_labels) {
        const struct phrase labels = phrase("1..%d+1", test->flows ? (int)test->flows : DEFAULT_FLOWS);

        if (test->flows && is_given(test, SETTING_OF(flow_label)))
            return fail(error, "give --flows or --flow-label, not both");
        if (!test_sweep_add_preset(test, SETTING_OF(flow_label), labels.text, error))
            return false;
    } else if (test->flows) {
        return fail(error, "--flows applies only to paths");
    }
    /* A sweep of receive depths takes the place of the sweep of depths. */
    if (traits->conclusion == CONCLUDE_KNEE && test_sweep_varies(test, SETTING_OF(rx_depth))) {
        if (!test_sweep_add_preset(test, SETTING_OF(depth), "128", error) ||
            !test_sweep_add_preset(test, SETTING_OF(op), "send", error))
            return false;
    }
    for (const struct preset *preset = traits->presets; preset->option; preset++) {
        const struct setting *setting = setting_named(preset->option);

        if (setting == SETTING_OF(duration) && is_given(test, SETTING_OF(iters)))
            continue;
        if (setting == SETTING_OF(bidirectional) && is_given(test, SETTING_OF(reverse)))
            continue;
        if (setting == SETTING_OF(rx_depth) && is_given(test, SETTING_OF(srq_size)))
            continue;
        if (!test_sweep_add_preset(test, setting, preset->values, error))
            return false;
    }
    return true;
}

static bool has_a_possible_point(const struct test_sweep *test, struct error *error)
{
    for (size_t i = sweep_count(&test->sweep); i--;) {
        struct point point = sweep_point(&test->sweep, i);

        point_fill_defaults(&point);
        if (point_is_possible(&point, error))
            return true;
    }
    return false;
}

bool test_sweep_is_endless(const struct test_sweep *test)
{
    const struct axis *durations = sweep_axis(&test->sweep, SETTING_OF(duration));

    for (size_t i = 0; i < durations->count; i++)
        if (durations->values[i] == FOREVER)
            return true;
    return false;
}

bool test_sweep_finalize(struct test_sweep *test, struct error *error)
{
    if (!add_presets(test, error) || !thresholds_fit_sweep(&test->thresholds, &test->sweep, error))
        return false;
    if (test_traits[test->kind].step_count && test->interval > 0)
        return fail(error, "--interval does not apply to %s", test_names[test->kind]);
    if (test_sweep_size(test) > MAX_POINTS)
        return fail(error, "this sweep has more than %d points, which is the limit; give fewer values",
                    MAX_POINTS);
    if (test_sweep_is_endless(test) && (test_sweep_size(test) > 1 || test->repeat > 1))
        return fail(error,
                    "an endless run has one point and no repeats; give a --duration, or single values");
    return has_a_possible_point(test, error);
}

void test_sweep_fit_devices(struct test_sweep *test, const struct capabilities ends[2])
{
    const struct axis *types = sweep_axis(&test->sweep, SETTING_OF(transport));

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        const int64_t deepest = min64(ends[side].max_qp_wr, ends[side].max_cqe);

        sweep_limit(&test->sweep, SETTING_OF(depth),
                    deepest - (ends[side].link_layer == LINK_LAYER_IWARP ? 16 : 0));
        sweep_limit(&test->sweep, SETTING_OF(rx_depth), deepest);
        if (types->count == 1 && transports[*types->values].is_datagram)
            sweep_limit(&test->sweep, SETTING_OF(size), ends[side].mtu);
    }
}

bool test_sweep_seeks_peak(const struct test_sweep *test)
{
    return test_traits[test->kind].conclusion == CONCLUDE_LOAD && !is_given(test, SETTING_OF(rate));
}

size_t test_sweep_size(const struct test_sweep *test)
{
    if (test->is_searched)
        return 1;
    return sweep_count(&test->sweep) * (test_sweep_seeks_peak(test) ? LOAD_STEPS + 1 : 1);
}

struct point test_sweep_point(const struct test_sweep *test, size_t index, double peak)
{
    if (!test_sweep_seeks_peak(test))
        return sweep_point(&test->sweep, index);
    struct point point = sweep_point(&test->sweep, index / (LOAD_STEPS + 1));
    const size_t step = index % (LOAD_STEPS + 1);

    if (step)
        point.rate = (int64_t)fmin(fmax(round(peak * (double)step / LOAD_STEPS), 1) * RATE_UNIT,
                                   (double)SETTING_OF(rate)->max);
    else
        point.arrivals = UNSET;
    return point;
}

bool test_sweep_varies(const struct test_sweep *test, const struct setting *setting)
{
    return sweep_axis(&test->sweep, setting)->count > 1 ||
           (setting == SETTING_OF(rate) && test_sweep_seeks_peak(test));
}

struct description test_sweep_describe(const struct test_sweep *test, const struct point *point,
                                       const struct setting *without)
{
    struct description words = {""};

    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT && setting != without;
         setting++)
        if (test_sweep_varies(test, setting) && setting_get(setting, point) != UNSET)
            text_append(words.text, sizeof words.text, "%s%s %s", *words.text ? ", " : "", setting->name,
                        setting_tell(setting, setting_get(setting, point)).text);
    return words;
}

struct description test_sweep_locate(const struct test_sweep *test, const struct point *point,
                                     const char *rail)
{
    const struct description settings_text = test_sweep_describe(test, point, NULL);
    const char *const parts[] = {test->name, settings_text.text, rail};
    struct description place = {""};

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        text_append(place.text, sizeof place.text, "%s%s", *place.text && *parts[i] ? ", " : "", parts[i]);
    return place;
}

int64_t point_planned_time(const struct point *point)
{
    const int64_t duration = point->iters == UNSET ? VALUE_OR_DEFAULT(point, duration) : FOREVER;

    return duration == FOREVER
               ? UNSET
               : duration + (point_times_setup(point)
                                 ? 0
                                 : or_default(point->warmup, min64(duration, DEFAULT_WARM_UP)));
}

int64_t test_sweep_planned_time(const struct test_sweep *test)
{
    double sum = 0;

    for (size_t i = 0; i < test_sweep_size(test); i++) {
        const struct point point = test_sweep_point(test, i, 0);

        if (point_planned_time(&point) == UNSET)
            return UNSET;
        sum += (double)point_planned_time(&point) * (double)test->repeat;
    }
    return (int64_t)fmin(sum, 1e18);
}

bool test_sweep_server_posts(const struct test_sweep *test)
{
    const struct setting *const switches[] = {SETTING_OF(reverse), SETTING_OF(bidirectional)};

    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        const struct axis *axis = sweep_axis(&test->sweep, switches[i]);

        for (size_t k = 0; k < axis->count; k++)
            if (is_on(axis->values[k]))
                return true;
    }
    return false;
}
