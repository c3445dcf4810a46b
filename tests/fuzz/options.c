/* Command lines, a word on each line, and plan files. */
#include "fuzz.h"

#include "cli/cmdline.h"

enum { MOST_WORDS = 32, AS_PLAN = 0x80 };

static bool read_words(struct cmdline *cmdline, char *text, struct error *error)
{
    char *words[MOST_WORDS + 1] = {"rdmabench"};
    int count = 1;

    while (text && count < MOST_WORDS)
        words[count++] = strsep(&text, "\n");
    return arguments_read(&cmdline->arguments, cmdline->command, count, words, 0, error);
}

static void try_input(const uint8_t *data, size_t size)
{
    struct cmdline cmdline = {.command = data[0] & AS_PLAN ? COMMAND_BW : data[0] % COMMAND_COUNT,
                              .options = options_defaults()};
    char *text = strndup((const char *)data + 1, size - 1);
    struct error error = {0};

    require(text);
    cmdline.options.plan = "plan";
    buffer_add(&cmdline.plan.text, data + 1, size - 1);
    if ((data[0] & AS_PLAN ? plan_file_parse(&cmdline.plan, &error) : read_words(&cmdline, text, &error)) &&
        cmdline_apply(&cmdline, &error) && net_options_are_valid(&cmdline.options.net, &error)) {
        for (size_t i = 0; i < cmdline.test_count; i++)
            require(test_sweep_size(&cmdline.tests[i]) <= MAX_POINTS &&
                    test_sweep_point(&cmdline.tests[i], 0, 1).test == cmdline.tests[i].kind);
    } else {
        require(*error.text && !strchr(error.text, '\n'));
    }
    cmdline_free(&cmdline);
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
