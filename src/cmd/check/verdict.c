/* Prints findings, and saves them as JSON, as a Prometheus textfile and as the CSV of --suspects. */
#include "cmd/check/verdict.h"

#include "results/io/csv_write.h"
#include "results/io/prometheus.h"
#include "results/io/replace.h"
#include "util/clock.h"
#include "util/save.h"

#include <json.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static bool is_same_kind(const struct finding *a, const struct finding *b)
{
    return a->level == b->level && !strcmp(a->subject, b->subject) && !strcmp(a->cause, b->cause);
}

static bool says_the_same(const struct finding *a, const struct finding *b)
{
    return is_same_kind(a, b) && !strcmp(a->evidence, b->evidence) && !strcmp(a->peer, b->peer);
}

/* How many findings from this one on say the same, or 0 if one since `first` has said it. */
static size_t count_the_same(const struct host_check *check, size_t first, size_t index)
{
    const struct finding *findings = findings_of(check);
    size_t count = 0;

    for (size_t i = first; i < finding_count_of(check); i++) {
        if (!says_the_same(&findings[i], &findings[index]))
            continue;
        if (i < index)
            return 0;
        count += i == index || strcmp(findings[i].device, findings[index].device) != 0;
    }
    return count;
}

static void print_line(const struct finding *finding, const char *where, FILE *out)
{
    static const char *const words[LEVEL_COUNT] = {"pass", "n/a", "n/a", "warn", "?", "fail"};

    fprintf(out, "%-4s  %-12s %s%s%s%s%s%s\n", words[finding->level], finding->subject, where,
            *where ? ": " : "", finding->level == LEVEL_NOT_CHECKED ? "not checked: " : "", finding->evidence,
            *finding->remedy ? "; " : "", finding->remedy);
}

static struct phrase show_more(size_t count)
{
    return count > 1 ? phrase(" and %zu more", count - 1) : (struct phrase){""};
}

void findings_print(const struct host_check *check, size_t first, FILE *out)
{
    for (size_t i = first; i < finding_count_of(check); i++) {
        const struct finding *finding = &findings_of(check)[i];
        const size_t same = count_the_same(check, first, i);
        char where[2 * NAME_SIZE] = "";

        /* The lines of a path stand under the one that names its ends. */
        if (!*finding->peer)
            text_append(where, sizeof where, "%s%s", finding->device, show_more(same).text);
        if (same)
            print_line(finding, where, out);
    }
    fflush(out);
}

/* The first finding of a kind in a fleet. */
struct kind {
    const struct finding *finding;
    const struct host_check *first, *last;
    size_t hosts;
};

static void add_to_kinds(struct buffer *list, const struct host_check *check, const struct finding *finding)
{
    struct kind *kinds = (struct kind *)list->data;

    for (size_t i = 0; i < list->size / sizeof *kinds; i++) {
        if (!is_same_kind(kinds[i].finding, finding))
            continue;
        kinds[i].hosts += kinds[i].last != check;
        kinds[i].last = check;
        return;
    }
    buffer_add(list, &(struct kind){finding, check, check, 1}, sizeof *kinds);
}

static void print_of_host(const struct host_check *check, const struct finding *finding, const char *more,
                          FILE *out)
{
    char where[3 * NAME_SIZE] = "";

    text_append(where, sizeof where, "%s%s%s%s", check->host.name,
                *check->host.name && *finding->device ? " " : "", finding->device, more);
    print_line(finding, where, out);
}

void fleet_print(const struct host_check *checks, size_t count, enum level least, FILE *out)
{
    struct buffer list = {0};

    for (const struct host_check *check = checks; check < checks + count; check++)
        for (size_t i = 0; i < finding_count_of(check); i++)
            if (findings_of(check)[i].level >= least && findings_of(check)[i].level < LEVEL_FAIL)
                add_to_kinds(&list, check, &findings_of(check)[i]);
    for (size_t i = 0; i < list.size / sizeof(struct kind); i++) {
        const struct kind *kind = (const struct kind *)list.data + i;
        const struct phrase more =
            phrase(", and %zu more host%s", kind->hosts - 1, plural((int64_t)kind->hosts - 1));

        print_of_host(kind->first, kind->finding, kind->hosts > 1 ? more.text : "", out);
    }
    buffer_free(&list);
    for (const struct host_check *check = checks; check < checks + count; check++)
        for (size_t i = 0; i < finding_count_of(check); i++)
            if (findings_of(check)[i].level == LEVEL_FAIL && count_the_same(check, 0, i))
                print_of_host(check, &findings_of(check)[i], show_more(count_the_same(check, 0, i)).text,
                              out);
    fflush(out);
}

