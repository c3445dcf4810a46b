#include "config/settings.h"

#include "config/point.h"
#include "util/units.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define AT(member) offsetof(struct point, member)

#define HOUR (3600 * SECOND)
#define DAY (24 * HOUR)

const struct setting settings[SETTING_COUNT] = {
#define SETTING(member, by_default, option, value_kind, column_name, help_group, ...) \
    {.offset = AT(member),                                                            \
     .default_value = (by_default),                                                   \
     .name = (option),                                                                \
     .kind = (value_kind),                                                            \
     .column = (column_name),                                                         \
     .group = (help_group),                                                           \
     __VA_ARGS__},
#include "config/settings.def"
};

const struct setting *setting_named(const char *name)
{
    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (!strcmp(settings[i].name, name))
            return &settings[i];
    return NULL;
}

int64_t setting_get(const struct setting *setting, const struct point *point)
{
    return *(const int64_t *)((const char *)point + setting->offset);
}

void setting_put(const struct setting *setting, struct point *point, int64_t value)
{
    *(int64_t *)((char *)point + setting->offset) = value;
}

void settings_apply_defaults(struct point *point)
{
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
        if (setting_get(setting, point) != UNSET || setting->suits_devices)
            continue;
        if (test_takes(test_of(point), setting->name) && (!setting->applies || setting->applies(point)))
            setting_put(setting, point, setting->default_value);
    }
}

struct word_list setting_words(const struct setting *setting)
{
    struct word_list list = {""};

    for (int64_t i = 0; i <= setting->max; i++)
        text_append(list.text, sizeof list.text, "%s%s", i ? " " : "", setting->words[i]);
    return list;
}

struct phrase setting_show(const struct setting *setting, int64_t value)
{
    if (value == UNSET)
        return phrase("-");
    switch (setting->kind) {
    case VALUE_WORD:
        return phrase("%s", value >= 0 && value <= setting->max ? setting->words[value] : "?");
    case VALUE_MIX:
        return phrase("%s", mix_text(value));
    case VALUE_SIZE:
        return show_size(value);
    case VALUE_DURATION:
    case VALUE_RNR_TIMER:
        return show_duration(value);
    case VALUE_RATE:
        return phrase("%.15g", (double)value / RATE_UNIT);
    default:
        return phrase("%" PRId64, value);
    }
}

struct phrase setting_tell(const struct setting *setting, int64_t value)
{
    if (setting->offset == AT(rnr_retry) && value == RNR_RETRY_FOREVER)
        return phrase("unlimited");
    if (setting->offset == AT(duration) && value == FOREVER)
        return phrase("forever");
    return setting_show(setting, value);
}

static bool check_rnr_timer(int64_t ns, struct error *error)
{
    int64_t above = 2;

    if (rnr_timer_code(ns) != UNSET)
        return true;
    while (above < RNR_CODES && rnr_timer_ns(above) < ns)
        above++;
    return fail(error, "--rnr-timer %s is not in the timer table; the nearest are %s and %s, or give code:N",
                show_duration(ns).text, show_duration(rnr_timer_ns(above - 1)).text,
                show_duration(rnr_timer_ns(above)).text);
}

bool setting_allows(const struct setting *setting, int64_t value, struct error *error)
{
    if (setting->kind == VALUE_RNR_TIMER)
        return check_rnr_timer(value, error);
    if (value < setting->min || value > setting->max)
        return fail(error, "--%s takes %s to %s, not %s", setting->name,
                    setting_show(setting, setting->min).text, setting_show(setting, setting->max).text,
                    setting_show(setting, value).text);
    if (setting->offset == AT(mtu) && (value & (value - 1)))
        return fail(error, "--mtu takes 256, 512, 1024, 2048 or 4096, not %" PRId64, value);
    return true;
}

static bool parse_switch(const char *text, int64_t *value)
{
    static const char *const words[] = {"0", "1", "off", "on", "no", "yes", "false", "true", NULL};
    const int64_t index = word_index(words, text);

    *value = index % 2;
    return index != UNSET;
}

static bool parse_timer(const char *text, int64_t *ns)
{
    int64_t code;

    if (strncasecmp(text, "code:", 5) != 0)
        return parse_duration(text, ns);
    if (!parse_count(text + 5, &code) || code >= RNR_CODES)
        return false;
    *ns = rnr_timer_ns(code);
    return true;
}

static bool parse_value(const struct setting *setting, const char *text, int64_t *value)
{
    if (setting->offset == AT(duration) && !strcasecmp(text, "forever"))
        text = "0";
    if (setting->offset == AT(rnr_retry) && !strcasecmp(text, "unlimited"))
        text = "7";
    switch (setting->kind) {
    case VALUE_WORD:
        *value = word_index(setting->words, text);
        return *value != UNSET && *value <= setting->max;
    case VALUE_SWITCH:
        return parse_switch(text, value);
    case VALUE_SIZE:
        return parse_size(text, value);
    case VALUE_DURATION:
        return parse_duration(text, value);
    case VALUE_RATE:
        return parse_rate(text, value);
    case VALUE_RNR_TIMER:
        return parse_timer(text, value);
    default:
        /* 1k is 1,000 iterations, but 1,024 for a depth or another count. */
        return setting->offset == AT(iters) ? parse_count(text, value) : parse_size(text, value);
    }
}

bool setting_parse(const struct setting *setting, const char *text, int64_t *value, struct error *error)
{
    static const char *const expected[] = {
        [VALUE_SWITCH] = "0 or 1",
        [VALUE_COUNT] = "a whole number",
        [VALUE_SIZE] = "a size such as 4096, 4k or 1M",
        [VALUE_DURATION] = "a time such as 10us, 1.5ms or 2s",
        [VALUE_RATE] = "messages a second, such as 5000 or 200k",
        [VALUE_RNR_TIMER] = "a time from the timer table, such as 640us, or code:0 to code:31",
    };

    if (setting->kind == VALUE_MIX)
        return mix_parse(text, value, error);
    if (parse_value(setting, text, value))
        return setting_allows(setting, *value, error);
    if (setting->kind == VALUE_WORD)
        return fail(error, "--%s takes one of: %s; not '%.80s'", setting->name, setting_words(setting).text,
                    text);
    return fail(error, "--%s takes %s, not '%.80s'", setting->name, expected[setting->kind], text);
}
