#include "results/columns.h"

#include "config/settings.h"
#include "results/figures.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *const kind_names[] = {"point", "interval", "total", "qp", "class", "step", "outage", NULL};
static const char *const verdict_names[] = {"pass", "fail", "unknown", NULL};

#define AT(member) offsetof(struct row, member)
#define TEXT_SIZE(member) sizeof((struct row *)0)->member

/* clang-format off */
#define TEXT(title, member) {.name = (title), .type = COLUMN_TEXT, .offset = AT(member), .text_size = TEXT_SIZE(member)},
#define KEY_TEXT(title, member) {.name = (title), .type = COLUMN_TEXT, .role = ROLE_KEY, .offset = AT(member), .text_size = TEXT_SIZE(member)},
#define WORD(title, member, list) {.name = (title), .type = COLUMN_WORD, .offset = AT(member), .words = (list)},
#define KEY_WORD(title, member, list) {.name = (title), .type = COLUMN_WORD, .role = ROLE_KEY, .offset = AT(member), .words = (list)},
#define WHOLE(title, member) {.name = (title), .type = COLUMN_WHOLE, .offset = AT(member)},
#define DECIMAL(title, member, digits) {.name = (title), .type = COLUMN_DECIMAL, .offset = AT(member), .decimals = (digits)},
#define DIRECTION(title) {.name = (title), .type = COLUMN_DIRECTION, .role = ROLE_KEY, .offset = AT(point), .setting = SETTING_OF(reverse)},
#define OF_SETTING(member) {.setting = SETTING_OF(member)},
#define OF_FIGURE(id) {.figure = &figures[FIGURE_##id]},

static struct column table[] = {
#include "results/columns.def"
    {.name = NULL},
};
/* clang-format on */

const struct column *const columns = table;
const size_t column_count = COUNT_OF(table) - 1;

static struct column column_for_setting(const struct setting *setting)
{
    struct column column = {
        .name = setting->column,
        .type = COLUMN_WHOLE,
        .role = setting->is_run_length ? ROLE_LENGTH : ROLE_KEY,
        .offset = AT(point) + setting->offset,
        .decimals = setting->decimals,
        .words = setting->words,
        .setting = setting,
    };

    if (setting->kind == VALUE_MIX)
        column.type = COLUMN_MIX;
    else if (setting->words)
        column.type = COLUMN_WORD;
    else if (setting->decimals)
        column.type = COLUMN_SCALED;
    return column;
}

static struct column column_for_figure(const struct figure_info *figure)
{
    return (struct column){
        .name = figure->column,
        .type = figure->unit == UNIT_COUNT ? COLUMN_WHOLE : COLUMN_DECIMAL,
        .role = ROLE_FACT,
        .offset = figure->offset,
        .decimals = figure->decimals,
        .figure = figure,
    };
}

__attribute__((constructor)) static void complete_table(void)
{
    for (struct column *column = table; column < table + column_count; column++) {
        if (column->figure)
            *column = column_for_figure(column->figure);
        else if (!column->name)
            *column = column_for_setting(column->setting);
    }
}

size_t columns_of_version(const char *version)
{
    if (!strcmp(version, "0.1.0"))
        return FIRST_COLUMNS;
    return strcmp(version, "0.2.0") ? column_count : 160;
}

const struct column *column_at(size_t offset)
{
    const struct column *column = columns;

    while (column->name && (column->offset != offset || column->type == COLUMN_DIRECTION))
        column++;
    return column;
}

static struct phrase number_text(const struct column *column, const void *cell)
{
    if (column->type == COLUMN_DECIMAL) {
        const double value = *(const double *)cell;
        return isfinite(value) ? phrase("%.*f", column->decimals, value) : (struct phrase){""};
    }
    const int64_t value = *(const int64_t *)cell;
    if (value == UNSET)
        return (struct phrase){""};
    if (column->type == COLUMN_WHOLE)
        return phrase("%" PRId64, value);
    return phrase("%.*f", column->decimals, (double)value / pow(10, column->decimals));
}

const char *column_text(const struct column *column, const void *row, struct phrase *scratch)
{
    const void *cell = (const char *)row + column->offset;

    switch (column->type) {
    case COLUMN_TEXT:
        return cell;
    case COLUMN_WORD:
        return *(const int64_t *)cell == UNSET ? "" : column->words[*(const int64_t *)cell];
    case COLUMN_MIX:
        return mix_text(*(const int64_t *)cell);
    case COLUMN_DIRECTION:
        return point_direction(cell);
    default:
        *scratch = number_text(column, cell);
        return scratch->text;
    }
}
