/* Sets of setting columns, and the names of points made from them. */
#ifndef RESULTS_AXES_H
#define RESULTS_AXES_H

#include "config/settings.h"
#include "results/columns.h"

/* Sets of setting columns, and the names of points made from them. */

/* An axis is the column of a setting: something that a sweep can vary. */
enum { MAX_AXES = 64 };

_Static_assert((int)SETTING_COUNT <= MAX_AXES, "a set of axes is also kept as 64 bits");

struct axes {
    const struct column *at[MAX_AXES];
    size_t count;
};

struct name {
    char text[400];
};

#define AXIS(member) COLUMN_OF(point.member)

struct axes axes_of_settings(void);
struct axes axes_with_role(enum column_role role);
struct axes axes_automatic(void); /* those that rdmabench chooses unless they are given */
bool axes_have(const struct axes *axes, const struct column *axis);
void axes_add(struct axes *axes, const struct column *axis);
void axes_remove(struct axes *axes, const struct column *axis);
int axes_order(const struct axes *axes, const struct point *a, const struct point *b);

static inline int64_t axis_value(const struct column *axis, const struct point *point)
{
    if (axis->type == COLUMN_DIRECTION)
        return is_on(point->bidirectional) ? 2 : is_on(point->reverse);
    return *(const int64_t *)((const char *)point + axis->offset - offsetof(struct row, point));
}

/* A direction is never blank, and stays as it is. */
void axis_set(const struct column *axis, struct point *point, int64_t value);

bool axis_is_size(const struct column *axis);
bool axis_is_duration(const struct column *axis);

/* For people: "size" and "64k", where the file has size_bytes and 65536. A blank is "". */
struct phrase axis_title(const struct column *axis);
struct phrase axis_show(const struct column *axis, const struct point *point);

/* Appends such as "write, size 64k". */
void name_add_settings(struct name *name, const struct axes *axes, const struct point *point);
void name_add(struct name *name, const char *part);

#endif
