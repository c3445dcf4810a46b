#include "cli/commands.h"
#include "cli/help.h"
#include "config.h"
#include "launch/launch.h"
#include "perftest/perftest.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/topology.h"
#include "verbs/libmlx5.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <string.h>

static enum exit_code help(const char *topic)
{
    if (topic && perftest_has(topic))
        perftest_help(topic);
    else if (topic && command_named(topic) != UNSET)
        help_command(stdout, (enum command)command_named(topic), false);
    else
        help_overview(stdout);
    return EXIT_DONE;
}

/* What users of iperf3 and qperf type first, or NULL. */
static const char *command_for_habit(const char *word)
{
    if (text_has_word("-s --server", word))
        return "server";
    if (text_has_word("-c --client bandwidth rc_bw", word))
        return "bw HOST";
    return text_has_word("latency ping rc_lat", word) ? "lat HOST" : NULL;
}

static enum exit_code dispatch(int count, char **words)
{
    const char *first = count > 1 ? words[1] : "";

    if (count && perftest_has(words[0]))
        return perftest_run(count, words);
    if (perftest_has(first))
        return perftest_run(count - 1, words + 1);
    if (command_named(first) != UNSET)
        return command_run((enum command)command_named(first), count - 1, words + 1);
    if (!strncmp(first, "--plan", strlen("--plan")))
        return command_run(COMMAND_BW, count, words);
    if (!strcmp(first, "--help") || !strcmp(first, "-h") || !strcmp(first, "help"))
        return help(words[2]);
    if (!strcmp(first, "--version") || !strcmp(first, "-V")) {
        puts(PACKAGE_STRING);
        return EXIT_DONE;
    }
    if (!strcmp(first, "--completions")) {
        help_completions(stdout, words[2], count > 3 ? words[3] : NULL);
        return EXIT_DONE;
    }

    const char *meant = command_for_habit(first);

    if (meant)
        print_error("there is no command '%s'; here that is 'rdmabench %s'", first, meant);
    else if (count > 1)
        print_error("there is no command '%.80s'; 'rdmabench --help' lists them", first);
    else
        help_overview(stderr);
    return EXIT_USAGE;
}

int main(int count, char **words)
{
    clock_init();
    rlimits_raise();
    scatter_to_cqe_init();

    enum exit_code code;
    if (launch_init(&count, &words, &code))
        code = dispatch(count, words);
    topology_unload();
    if ((fflush(stdout) || ferror(stdout)) && code == EXIT_DONE) {
        print_error("cannot write to standard output%s", errno == ENOSPC ? ": the disk is full" : "");
        return EXIT_FAILED;
    }
    return (int)code;
}
