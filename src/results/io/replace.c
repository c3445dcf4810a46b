#include "results/io/replace.h"

#include "results/io/out_file.h"
#include "util/text.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_SIZE = 16384 };

const struct file_format csv_rows_format = {"rows as CSV", 0, {"run_id", "msg_per_s"}};
const struct file_format json_rows_format = {"rows as JSON", '[', {"\"run_id\"", "\"msg_per_s\""}};
const struct file_format buckets_format = {"histograms", 0, {"run_id", "low_ns"}};
const struct file_format prom_format = {"Prometheus metrics", '#', {"# HELP rdmabench_"}};
const struct file_format page_format = {"a report", '<', {"<title>rdmabench "}};

static bool is_of_format(const char *head, const struct file_format *format)
{
    if (format->opening ? *head != format->opening : strchr("[{<", *head) || strstr(head, *prom_format.marks))
        return false;
    /* A run that was killed before its first row leaves an empty array. */
    if (format == &json_rows_format && !head[strspn(head, "[] \n")])
        return true;
    return strcasestr(head, format->marks[0]) && (!format->marks[1] || strcasestr(head, format->marks[1]));
}

bool output_may_replace(const char *path, const struct file_format *format, struct error *error)
{
    static const struct file_format *const known[] = {&csv_rows_format, &json_rows_format, &buckets_format,
                                                      &prom_format, &page_format};
    const char *held = "something else";
    char text[HEAD_SIZE];
    struct stat status;

    if (!path || is_standard_output(path) || stat(path, &status) || !S_ISREG(status.st_mode) ||
        !status.st_size)
        return true;

    FILE *file = fopen(path, "re");

    if (!file)
        return fail(error, "cannot read %s to see what it holds: %s", path, strerror(errno));

    const size_t size = fread(text, 1, sizeof text - 1, file);

    fclose(file);
    text[size] = '\0';

    const char *head = text + strspn(text, BYTE_ORDER_MARK " \t\r\n");

    if ((head == text + size && size < sizeof text - 1) || (*head && is_of_format(head, format)))
        return true;
    for (size_t i = 0; *head && i < COUNT_OF(known); i++)
        if (is_of_format(head, known[i]))
            held = known[i]->title;
    return fail(error, "%s holds %s, not %s, and is left as it is; name another file, or remove that one",
                path, held, format->title);
}

bool output_may_be_saved(const char *path, struct error *error)
{
    char folder[PATH_MAX];
    struct stat status;

    if (!path || is_standard_output(path))
        return true;

    const bool is_special = !stat(path, &status) && !S_ISREG(status.st_mode);

    text_copy(folder, sizeof folder, path);
    if (is_special && S_ISDIR(status.st_mode))
        return fail(error, "cannot write %s: it is a folder; name a file in it", path);
    if (!is_special && access(dirname(folder), W_OK))
        return fail(error, "cannot write %s: %s", path,
                    errno == ENOENT ? "its folder does not exist" : strerror(errno));
    return true;
}
