/* Reads, checks and shows the value of any setting. */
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
    VALUE_RNR_TIMER,
    VALUE_MIX, /* see config/mix.h */

};

/* The headings of --help, in its order. */
enum option_group {
    GROUP_OWN,
    GROUP_TRAFFIC,
    GROUP_QUEUES,
    GROUP_MEMORY,
    GROUP_FABRIC,
    GROUP_LENGTH,
    GROUP_THRESHOLDS,
    GROUP_ENDS,
    GROUP_FILES,
    GROUP_COUNT
};

/* A row of config/settings.def. */
struct setting {
    const char *name; /* of the option, and on the wire */
    char letter;
    enum value_kind kind;
    size_t offset; /* in struct point */
    int64_t min, max;
    const char *const *words;
    int64_t
        all_max; /* if not 0, the word "all" ends there: scripts rely on the words that it first stood for */
    const char *help; /* NULL: it is not an option */
    enum option_group group;
    int64_t default_value;
    bool (*applies)(const struct point *point); /* NULL: always */
    bool suits_devices;    /* config/negotiate.c applies the default, as far as the devices allow */
    const char *automatic; /* for the help, where there is no fixed default */
    const char *column;    /* NULL: it shares the column "direction" */
    int decimals;          /* the column shows the value divided by ten to this power */
    bool is_run_length;    /* it says how long a point runs, and not what is measured */
    bool blank_is_default; /* a release left its column blank in some rows that ran with the default */
    bool is_client_only;   /* the server is not told of it */
};

enum setting_id {
#define SETTING(member, ...) SETTING_##member,
#include "config/settings.def"
    SETTING_COUNT
};

extern const struct setting settings[SETTING_COUNT];

#define SETTING_OF(member) (&settings[SETTING_##member])
#define DEFAULT_OF(member) (SETTING_OF(member)->default_value)
#define VALUE_OR_DEFAULT(point, member) or_default((point)->member, DEFAULT_OF(member))

const struct setting *setting_named(const char *name);
int64_t setting_get(const struct setting *setting, const struct point *point);
void setting_put(const struct setting *setting, struct point *point, int64_t value);

/* Gives each setting that is open, and that the point's test takes, its default from the table. */
void settings_apply_defaults(struct point *point);

/* One value, within its bounds. */
bool setting_parse(const struct setting *setting, const char *text, int64_t *value, struct error *error);
bool setting_allows(const struct setting *setting, int64_t value, struct error *error);

/* As a user would type it; "-" for UNSET. */
struct phrase setting_show(const struct setting *setting, int64_t value);
struct phrase setting_tell(const struct setting *setting, int64_t value); /* with special values in words */

struct word_list {
    char text[200];
};

struct word_list setting_words(const struct setting *setting);

#endif
