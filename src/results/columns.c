#include "results/columns.h"

#include "config/settings.h"
#include "results/figures.h"

#include <inttypes.h>
#include <math.h>

const char *const kind_names[] = {"point", "interval", "total", "qp", "class", "step", NULL};
static const char *const verdict_names[] = {"pass", "fail", NULL};

#define AT(member) offsetof(struct row, member)
#define COLUMN(title, its_type, its_role, member) \
    .name = (title), .type = (its_type), .role = (its_role), .offset = AT(member)
#define TEXT_AS(name, role, member)                                                           \
    {                                                                                         \
        COLUMN(name, COLUMN_TEXT, role, member), .text_size = sizeof((struct row *)0)->member \
    }
#define TEXT(name, member) TEXT_AS(name, ROLE_FACT, member)
#define WHOLE(name, member)                           \
    {                                                 \
        COLUMN(name, COLUMN_WHOLE, ROLE_FACT, member) \
    }

#define DECIMAL(name, member, digits)                                         \
    {                                                                         \
        COLUMN(name, COLUMN_DECIMAL, ROLE_FACT, member), .decimals = (digits) \
    }

enum { MAX_COLUMNS = 192 };

/*
 * The columns that are neither a setting nor a figure, by position. The gaps are filled from
 * config/settings.def, results/figures.c and stats/counters.def. Scripts depend on the positions, so a new
 * column takes the one after the last in rdmabench-results(5).
 */
static struct column table[MAX_COLUMNS] = {
    [0] = WHOLE("schema", schema),
    [1] = TEXT("time", time),
    [2] = TEXT("run_id", run_id),
    [3] = WHOLE("point", point_number),
    [4] = WHOLE("repeat", repeat),
    [5] = {COLUMN("kind", COLUMN_WORD, ROLE_KEY, kind), .words = kind_names},
    [6] = TEXT_AS("rail", ROLE_KEY, rail),
    [7] = TEXT("label", label),
    [8] = {COLUMN("status", COLUMN_WORD, ROLE_FACT, status), .words = status_names},
    [9] = TEXT("error", error),
    [10] = TEXT("version", version),
    [11] = TEXT("kernel", kernel),
    [12] = TEXT("firmware", firmware),
    [13] = TEXT("client", client),
    [14] = TEXT("server", server),
    [15] = TEXT("device", device),
    [16] = TEXT("server_device", server_device),
    [17] = TEXT("link", link),
    [22] = {COLUMN("direction", COLUMN_DIRECTION, ROLE_KEY, point)},
    [66] = TEXT("client_cpus", client_cpus),
    [67] = TEXT("server_cpus", server_cpus),
    [68] = WHOLE("numa_node", numa_node),
    [69] = WHOLE("knee", knee),
    [74] = WHOLE("server_numa_node", server_numa_node),
    [80] = TEXT("sweep", sweep),
    [81] = TEXT("gpu", gpu),
    [82] = TEXT("server_gpu", server_gpu),
    [83] = TEXT("notes", notes),
    [97] = WHOLE("verified", verified),
    [98] = WHOLE("unverified", unverified),
    [99] = WHOLE("sender_rail", sender_rail),
    [100] = WHOLE("receiver_rail", receiver_rail),
    [101] = TEXT("sender_group", sender_group),
    [102] = TEXT("receiver_group", receiver_group),
    [103] = {COLUMN("verdict", COLUMN_WORD, ROLE_FACT, verdict), .words = verdict_names},
    [104] = TEXT("missed", missed),
    [105] = TEXT("thresholds", thresholds),
    [106] = DECIMAL("threshold_ratio", threshold_ratio, 4),
    [107] = TEXT("unconfirmed", unconfirmed),
    [108] = WHOLE("software", software),
    [118] = WHOLE("client_involuntary_switches", ends[SIDE_CLIENT].involuntary_switches),
    [119] = WHOLE("server_involuntary_switches", ends[SIDE_SERVER].involuntary_switches),
    [120] = DECIMAL("client_pcie_gbit_per_s", ends[SIDE_CLIENT].pcie_gbit_per_s, 1),
    [121] = DECIMAL("server_pcie_gbit_per_s", ends[SIDE_SERVER].pcie_gbit_per_s, 1),
    [125] = WHOLE("udp_sport", udp_sport),
    [126] = WHOLE("qpn", qpn),
    [127] = WHOLE("qp_index", qp_index),
    [155] = WHOLE("part", part),
    [158] = TEXT("mmap", mmap),
    [159] = TEXT("server_mmap", server_mmap),
};

const struct column *const columns = table;

static struct column column_for_setting(const struct setting *setting)
{
    struct column column = {
        .name = setting->column,
        .type = COLUMN_WHOLE,
        .role = setting->is_run_length ? ROLE_LENGTH : ROLE_KEY,
        .offset = AT(point) + setting->offset,
        .decimals = setting->decimals,
        .words = setting->words,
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
    };
}

__attribute__((constructor)) static void fill_table(void)
{
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (setting->column)
            table[setting->position] = column_for_setting(setting);
    for (const struct figure_info *figure = figures; figure < figures + FIGURE_COUNT; figure++)
        table[figure->position] = column_for_figure(figure);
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

const char *column_text(const struct column *column, const struct row *row, struct phrase *scratch)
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