/* The list goes into a command, and a name may come from a peer. */
static bool is_plain_name(const char *name)
{
    return *name &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:@")];
}

void list_failed_hosts(struct buffer *out, const struct host_check *checks, size_t count)
{
    for (const struct host_check *check = checks; check < checks + count; check++) {
        const char *after_user = strrchr(check->host.name, '@');

        if (!tally_of(check, 1).counts[LEVEL_FAIL] || !is_plain_name(check->host.name))
            continue;
        buffer_add_text(out, out->size ? "," : "");
        buffer_add_text(out, after_user ? after_user + 1 : check->host.name);
    }
    buffer_add(out, "", 1);
}

const char *verdict_word(enum exit_code code)
{
    if (code == EXIT_DONE)
        return "PASS";
    return code == EXIT_FAILED || code == EXIT_MISSED ? "FAIL" : "CANNOT TELL";
}

static void put_text(struct json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, *text ? json_object_new_string(text) : NULL);
}

static void put_verdict(struct json_object *object, const struct host_check *checks, size_t count)
{
    const struct tally tally = tally_of(checks, count);
    const enum exit_code code = tally_exit_code(&tally);

    put_text(object, "verdict",
             code == EXIT_CANNOT_TELL ? "unknown" : level_names[code == EXIT_DONE ? LEVEL_PASS : LEVEL_FAIL]);
}

static struct json_object *json_of_facts(const char *name_key, const struct facts *facts, enum fact first,
                                         enum fact end)
{
    struct json_object *object = json_object_new_object();

    put_text(object, name_key, facts->name);
    for (enum fact fact = first; fact < end; fact++) {
        const char *value = facts->values[fact];

        if (*value && fact_infos[fact].is_number)
            json_object_object_add(object, fact_infos[fact].key, json_tokener_parse(value));
        else
            put_text(object, fact_infos[fact].key, value);
    }
    return object;
}

static struct json_object *json_of_host(const struct host_check *check)
{
    struct json_object *host = json_of_facts("host", &check->host, 0, FACT_STATE);
    struct json_object *devices = json_object_new_array(), *findings = json_object_new_array();

    put_verdict(host, check, 1);
    json_object_object_add(host, "devices", devices);
    json_object_object_add(host, "findings", findings);
    for (size_t i = 0; i < port_count_of(check); i++)
        json_object_array_add(devices, json_of_facts("device", &ports_of(check)[i], FACT_STATE, FACT_COUNT));
    for (size_t i = 0; i < finding_count_of(check); i++) {
        const struct finding *finding = &findings_of(check)[i];
        struct json_object *object = json_object_new_object();

        put_text(object, "level", level_names[finding->level]);
        put_text(object, "subject", finding->subject);
        put_text(object, "device", finding->device);
        put_text(object, "peer", finding->peer);
        put_text(object, "part", finding->part);
        put_text(object, "cause", finding->cause);
        put_text(object, "evidence", finding->evidence);
        put_text(object, "remedy", finding->remedy);
        json_object_array_add(findings, object);
    }
    return host;
}

static void write_json(struct buffer *out, const struct host_check *checks, size_t count)
{
    struct json_object *root = json_object_new_object(), *hosts = json_object_new_array();

    put_text(root, "checked_at", utc_now().text);
    put_verdict(root, checks, count);
    json_object_object_add(root, "hosts", hosts);
    for (size_t i = 0; i < count; i++)
        json_object_array_add(hosts, json_of_host(&checks[i]));
    const char *text = json_object_to_json_string_ext(
        root, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE);
    out->failed |= !text;
    buffer_add_text(out, text ? text : "");
    buffer_add_text(out, "\n");
    json_object_put(root);
}

static void add_family(struct buffer *out, const char *name, const char *help)
{
    char lines[256] = "";

    text_append(lines, sizeof lines, "# HELP rdmabench_check_%s %s\n# TYPE rdmabench_check_%s gauge\n", name,
                help, name);
    buffer_add_text(out, lines);
}

/* The finding may be NULL. */
static void add_sample(struct buffer *out, const char *name, const struct host_check *check,
                       const struct finding *finding, int64_t value)
{
    struct buffer labels = {0};

    prom_add_label(&labels, "host", check->host.name);
    if (finding) {
        prom_add_label(&labels, "device", finding->device);
        prom_add_label(&labels, "peer", finding->peer);
        prom_add_label(&labels, "subject", finding->subject);
        prom_add_label(&labels, "cause", finding->cause);
        prom_add_label(&labels, "level", level_names[finding->level]);
    }
    buffer_add_text(out, phrase("rdmabench_check_%s{", name).text);
    buffer_add(out, labels.data, labels.size);
    buffer_add_text(out, phrase("} %lld\n", (long long)value).text);
    out->failed |= labels.failed;
    buffer_free(&labels);
}

