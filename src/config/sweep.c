#include "config/sweep.h"

#include "config/point.h"
#include "util/units.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool add_value(struct axis *axis, const struct setting *setting, int64_t value, struct error *error)
{
    if (axis->count == MAX_POINTS)
        return fail(error, "--%s has more than %d values, the limit for a sweep", setting->name, MAX_POINTS);
    if (!setting_allows(setting, value, error))
        return false;
    /* The array doubles whenever the count reaches a power of two. */
    if (!(axis->count & (axis->count - 1))) {
        int64_t *grown = reallocarray(axis->values, axis->count ? 2 * axis->count : 1, sizeof *grown);
        if (!grown)
            return out_of_memory(error);
        axis->values = grown;
    }
    axis->values[axis->count++] = value;
    return true;
}

static int64_t successor(const struct setting *setting, int64_t value, int64_t step)
{
    if (setting->kind == VALUE_RNR_TIMER) {
        const int64_t code = rnr_timer_code(value);
        return code ? rnr_timer_ns(code + 1) : INT64_MAX;
    }
    if (step)
        return value + step;
    if (setting->kind == VALUE_WORD)
        return value + 1;
    if (value)
        return 2 * value;
    return setting->kind == VALUE_DURATION ? MICROSECOND : 1;
}

static bool parse_step(const struct setting *setting, const char *text, int64_t *step, struct error *error)
{
    struct setting unbounded = *setting;

    if (setting->kind == VALUE_RNR_TIMER || setting->kind == VALUE_WORD)
        return fail(error, "a range of --%s takes every value between its ends, and no step", setting->name);
    unbounded.min = 0;
    if (!setting_parse(&unbounded, text, step, error))
        return false;
    if (!*step)
        return fail(error, "the step of a --%s range cannot be 0", setting->name);
    return true;
}

static bool add_range(struct axis *axis, const struct setting *setting, char *from, char *to,
                      struct error *error)
{
    int64_t first, last, step = 0;
    char *step_text = to;

    strsep(&step_text, "+");
    if (!setting_parse(setting, text_trim(from), &first, error))
        return false;
    if (!setting_parse(setting, text_trim(to), &last, error))
        return false;
    if (step_text && !parse_step(setting, text_trim(step_text), &step, error))
        return false;
    if (first > last)
        return fail(error, "--%s %s..%s runs backwards; put the smaller end first", setting->name, from, to);
    for (int64_t value = first; value <= last; value = successor(setting, value, step))
        if (!add_value(axis, setting, value, error))
            return false;
    return true;
}

static bool add_item(struct axis *axis, const struct setting *setting, char *item, struct error *error)
{
    char *dots = strstr(item, "..");
    int64_t value;

    if (dots && setting->kind != VALUE_MIX) {
        *dots = '\0';
        return add_range(axis, setting, item, dots + 2, error);
    }
    if (setting->kind == VALUE_WORD && !strcasecmp(item, "all")) {
        for (value = 0; value <= (setting->all_max ? setting->all_max : setting->max); value++)
            if (!add_value(axis, setting, value, error))
                return false;
        return true;
    }
    /* 10,000 would otherwise be the list of 10 and 0. */
    if (axis->count && strlen(item) == 3 && item[0] == '0' && strspn(item, "0123456789") == 3)
        return fail(error, "--%s: a comma separates values; write the number without one before '%s'",
                    setting->name, item);
    if (!setting_parse(setting, item, &value, error))
        return false;
    return add_value(axis, setting, value, error);
}

static struct axis *emptied_axis(struct sweep *sweep, const struct setting *setting)
{
    struct axis *axis = &sweep->axes[setting - settings];

    free(axis->values);
    *axis = (struct axis){0};
    return axis;
}

static bool parse_axis(struct axis *axis, const struct setting *setting, const char *text,
                       struct error *error)
{
    char *copy = strdup(text), *rest = copy;
    bool ok = true;

    if (!copy)
        return out_of_memory(error);
    while (ok && rest) {
        char *item = strsep(&rest, ",");

        ok = add_item(axis, setting, text_trim(item), error);
    }
    free(copy);
    return ok;
}

bool sweep_parse(struct sweep *sweep, const struct setting *setting, const char *text, struct error *error)
{
    return parse_axis(emptied_axis(sweep, setting), setting, text, error);
}

bool sweep_parse_dscp(struct sweep *sweep, const char *text, struct error *error)
{
    static const struct setting dscp = {.name = "dscp", .kind = VALUE_COUNT, .offset = SIZE_MAX, .max = 63};
    struct axis *axis = emptied_axis(sweep, SETTING_OF(tos));

    if (!parse_axis(axis, &dscp, text, error))
        return false;
    for (size_t i = 0; i < axis->count; i++)
        axis->values[i] *= 4;
    return true;
}

bool sweep_set(struct sweep *sweep, const struct setting *setting, int64_t value, struct error *error)
{
    return add_value(emptied_axis(sweep, setting), setting, value, error);
}

const struct axis *sweep_axis(const struct sweep *sweep, const struct setting *setting)
{
    return &sweep->axes[setting - settings];
}

void sweep_limit(struct sweep *sweep, const struct setting *setting, int64_t most)
{
    struct axis *axis = &sweep->axes[setting - settings];

    while (axis->preset && axis->count > 1 && axis->values[axis->count - 1] > most)
        axis->count--;
}

size_t sweep_count(const struct sweep *sweep)
{
    uint64_t count = 1;

    for (size_t i = 0; i < SETTING_COUNT && count <= MAX_POINTS; i++)
        count *= sweep->axes[i].count ? sweep->axes[i].count : 1;
    return count > MAX_POINTS ? MAX_POINTS + 1 : (size_t)count;
}

struct point sweep_point(const struct sweep *sweep, size_t index)
{
    struct point point = point_unset();

    for (size_t i = SETTING_COUNT; i--;) {
        const struct axis *axis = &sweep->axes[i];

        if (axis->count) {
            setting_put(&settings[i], &point, axis->values[index % axis->count]);
            index /= axis->count;
        }
    }
    return point;
}

void sweep_free(struct sweep *sweep)
{
    for (size_t i = 0; i < SETTING_COUNT; i++)
        emptied_axis(sweep, &settings[i]);
}

size_t sweep_stride(const struct sweep *sweep, const struct setting *setting)
{
    size_t stride = 1;

    for (size_t i = (size_t)(setting - settings) + 1; i < SETTING_COUNT; i++)
        stride *= sweep->axes[i].count ? sweep->axes[i].count : 1;
    return stride;
}
