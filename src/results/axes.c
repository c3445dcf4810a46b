#include "results/axes.h"

#include "util/list.h"
#include "util/units.h"

#include <inttypes.h>
#include <string.h>

struct axes axes_of_settings(void)
{
    struct axes axes = {0};

    for (const struct column *column = columns; column->name; column++)
        if (column->setting && column->role != ROLE_FACT)
            axes_add(&axes, column);
    return axes;
}

struct axes axes_with_role(enum column_role role)
{
    struct axes axes = axes_of_settings();

    for (size_t i = axes.count; i-- > 0;)
        if (axes.at[i]->role != role)
            axes_remove(&axes, axes.at[i]);
    return axes;
}

struct axes axes_automatic(void)
{
    struct axes axes = axes_with_role(ROLE_KEY);

    for (size_t i = axes.count; i-- > 0;)
        if (!axes.at[i]->setting->automatic)
            axes_remove(&axes, axes.at[i]);
    /* These have defaults, which are changed to suit a slow receiver or a device's limit. */
    axes_add(&axes, AXIS(qp_timeout));
    axes_add(&axes, AXIS(rx_depth));
    return axes;
}

bool axes_have(const struct axes *axes, const struct column *axis)
{
    for (size_t i = 0; i < axes->count; i++)
        if (axes->at[i] == axis)
            return true;
    return false;
}

void axes_add(struct axes *axes, const struct column *axis)
{
    if (axes->count < MAX_AXES && !axes_have(axes, axis))
        axes->at[axes->count++] = axis;
}

void axes_remove(struct axes *axes, const struct column *axis)
{
    size_t kept = 0;

    for (size_t i = 0; i < axes->count; i++)
        if (axes->at[i] != axis)
            axes->at[kept++] = axes->at[i];
    axes->count = kept;
}

int axes_order(const struct axes *axes, const struct point *a, const struct point *b)
{
    for (size_t i = 0; a != b && i < axes->count; i++) {
        const int64_t first = axis_value(axes->at[i], a), second = axis_value(axes->at[i], b);

        if (first != second)
            return ORDER(first, second);
    }
    return 0;
}

void axis_set(const struct column *axis, struct point *point, int64_t value)
{
    if (axis->type != COLUMN_DIRECTION)
        *(int64_t *)((char *)point + axis->offset - offsetof(struct row, point)) = value;
}

/* Where the unit starts in the column's name, or NULL if it has another. */
static const char *unit_in(const struct column *axis, const char *unit)
{
    const char *found = strstr(axis->name, unit);

    return found && !found[strlen(unit)] ? found : NULL;
}

bool axis_is_size(const struct column *axis)
{
    return unit_in(axis, "_bytes") != NULL;
}

bool axis_is_duration(const struct column *axis)
{
    return axis->type == COLUMN_SCALED && !unit_in(axis, "_per_s");
}

struct phrase axis_title(const struct column *axis)
{
    static const char *const units[] = {"_bytes", "_per_s", "_us", "_s"};
    const char *unit = NULL;

    for (size_t i = 0; !unit && i < COUNT_OF(units); i++)
        unit = unit_in(axis, units[i]);
    struct phrase title = phrase("%.*s", unit ? (int)(unit - axis->name) : NAME_SIZE, axis->name);
    for (char *c = strchr(title.text, '_'); c; c = strchr(c, '_'))
        *c = '-';
    return title;
}

struct phrase axis_show(const struct column *axis, const struct point *point)
{
    const int64_t value = axis_value(axis, point);

    if (value == UNSET)
        return (struct phrase){""};
    if (axis->type == COLUMN_DIRECTION)
        return phrase("%s", point_direction(point));
    if (axis->type == COLUMN_MIX)
        return setting_show(SETTING_OF(mix), value);
    if (axis->type == COLUMN_WORD)
        return phrase("%s", axis->words[value]);
    if (axis_is_size(axis))
        return show_size(value);
    if (axis_is_duration(axis))
        return show_duration(value);
    if (axis->type == COLUMN_SCALED)
        return value >= 1000 * RATE_UNIT ? phrase("%.9gk/s", (double)value / RATE_UNIT / 1000)
                                         : phrase("%g/s", (double)value / RATE_UNIT);
    return phrase("%" PRId64, value);
}

void name_add(struct name *name, const char *part)
{
    if (*part)
        text_append(name->text, sizeof name->text, "%s%s", *name->text ? ", " : "", part);
}

void name_add_settings(struct name *name, const struct axes *axes, const struct point *point)
{
    for (size_t i = 0; i < axes->count; i++) {
        const struct column *axis = axes->at[i];
        const struct phrase value = axis_show(axis, point);

        if (*value.text)
            name_add(name, column_is_number(axis) ? phrase("%s %s", axis_title(axis).text, value.text).text
                                                  : value.text);
        else if (point->test == TEST_LOAD && axis == AXIS(rate))
            name_add(name, "unpaced");
    }
}
