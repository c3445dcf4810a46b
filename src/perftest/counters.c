#include "perftest/counters.h"

#include "util/sysfs.h"

#include <inttypes.h>
#include <string.h>

/* Moves on to the next name, or to NULL. */
static struct phrase take_name(const char **list)
{
    const char *name = *list, *end = strchrnul(name, ',');

    *list = *end ? end + 1 : NULL;
    return phrase("%.*s", (int)(end - name), name);
}

bool counter_report_start(struct counter_report *report, const char *list, const struct port *port,
                          struct error *error)
{
    const char *rest = list;

    snprintf(report->folder, sizeof report->folder, "%s/ports/%u", port->device->context->device->ibdev_path,
             port->name.number);
    for (size_t i = 0; rest; i++) {
        const struct phrase name = take_name(&rest);

        if (i == MAX_REPORTED_COUNTERS)
            return fail(error, "--report-counters takes up to %d", MAX_REPORTED_COUNTERS);
        report->starts[i] = sysfs_number("%s/%s", report->folder, name.text);
        if (report->starts[i] == UNSET)
            return fail(error, "--report-counters: there is no counter '%s' in %s", name.text,
                        report->folder);
    }
    report->list = list;
    return true;
}

void counter_report_print(struct counter_report *report, FILE *out)
{
    const char *rest = report->list;

    for (size_t i = 0; rest; i++) {
        const struct phrase name = take_name(&rest);
        const int64_t now = sysfs_number("%s/%s", report->folder, name.text);

        if (now >= report->starts[i])
            fprintf(out, "\t%s=%" PRId64 "\n", name.text, now - report->starts[i]);
        else
            print_error("note: the counter %s was reset or wrapped in this run", name.text);
        report->starts[i] = now;
    }
    if (report->list)
        fputc('\n', out);
}
