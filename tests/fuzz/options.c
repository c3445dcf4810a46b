/* Command lines, a word on each line, and plan files. */
#include "fuzz.h"

#include "cli/cmdline.h"

enum { MOST_WORDS = 32, AS_PLAN = 0x80 };

static bool read_words(struct form *form, char *text, struct error *error)
{
    char *words[MOST_WORDS + 1] = {"rdmabench"};
    int count = 1;

    while (text && count < MOST_WORDS)
        words[count++] = strsep(&text, "\n");
    return arguments_read(&form->arguments, form->command, count, words, 0, error);
}

static void try_input(const uint8_t *data, size_t size)
{
    struct form form = {.command = data[0] & AS_PLAN ? COMMAND_BW : data[0] % COMMAND_COUNT,
                        .choices = choices_defaults()};
    char *text = strndup((const char *)data + 1, size - 1);
    struct error error = {0};

    require(text);
    form.choices.plan = "plan";
    buffer_add(&form.plan.text, data + 1, size - 1);
    if ((data[0] & AS_PLAN ? plan_file_parse(&form.plan, &error) : read_words(&form, text, &error)) &&
        form_settle(&form, &error) && reach_is_valid(&form.choices.reach, &error)) {
        for (size_t i = 0; i < form.study_count; i++)
            require(study_size(&form.studies[i]) <= MAX_POINTS &&
                    study_point(&form.studies[i], 0, 1).test == form.studies[i].test);
    } else {
        require(*error.text && !strchr(error.text, '\n'));
    }
    form_free(&form);
    free(text);
}

static void seed(uint8_t first, const char *text)
{
    add_seed(first, text, strlen(text));
}

static void make_seeds(void)
{
    seed(COMMAND_BW, "a,b\n-s4k\n--op=read\n-be\n-d\nx:1,y\n--min-gbit\n90%\n--label\nx\n--\nz");
    seed(COMMAND_RNR, "--rnr-timer\ncode:1\n--repeat\n2\n--gpu\nnear\n--cpus\n0-3\n-i\n2\n-a");
    seed(COMMAND_SERVER, "--allow\n10.0.0.0/8,::1\n--max-memory\n1G\n--once=0");
    seed(AS_PLAN, "csv = a.csv # c\n[a]\ntest: load\nrate 1k\nlabel = \"x y\"\r\n[b]\nrdmabench depth -t 1, "
                  "2 \\\n--label='z'\n");
}
