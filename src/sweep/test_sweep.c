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

static bool is_given(const struct study *study, const struct setting *setting)
{
    return sweep_axis(&study->sweep, setting)->count;
}

static bool preset(struct study *study, const struct setting *setting, const char *values,
                   struct error *error)
{
    if (is_given(study, setting))
        return true;
    const bool ok = sweep_parse(&study->sweep, setting, values, error);
    study->sweep.axes[setting - settings].preset = true;
    return ok;
}

static bool add_presets(struct study *study, struct error *error)
{
    const bool one_by_one = study->test == TEST_DEPTH || study->test == TEST_RNR;
    bool ok = sweep_set(&study->sweep, SETTING_OF(test), study->test, error);

    /* A sweep of receive depths takes the place of the sweep of depths. */
    if (study->test == TEST_DEPTH && sweep_axis(&study->sweep, SETTING_OF(rx_depth))->count > 1)
        ok = ok && preset(study, SETTING_OF(depth), "128", error) &&
             preset(study, SETTING_OF(op), "send", error);
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        if (presets[i].test == study->test)
            ok = ok && preset(study, setting_named(presets[i].setting), presets[i].values, error);
    if (one_by_one)
        ok = ok && preset(study, SETTING_OF(batch), "1", error) &&
             preset(study, SETTING_OF(signal_every), "1", error);
    if (study->test == TEST_RNR && !is_given(study, SETTING_OF(iters)))
        ok = ok && preset(study, SETTING_OF(duration), "0.5s", error);
    study->repeat = or_default(study->repeat, study->test == TEST_DEPTH ? 3 : 1);
    return ok;
}

static bool has_a_possible_point(const struct study *study, struct error *error)
{
    for (size_t i = sweep_count(&study->sweep); i--;) {
        struct point point = sweep_point(&study->sweep, i);

        point_fill_defaults(&point);
        if (point_is_possible(&point, error))
            return true;
    }
    return false;
}

static bool is_endless(const struct study *study)
{
    const struct axis *durations = sweep_axis(&study->sweep, SETTING_OF(duration));

    for (size_t i = 0; i < durations->count; i++)
        if (durations->values[i] == FOREVER)
            return true;
    return false;
}

bool study_settle(struct study *study, struct error *error)
{
    if (!add_presets(study, error))
        return false;
    if (study_size(study) > MAX_POINTS)
        return fail(error, "this sweep has more than %d points, which is the limit; give fewer values",
                    MAX_POINTS);
    if (is_endless(study) && (study_size(study) > 1 || study->repeat > 1))
        return fail(error,
                    "an endless run has one point and no repeats; give a --duration, or single values");
    return has_a_possible_point(study, error);
}

void study_fit(struct study *study, const struct capabilities ends[2])
{
    const struct axis *transports = sweep_axis(&study->sweep, SETTING_OF(transport));

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        const int64_t deepest = min64(ends[side].max_depth, ends[side].max_cqe);

        sweep_limit(&study->sweep, SETTING_OF(depth), deepest - (ends[side].fabric == FABRIC_IWARP ? 16 : 0));
        sweep_limit(&study->sweep, SETTING_OF(rx_depth), deepest);
        if (transports->count == 1 && *transports->values == TRANSPORT_UD)
            sweep_limit(&study->sweep, SETTING_OF(size), ends[side].mtu);
    }
}

bool study_seeks_peak(const struct study *study)
{
    return study->test == TEST_LOAD && !is_given(study, SETTING_OF(rate));
}

size_t study_size(const struct study *study)
{
    return sweep_count(&study->sweep) * (study_seeks_peak(study) ? LOAD_STEPS + 1 : 1);
}

struct point study_point(const struct study *study, size_t index, double peak)
{
    if (!study_seeks_peak(study))
        return sweep_point(&study->sweep, index);
    struct point point = sweep_point(&study->sweep, index / (LOAD_STEPS + 1));
    const size_t step = index % (LOAD_STEPS + 1);

    if (step)
        point.rate = (int64_t)fmin(fmax(round(peak * (double)step / LOAD_STEPS), 1) * RATE_UNIT,
                                   (double)SETTING_OF(rate)->max);
    else
        point.arrivals = UNSET;
    return point;
}

bool study_varies(const struct study *study, const struct setting *setting)
{
    return sweep_axis(&study->sweep, setting)->count > 1 ||
           (setting == SETTING_OF(rate) && study_seeks_peak(study));
}

struct description study_describe(const struct study *study, const struct point *point,
                                  const struct setting *without)
{
    struct description words = {""};

    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT && setting != without;
         setting++)
        if (study_varies(study, setting) && setting_get(setting, point) != UNSET)
            text_append(words.text, sizeof words.text, "%s%s %s", *words.text ? ", " : "", setting->name,
                        setting_tell(setting, setting_get(setting, point)).text);
    return words;
}

struct description study_locate(const struct study *study, const struct point *point, const char *rail)
{
    const struct description settings_text = study_describe(study, point, NULL);
    const char *const parts[] = {study->name, settings_text.text, rail};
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

int64_t study_planned_time(const struct study *study)
{
    double sum = 0;

    for (size_t i = 0; i < study_size(study); i++) {
        const struct point point = study_point(study, i, 0);

        if (point_planned_time(&point) == UNSET)
            return UNSET;
        sum += (double)point_planned_time(&point) * (double)study->repeat;
    }
    return (int64_t)fmin(sum, 1e18);
}
