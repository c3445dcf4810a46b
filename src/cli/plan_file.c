#include "cli/plan_file.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { MAX_WORDS = 256 };

static struct plan_section *current(const struct plan_file *plan)
{
    return &sections_of(plan)[section_count(plan) - 1];
}

static bool add_section(struct plan_file *plan, const char *name, int line, struct error *error)
{
    const struct plan_section section = {name, line, UNSET, option_count(&plan->arguments), 0};

    if (section_count(plan) > MAX_PLAN_SWEEPS)
        return fail(error, "a plan holds up to %d sweeps", MAX_PLAN_SWEEPS);
    for (size_t i = 1; i < section_count(plan); i++)
        if (!strcmp(sections_of(plan)[i].name, name))
            return fail(error, "[%s] is already on line %d; give each sweep its own name", name,
                        sections_of(plan)[i].line);
    buffer_add(&plan->sections, &section, sizeof section);
    if (plan->sections.failed)
        return out_of_memory(error);
    return true;
}

static bool read_heading(struct plan_file *plan, char *text, int line, struct error *error)
{
    char *end = strchr(text, ']');

    if (!end || end[1])
        return fail(error, "a sweep's name stands alone on its line, as [name]");
    *end = '\0';
    char *name = text_trim(text + 1);
    text_clean(name);
    if (!*name || strlen(name) >= NAME_SIZE)
        return fail(error, "a sweep's name takes 1 to %d bytes", NAME_SIZE - 1);
    return add_section(plan, name, line, error);
}

/* A quote counts only where a word or a value starts, so that an apostrophe is just text. */
static bool opens_quote(const char *start, const char *at)
{
    return (*at == '"' || *at == '\'') && (at == start || isspace((unsigned char)at[-1]) || at[-1] == '=');
}

/* In a label, a mark that is joined to a number is text, as in "build #42". */
static bool starts_comment(const char *line, const char *at)
{
    if ((*at != '#' && *at != ';') || (at > line && !isspace((unsigned char)at[-1])))
        return false;
    return !isdigit((unsigned char)at[1]) ||
           strncasecmp(line + strspn(line, " \t"), "label", strlen("label")) != 0;
}

static bool cut_comment(char *text, struct error *error)
{
    for (char *at = text; *at; at++) {
        if (opens_quote(text, at))
            at = strchr(at + 1, *at);
        if (!at)
            return fail(error, "a quote is not closed");
        if (starts_comment(text, at)) {
            *at = '\0';
            break;
        }
    }
    return true;
}

/* Ends the next word in place, without its quotes. A list may have spaces after its commas. */
static char *take_word(char **rest)
{
    char *word = *rest + strspn(*rest, " \t");
    char *from = word, *to = word;
    char quote = '\0', previous = ' ';

    for (; *from; from++) {
        const char c = *from;

        if (!quote && isspace((unsigned char)c)) {
            if (previous != ',')
                break;
            continue;
        }
        if (c == quote)
            quote = '\0';
        else if (!quote && (c == '"' || c == '\'') && (previous == ' ' || previous == '='))
            quote = c;
        else
            *to++ = c;
        previous = c;
    }
    *rest = *from ? from + 1 : from;
    *to = '\0';
    return from == word ? NULL : word;
}

static bool name_test(const struct plan_file *plan, const char *word, struct error *error)
{
    if (current(plan)->test != UNSET)
        return fail(error, "this sweep already has its test; start another with a line such as [name]");
    current(plan)->test = word_index(test_names, word);
    if (current(plan)->test == UNSET)
        return fail(error, "a test is bw, lat, depth, rnr, load, paths, connect or register, not '%.60s'",
                    word);
    return true;
}

/* A line as it would be typed: [rdmabench] [TEST] OPTION... */
static bool read_words(struct plan_file *plan, char *text, int line, struct error *error)
{
    char *words[MAX_WORDS + 1] = {"rdmabench"};
    int count = 1;

    for (;;) {
        char *word = take_word(&text);

        if (!word)
            break;
        if (count == MAX_WORDS)
            return fail(error, "a line holds up to %d words", MAX_WORDS - 1);
        if (strcmp(word, "\\") != 0 && (count > 1 || strcasecmp(word, "rdmabench") != 0))
            words[count++] = word;
        for (char *letter = word; !strncmp(word, "--", 2) && *letter && *letter != '='; letter++)
            *letter = (char)tolower((unsigned char)*letter);
    }
    const int skipped = count > 1 && *words[1] != '-';
    if (skipped && !name_test(plan, words[1], error))
        return false;
    if (!arguments_read(&plan->arguments, COMMAND_BW, count - skipped, words + skipped, line, error))
        return false;
    if (operand_count(&plan->arguments))
        return fail(error,
                    "'%.60s' is not an option; the host goes on the command "
                    "line, and a value with spaces in quotes",
                    *operands_of(&plan->arguments));
    return true;
}

