#include "sweep/test_sweep.h"

#include "config/validate.h"
#include "util/units.h"

#include <math.h>

/* clang-format off */
static const struct {
    enum test test;
    const char *setting, *values;
} presets[] = {
    {TEST_DEPTH, "depth", "1..1024"},
    {TEST_RNR, "rx-depth", "1,4,16,64,256,1024,4096"},
    {TEST_RNR, "rnr-timer", "10us,640us,10.24ms,655.36ms"},
    {TEST_RNR, "recv-delay", "100us"},
    {TEST_RNR, "warmup", "0"}, /* its stalls would be neither counted nor short */
};
/* clang-format on */

static bool is_given(const struct test_sweep *test, const struct setting *setting)
{
    return sweep_axis(&test->sweep, setting)->count;
}

static bool preset(struct test_sweep *test, const struct setting *setting, const char *values,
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
    const bool one_by_one = test->kind == TEST_DEPTH || test->kind == TEST_RNR;
    bool ok = sweep_set(&test->sweep, SETTING_OF(test), test->kind, error);

    /* A sweep of receive depths takes the place of the sweep of depths. */
    if (test->kind == TEST_DEPTH && sweep_axis(&test->sweep, SETTING_OF(rx_depth))->count > 1)
        ok = ok && preset(test, SETTING_OF(depth), "128", error) &&
             preset(test, SETTING_OF(op), "send", error);
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        if (presets[i].test == test->kind)
            ok = ok && preset(test, setting_named(presets[i].setting), presets[i].values, error);
    if (one_by_one)
        ok = ok && preset(test, SETTING_OF(batch), "1", error) &&
             preset(test, SETTING_OF(signal_every), "1", error);
    if (test->kind == TEST_RNR && !is_given(test, SETTING_OF(iters)))
        ok = ok && preset(test, SETTING_OF(duration), "0.5s", error);
    test->repeat = or_default(test->repeat, test->kind == TEST_DEPTH ? 3 : 1);
    return ok;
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

static bool is_endless(const struct test_sweep *test)
{
    const struct axis *durations = sweep_axis(&test->sweep, SETTING_OF(duration));

    for (size_t i = 0; i < durations->count; i++)
        if (durations->values[i] == FOREVER)
            return true;
    return false;
}

bool test_sweep_finalize(struct test_sweep *test, struct error *error)
{
    if (!add_presets(test, error))
        return false;
    if (test_sweep_size(test) > MAX_POINTS)
        return fail(error, "this sweep has more than %d points, which is the limit; give fewer values",
                    MAX_POINTS);
    if (is_endless(test) && (test_sweep_size(test) > 1 || test->repeat > 1))
        return fail(error,
                    "an endless run has one point and no repeats; give a --duration, or single values");
    return has_a_possible_point(test, error);
}

void test_sweep_fit_devices(struct test_sweep *test, const struct capabilities ends[2])
{
    const struct axis *transports = sweep_axis(&test->sweep, SETTING_OF(transport));

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        const int64_t deepest = min64(ends[side].max_qp_wr, ends[side].max_cqe);

        sweep_limit(&test->sweep, SETTING_OF(depth),
                    deepest - (ends[side].link_layer == LINK_LAYER_IWARP ? 16 : 0));
        sweep_limit(&test->sweep, SETTING_OF(rx_depth), deepest);
        if (transports->count == 1 && *transports->values == TRANSPORT_UD)
            sweep_limit(&test->sweep, SETTING_OF(size), ends[side].mtu);
    }
}

bool test_sweep_seeks_peak(const struct test_sweep *test)
{
    return test->kind == TEST_LOAD && !is_given(test, SETTING_OF(rate));
}

size_t test_sweep_size(const struct test_sweep *test)
{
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
    const int64_t duration = point->iters == UNSET ? or_default(point->duration, SECOND) : FOREVER;

    return duration == FOREVER ? UNSET
                               : duration + or_default(point->warmup, min64(duration, DEFAULT_WARM_UP));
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
