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

bool watched_start(struct watched *w, const char *list, const struct port *port, struct error *error)
{
    const char *rest = list;

    snprintf(w->folder, sizeof w->folder, "%s/ports/%u", port->device->context->device->ibdev_path,
             port->name.number);
    for (size_t i = 0; rest; i++) {
        const struct phrase name = take_name(&rest);

        if (i == MAX_WATCHED)
            return fail(error, "--report-counters takes up to %d", MAX_WATCHED);
        if ((w->starts[i] = sysfs_number("%s/%s", w->folder, name.text)) == UNSET)
            return fail(error, "--report-counters: there is no counter '%s' in %s", name.text, w->folder);
    }
    w->list = list;
    return true;
}

void watched_print(struct watched *w, FILE *out)
{
    const char *rest = w->list;

    for (size_t i = 0; rest; i++) {
        const struct phrase name = take_name(&rest);
        const int64_t now = sysfs_number("%s/%s", w->folder, name.text);

        if (now >= w->starts[i])
            fprintf(out, "\t%s=%" PRId64 "\n", name.text, now - w->starts[i]);
        else
            print_error("note: the counter %s was reset or wrapped in this run", name.text);
        w->starts[i] = now;
    }
    if (w->list)
        fputc('\n', out);
}