/* The findings from this one on that have its labels, or 0 if an earlier one has them. */
static int64_t count_series(const struct host_check *check, size_t index)
{
    const struct finding *findings = findings_of(check), *own = &findings[index];
    int64_t count = 0;

    for (size_t i = 0; i < finding_count_of(check); i++) {
        if (!is_same_kind(&findings[i], own) || strcmp(findings[i].device, own->device) != 0 ||
            strcmp(findings[i].peer, own->peer) != 0)
            continue;
        if (i < index)
            return 0;
        count++;
    }
    return count;
}

static void write_metrics(struct buffer *out, const struct host_check *checks, size_t count)
{
    add_family(out, "passed", "1 if the host passed its check, else 0.");
    for (const struct host_check *check = checks; check < checks + count; check++) {
        const struct tally tally = tally_of(check, 1);

        add_sample(out, "passed", check, NULL, tally_exit_code(&tally) == EXIT_DONE);
    }
    add_family(out, "last_run_timestamp_seconds", "When the host was checked.");
    for (const struct host_check *check = checks; check < checks + count; check++)
        add_sample(out, "last_run_timestamp_seconds", check, NULL, time(NULL));
    add_family(out, "findings", "Failures, warnings, and what could not be checked.");
    for (const struct host_check *check = checks; check < checks + count; check++)
        for (size_t i = 0; i < finding_count_of(check); i++)
            if (findings_of(check)[i].level >= LEVEL_NOT_CHECKED && count_series(check, i))
                add_sample(out, "findings", check, &findings_of(check)[i], count_series(check, i));
}

#define SUSPECTS_HEADER "host,device,part,cause,evidence"

static void write_suspects(struct buffer *out, const struct host_check *checks, size_t count)
{
    buffer_add_text(out, SUSPECTS_HEADER "\n");
    for (const struct host_check *check = checks; check < checks + count; check++)
        for (size_t i = 0; i < finding_count_of(check); i++) {
            const struct finding *finding = &findings_of(check)[i];
            const char *const cells[] = {check->host.name, finding->device, finding->part, finding->cause,
                                         finding->evidence};

            for (size_t k = 0; k < COUNT_OF(cells) && finding->level == LEVEL_FAIL; k++) {
                csv_add_text(out, cells[k]);
                buffer_add_text(out, k + 1 < COUNT_OF(cells) ? "," : "\n");
            }
        }
}

static const struct output {
    size_t offset; /* in struct check_files */
    struct file_format format;
    void (*write)(struct buffer *out, const struct host_check *checks, size_t count);
} outputs[] = {
    {offsetof(struct check_files, json), {"the JSON of check", '{', {"\"checked_at\""}}, write_json},
    {offsetof(struct check_files, prom), {"the metrics of check", '#', {"rdmabench_check_"}}, write_metrics},
    {offsetof(struct check_files, suspects), {"a list of suspects", 0, {SUSPECTS_HEADER}}, write_suspects},
};

static const char *name_of(const struct check_files *files, size_t output)
{
    return *(const char *const *)((const char *)files + outputs[output].offset);
}

bool check_files_may_replace(const struct check_files *files, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        const char *name = name_of(files, i);

        if (!output_may_replace(name, &outputs[i].format, error) || !output_may_be_saved(name, error))
            return false;
        for (size_t k = 0; name && k < i; k++)
            if (name_of(files, k) &&
                (!strcmp(name, name_of(files, k)) || is_same_file(name, name_of(files, k))))
                return fail(error, "two outputs cannot both go to %s", name);
    }
    return true;
}

FILE *check_files_terminal(const struct check_files *files)
{
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        if (is_standard_output(name_of(files, i)))
            return stderr;
    return stdout;
}

bool check_files_save(const struct check_files *files, const struct host_check *checks, size_t count,
                      struct error *error)
{
    bool ok = true;

    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        const char *name = name_of(files, i);
        struct buffer text = {0};

        if (!name)
            continue;
        outputs[i].write(&text, checks, count);
        if (text.failed)
            ok = out_of_memory(error);
        else
            ok &= save_file(is_standard_output(name) ? "-" : name, (const char *)text.data, text.size, error);
        buffer_free(&text);
    }
    return ok;
}