static char *unquoted(char *value)
{
    const size_t length = strlen(value);

    if (length < 2 || !opens_quote(value, value) || value[length - 1] != *value)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

/* NAME = VALUE, NAME: VALUE, NAME VALUE or NAME. */
static bool read_pair(struct plan_file *plan, char *text, int line, struct error *error)
{
    const size_t length = strcspn(text, " \t=:");
    char *value = text + length + strspn(text + length, " \t");
    const bool has_sign = *value == '=' || *value == ':';
    struct parsed_option parsed = {.value = *value ? unquoted(text_trim(value + has_sign)) : NULL,
                                   .line = line};

    text[length] = '\0';
    for (char *letter = text; *letter; letter++)
        *letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
    if (!strcmp(text, "test") || !strcmp(text, "command"))
        return name_test(plan, parsed.value ? parsed.value : "", error);
    if (!option_find(COMMAND_BW, text, &parsed.option, error)) {
        text_append(error->text, sizeof error->text, "%s",
                    has_sign ? "" : " (a title or a remark starts with #)");
        return false;
    }
    buffer_add(&plan->arguments.options, &parsed, sizeof parsed);
    if (plan->arguments.options.failed)
        return out_of_memory(error);
    return true;
}

static bool is_a_command_line(const char *text)
{
    const size_t length = strcspn(text, " \t");
    const char next = text[length + strspn(text + length, " \t")];
    const struct phrase first = phrase("%.*s", (int)length, text);

    if (*text == '-')
        return next != '=';
    return !strcasecmp(first.text, "rdmabench") ||
           (word_index(test_names, first.text) != UNSET && (!next || next == '-' || next == '\\'));
}

/* Text copied from a web page brings no-break spaces. */
static void make_spaces_plain(char *text)
{
    for (const char *from = text; *from; text++) {
        const bool is_unbreakable = !strncmp(from, "\xc2\xa0", 2);

        *text = (char)(is_unbreakable ? ' ' : *from);
        from += 1 + is_unbreakable;
    }
    *text = '\0';
}

static bool read_line(struct plan_file *plan, char *text, int line, struct error *error)
{
    make_spaces_plain(text);
    if (!cut_comment(text, error))
        return false;
    text = text_trim(text);
    if (!*text)
        return true;
    if (*text == '[')
        return read_heading(plan, text, line, error);
    bool ok;
    if (is_a_command_line(text))
        ok = read_words(plan, text, line, error);
    else
        ok = read_pair(plan, text + strspn(text, "-"), line, error);
    if (!ok)
        return false;
    current(plan)->count = option_count(&plan->arguments) - current(plan)->first;
    return true;
}

bool plan_file_parse(struct plan_file *plan, struct error *error)
{
    if (plan->text.size && memchr(plan->text.data, '\0', plan->text.size))
        return fail(error, "it is UTF-16 or not text at all; save it as UTF-8");
    buffer_add(&plan->text, "", 1);
    if (plan->text.failed || !add_section(plan, "", 0, error))
        return out_of_memory(error);
    char *rest = (char *)plan->text.data;
    rest += strncmp(rest, "\xef\xbb\xbf", 3) ? 0 : 3;
    for (int line = 1; *rest; line++) {
        char *text = rest, *end = rest + strcspn(rest, "\r\n");

        rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        if (!read_line(plan, text, line, error)) {
            error_prefix(error, "line %d: ", line);
            return false;
        }
    }
    if (section_count(plan) == 1 && !current(plan)->count && current(plan)->test == UNSET)
        return fail(error, "it holds no sweep");
    return true;
}

static bool read_text(struct buffer *text, FILE *file, struct error *error)
{
    char block[4096];

    while (!feof(file)) {
        const size_t size = fread(block, 1, sizeof block, file);

        if (ferror(file))
            return fail(error, "%s", strerror(errno));
        buffer_add(text, block, size);
        if (text->size > MAX_PLAN_BYTES)
            return fail(error, "a plan holds up to %d MiB", MAX_PLAN_BYTES >> 20);
    }
    return true;
}

/* The installed plan of that name: where configure put it, or else near the program, in a tree that was
 * moved. */
static FILE *open_ready_plan(const char *name)
{
    char program[PATH_MAX] = "", path[2 * PATH_MAX] = "";

    text_append(path, sizeof path, "%s/%s.plan", PLAN_FOLDER, name);
    FILE *file = fopen(path, "re");
    if (file || readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return file;
    *path = '\0';
    text_append(path, sizeof path, "%s/../share/rdmabench/plans/%s.plan", dirname(program), name);
    return fopen(path, "re");
}

bool plan_file_read(struct plan_file *plan, const char *path, struct error *error)
{
    FILE *file = strcmp(path, "-") ? fopen(path, "re") : stdin;

    if (!file && errno == ENOENT && !strpbrk(path, "/.")) {
        file = open_ready_plan(path);
        if (!file)
            return fail(error, "%s: No such file or directory, and no plan of that name in " PLAN_FOLDER,
                        path);
    }
    if (!file)
        return fail(error, "%s: %s", path, strerror(errno));
    bool ok = read_text(&plan->text, file, error);
    if (file != stdin)
        fclose(file);
    if (ok)
        ok = plan_file_parse(plan, error);
    if (!ok)
        error_prefix(error, "%s: ", path);
    return ok;
}

void plan_file_free(struct plan_file *plan)
{
    buffer_free(&plan->text);
    buffer_free(&plan->sections);
    arguments_free(&plan->arguments);
}
