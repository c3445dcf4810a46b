#include "cmd/check/check.h"

#include "cmd/check/parts.h"
#include "util/topology.h"
#include "util/wait.h"

#include <stdio.h>
#include <string.h>

static void check_paths(struct verdicts *verdicts, const struct net_options *net)
{
    struct rails rails;
    struct error error;

    if (!rails_open(&rails, net, &error))
        verdict(verdicts, VERDICT_FAIL, "connect", "%s", error.text);
    else
        for (size_t i = 0; i < rails.count; i++)
            check_path(verdicts, &rails.list[i]);
    rails_close(&rails);
}

enum exit_code check_run(const struct net_options *net)
{
    struct verdicts verdicts = {0};
    struct survey survey = {0};
    struct error error;

    check_host(&verdicts);
    if (topology_load(&error) &&
        survey_take(&survey, strchr(net->devices, ',') ? "" : net->devices, &error)) {
        check_ports(&verdicts, &survey);
        check_gpus(&verdicts, &survey, net->gpus);
        if (*net->hosts)
            check_paths(&verdicts, net);
    } else {
        verdict(&verdicts, VERDICT_FAIL, "device", "%s", error.text);
    }
    survey_free(&survey);
    printf("%d passed, %d with a warning, %d failed\n", verdicts.counts[VERDICT_PASS],
           verdicts.counts[VERDICT_WARN], verdicts.counts[VERDICT_FAIL]);
    return stop_requested() ? EXIT_INTERRUPTED : verdicts.counts[VERDICT_FAIL] ? EXIT_FAILED : EXIT_DONE;
}
