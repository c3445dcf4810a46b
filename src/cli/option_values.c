#include "cli/options.h"

#include "util/units.h"

#include <string.h>

static bool read_number(const struct option_spec *option, enum value_kind kind, const char *value,
                        int64_t *number, struct error *error)
{
    const struct setting like = {
        .name = option->name, .kind = kind, .offset = SIZE_MAX, .min = option->min, .max = option->max};

    return setting_parse(&like, value, number, error);
}

static bool read_flag(const struct option_spec *option, const char *value, bool *flag, struct error *error)
{
    struct option_spec either = *option;
    int64_t number = 1;

    either.max = 1;
    const bool ok = !value || read_number(&either, VALUE_SWITCH, value, &number, error);
    *flag = number;
    return ok;
}

static bool read_share(const char *value, double *number, bool *is_percent)
{
    struct phrase text = phrase("%s", value);
    const size_t length = strlen(text.text);

    *is_percent = length && text.text[length - 1] == '%';
    text.text[length - *is_percent] = '\0';
    return parse_decimal(text_trim(text.text), number);
}

static bool read_min_gbit(const char *value, struct thresholds *thresholds, struct error *error)
{
    bool is_percent;
    double number;

    if (!read_share(value, &number, &is_percent) || (is_percent && number > 100))
        return fail(
            error,
            "--min-gbit takes Gbit/s, such as 380, or a share of the line rate, such as 90%%; not '%.80s'",
            value);
    thresholds->has_min_gbit = true;
    thresholds->min_gbit = is_percent ? 0 : number;
    thresholds->min_line_percent = is_percent ? number : 0;
    return true;
}

static bool read_label(const char *value, char *label, struct error *error)
{
    text_copy(label, LABEL_SIZE, value);
    text_clean(label);
    if (strcmp(label, value) != 0)
        return fail(error, "--label takes one line of UTF-8 text, up to %d bytes", LABEL_SIZE - 1);
    return true;
}

static bool read_subnets(const char *value, struct server_options *server, struct error *error)
{
    const char *item = value;

    for (;;) {
        const int length = (int)strcspn(item, ",");
        struct phrase text = phrase("%.*s", length, item);

        if (server->allowed_count == MAX_ALLOWED)
            return fail(error, "--allow takes up to %d subnets", MAX_ALLOWED);
        if (!subnet_parse(text_trim(text.text), &server->allowed[server->allowed_count]))
            return fail(error, "--allow takes subnets such as 10.1.0.0/16 or fd00::/8, not '%s'", text.text);
        server->allowed_count++;
        if (!item[length])
            return true;
        item += length + 1;
    }
}

static bool sweep_all_sizes(const struct option_spec *option, const char *value, struct sweep *sweep,
                            struct error *error)
{
    bool wanted;

    if (!read_flag(option, value, &wanted, error))
        return false;
    if (!wanted)
        return true;
    if (!sweep_parse(sweep, SETTING_OF(size), "2..8M", error))
        return false;
    sweep->axes[SETTING_size].preset = true;
    return true;
}

bool option_apply(const struct option_spec *option, const char *value, struct options *options,
                  struct error *error)
{
    void *field = (char *)options + option->offset;

    if (option->argument && (!value || (!*value && option->kind != OPTION_LABEL)))
        return fail(error, "--%s needs a value", option->name);
    if (option->kind == OPTION_FLAG)
        return read_flag(option, value, field, error);
    if (option->kind == OPTION_ALL_SIZES)
        return sweep_all_sizes(option, value, &options->test.sweep, error);
    value = value ? value : "1";
    switch (option->kind) {
    case OPTION_SETTING:
        return sweep_parse(&options->test.sweep, option->setting, value, error);
    case OPTION_DSCP:
        return sweep_parse_dscp(&options->test.sweep, value, error);
    case OPTION_TEXT:
        *(const char **)field = value;
        if (!strncmp(value, "--", 2))
            return fail(error, "--%s needs a value before '%.80s'", option->name, value);
        return true;
    case OPTION_WORD:
        return setting_parse(option->setting, value, field, error);
    case OPTION_COUNT:
        return read_number(option, VALUE_COUNT, value, field, error);
    case OPTION_SIZE:
        return read_number(option, VALUE_SIZE, value, field, error);
    case OPTION_DURATION:
        return read_number(option, VALUE_DURATION, value, field, error);
    case OPTION_RATE:
        return read_number(option, VALUE_RATE, value, field, error);
    case OPTION_MAX_ERRORS:
        options->test.thresholds.has_max_errors = true;
        return read_number(option, VALUE_COUNT, value, field, error);
    case OPTION_PERCENT:
        if (!read_share(value, field, &(bool){false}))
            return fail(error, "--%s takes a percentage, not '%.80s'", option->name, value);
        return true;
    case OPTION_LABEL:
        return read_label(value, field, error);
    case OPTION_MIN_GBIT:
        return read_min_gbit(value, field, error);
    case OPTION_FIGURES:
        return compare_parse_figures(value, field, error);
    case OPTION_TOLERANCES:
        return compare_parse_tolerance(value, field, error);
    case OPTION_SUBNETS:
        return read_subnets(value, field, error);
    default:
        return true;
    }
}
