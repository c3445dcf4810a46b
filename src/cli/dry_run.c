#include "cli/dry_run.h"

#include "config/validate.h"
#include "util/units.h"

#include <inttypes.h>

struct totals {
    size_t points, untimed;
    double time;
};

static void list_settings(FILE *out, const struct test_sweep *test, size_t index, const struct point *point)
{
    fputs(test_names[test->kind], out);
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
        const int64_t value = setting_get(setting, point);

        if (setting == SETTING_OF(rate) && test_sweep_seeks_peak(test))
            fputs(point_is_paced(point)
                      ? phrase(" at %zu%% of the peak", index % (LOAD_STEPS + 1) * 100 / LOAD_STEPS).text
                      : " unpaced, to find the peak",
                  out);
        else if (setting->help && value != UNSET)
            fprintf(out, " --%s%c%s", setting->name, setting->kind == VALUE_SWITCH ? '=' : ' ',
                    setting_show(setting, value).text);
    }
}

static void list_point(FILE *out, const struct test_sweep *test, size_t index, struct totals *totals)
{
    struct point point = test_sweep_point(test, index, 0);
    const int64_t time = point_planned_time(&point);
    struct error error;

    fprintf(out, "%6zu  ", ++totals->points);
    list_settings(out, test, index, &point);
    if (test->repeat > 1)
        fprintf(out, " --repeat %" PRId64, test->repeat);
    point_fill_defaults(&point);
    if (!point_is_possible(&point, &error))
        fprintf(out, "  (unsupported: %s)", error.text);
    else if (time == UNSET)
        totals->untimed++;
    else
        totals->time += (double)time * (double)test->repeat;
    fputc('\n', out);
}

void dry_run(FILE *out, const struct test_sweep *tests, size_t count)
{
    struct totals totals = {0};

    for (const struct test_sweep *test = tests; test < tests + count; test++) {
        if (*test->name)
            fprintf(out, "[%s]\n", test->name);
        for (size_t i = 0; i < test_sweep_size(test); i++)
            list_point(out, test, i, &totals);
    }
    fprintf(out, "%zu point%s", totals.points, plural((int64_t)totals.points));
    if (totals.untimed < totals.points)
        fprintf(out, ", about %s", show_wait(totals.time).text);
    if (totals.untimed)
        fprintf(out, "; no time can be given for the %zu that %s counted or endless", totals.untimed,
                totals.untimed == 1 ? "is" : "are");
    fputc('\n', out);
}
