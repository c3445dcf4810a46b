#ifndef CONFIG_SETTINGS_H
#define CONFIG_SETTINGS_H

#include "config/point.h"
#include "util/text.h"

enum value_kind {
    VALUE_WORD,
    VALUE_SWITCH,
    VALUE_COUNT,
    VALUE_SIZE,
    VALUE_DURATION,
    VALUE_RATE,
    VALUE_RNR_TIMER
};

/* One row drives a setting's parsing, help, bounds, sweeps and name on the wire. */
struct setting {
    const char *name;
    char letter;
    enum value_kind kind;
    size_t offset;
    int64_t min, max;
    const char *help; /* NULL: not an option of its own */
    const char *const *words;
};

enum { SETTING_COUNT = sizeof(struct point) / sizeof(int64_t) };

/* In sweep order: the last varies fastest. */
extern const struct setting settings[SETTING_COUNT];

#define SETTING_OF(member) setting_at(offsetof(struct point, member))

const struct setting *setting_at(size_t offset);
const struct setting *setting_named(const char *name);
int64_t setting_get(const struct setting *setting, const struct point *point);
void setting_put(const struct setting *setting, struct point *point, int64_t value);

/* One value, within its bounds. */
bool setting_parse(const struct setting *setting, const char *text, int64_t *value, struct error *error);
bool setting_allows(const struct setting *setting, int64_t value, struct error *error);

/* As a user would type it; "-" for UNSET. */
struct phrase setting_show(const struct setting *setting, int64_t value);
struct phrase setting_tell(const struct setting *setting, int64_t value); /* with special values in words */
struct phrase setting_words(const struct setting *setting);

#endif
