#include "perftest/json.h"

#include "perftest/rows.h"
#include "results/io/out_file.h"
#include "results/io/replace.h"
#include "util/save.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *out_json_path(const struct invocation *in)
{
    if (is_given(in, FLAG_OUT_JSON_FILE))
        return text_of(in, FLAG_OUT_JSON_FILE);
    return is_given(in, FLAG_OUT_JSON) ? "perftest_out.json" : NULL;
}

bool out_json_may_be_saved(const struct invocation *in, struct error *error)
{
    static const struct file_format format = {"perftest's JSON", '{', {"test_info"}};
    const char *path = out_json_path(in);

    return output_may_be_saved(path, error) && output_may_replace(path, &format, error);
}

void out_json_set_aside(const struct invocation *in)
{
    const char *path = out_json_path(in);
    char previous[PATH_MAX] = "";
    struct stat status;

    if (!path || is_standard_output(path) || lstat(path, &status) || !S_ISREG(status.st_mode) ||
        !status.st_size)
        return;
    text_append(previous, sizeof previous, "%s.previous", path);
    if (rename(path, previous))
        print_error("note: %s is an earlier run's, and cannot be renamed", path);
}

static void write_string(FILE *out, struct phrase text)
{
    text_clean(text.text);
    fputc('"', out);
    for (const char *c = text.text; *c; c++)
        fprintf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    fputc('"', out);
}

static void write_info(FILE *out, const struct banner *banner)
{
    struct phrase test = banner->title;

    for (char *c = test.text; *c; c++)
        if (*c == ' ')
            *c = '_';
    fprintf(out, "\"test_info\": {\n\"test\": \"%s\"", test.text);
    for (const struct banner_field *field = banner->fields; field < banner->fields + banner->field_count;
         field++) {
        if (!field->key)
            continue;
        fprintf(out, ",\n\"%s\": ", field->key);
        if (field->unit)
            fputs(field->value.text, out);
        else
            write_string(out, field->value);
    }
    fputs("\n},\n", out);
}

static void write_figure(FILE *out, const char *key, int decimals, double value)
{
    fprintf(out, ",\n\"%s\": %.*f", key, decimals, value);
}

static void write_bandwidth(FILE *out, const struct invocation *in, const struct table_row *f)
{
    const double average = bandwidth_shown(in, f->size, f->all.per_s);
    const int decimals = is_given(in, FLAG_GBITS) && average < 0.1 ? 6 : 2;

    write_figure(out, "BW_peak", decimals, peak_shown(in, f->size, &f->all));
    write_figure(out, "BW_average", decimals, average);
    write_figure(out, "MsgRate", 6, in_millions(f->all.per_s));
}

static void write_latency(FILE *out, const struct invocation *in, const struct table_row *f)
{
    static const char *const keys[] = {"t_min",   "t_max",         "t_typical",      "t_avg",
                                       "t_stdev", "percentile_99", "percentile_99.9"};
    const struct latency *l = &f->latency;
    const double values[] = {l->min, l->max, l->p50, l->mean, l->stdev, l->p99, l->p999};

    if (is_given(in, FLAG_DURATION)) {
        write_figure(out, "t_avg", 2, latency_shown(in, l->mean));
        write_figure(out, "tps_average", 2, f->all.per_s);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        write_figure(out, keys[i], 2, latency_shown(in, values[i]));
}

static void write_row(FILE *out, const struct invocation *in, const struct table_row *f)
{
    const char *const averages[] = {"bw_avg", "msgRate_avg",
                                    is_given(in, FLAG_DURATION) ? "t_avg" : "avg_lat"};

    if (is_given(in, FLAG_OUTPUT)) {
        fprintf(out, "{\n\"%s\": %f\n}", averages[number_of(in, FLAG_OUTPUT)], rows_average(in, f));
        return;
    }
    fprintf(out, "{\n\"MsgSize\": %" PRId64 ",\n\"n_iterations\": %" PRId64, f->size, f->all.iterations);
    if (in->tool->test == TEST_BW)
        write_bandwidth(out, in, f);
    else
        write_latency(out, in, f);
    if (is_given(in, FLAG_CPU))
        write_figure(out, "CPU_util", 2, f->cpu_percent);
    fputs("\n}", out);
}

bool out_json_save(const struct invocation *in, const struct banner *banner, const struct table_row *rows,
                   size_t count, struct error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return out_of_memory(error);
    fputs("{\n", out);
    write_info(out, banner);
    for (size_t i = 0; count > 1 && i < count; i++) {
        fputs(i ? "" : "\"sweep\": [\n", out);
        write_row(out, in, &rows[i]);
        fputs(i + 1 < count ? ",\n" : "\n],\n", out);
    }
    fputs("\"results\": ", out);
    write_row(out, in, &rows[count - 1]);
    fputs("\n}\n", out);
    const bool is_complete = fclose(out) == 0;
    const bool ok = is_complete ? save_file(out_json_path(in), text, size, error) : out_of_memory(error);
    free(text);
    return ok;
}
