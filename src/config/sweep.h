/* A sweep: a list of values for each setting, and the points that they make. */
#ifndef CONFIG_SWEEP_H
#define CONFIG_SWEEP_H

#include "config/settings.h"

enum { MAX_POINTS = 100000 };

/* The values of one setting; none leaves it UNSET. */
struct axis {
    int64_t *values;
    size_t count;
    bool preset; /* the test's own choice, not the user's */
};

/* The cross product of its axes, which stand in the order of settings[]. */
struct sweep {
    struct axis axes[SETTING_COUNT];
};

/* Each replaces the setting's axis. The text is a value, a list or a range. */
bool sweep_parse(struct sweep *sweep, const struct setting *setting, const char *text, struct error *error);
bool sweep_parse_dscp(struct sweep *sweep, const char *text, struct error *error); /* the axis of tos */
bool sweep_set(struct sweep *sweep, const struct setting *setting, int64_t value, struct error *error);

const struct axis *sweep_axis(const struct sweep *sweep, const struct setting *setting);

/* Drops a preset's values above a device's limit. The user's values stay, and are refused by name. */
void sweep_limit(struct sweep *sweep, const struct setting *setting, int64_t most);

/* Stops counting once past MAX_POINTS. */
size_t sweep_count(const struct sweep *sweep);
struct point sweep_point(const struct sweep *sweep, size_t index);
void sweep_free(struct sweep *sweep);

/* How many points lie between one value of a setting and its next. */
size_t sweep_stride(const struct sweep *sweep, const struct setting *setting);

#endif
