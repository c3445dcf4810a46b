/* The check command: runs the checks in order, and gives the exit status. */
#include "cmd/check/check.h"

#include "cmd/check/findings.h"
#include "util/topology.h"
#include "util/wait.h"

#include <stdio.h>
#include <string.h>

static void check_paths(struct check_log *log, const struct net_options *net)
{
    struct rails rails;
    struct error error;

    if (!rails_open(&rails, net, &error))
        check_print(log, CHECK_FAIL, "connect", "%s", error.text);
    else
        for (size_t i = 0; i < rails.count; i++)
            check_path(log, &rails.list[i]);
    rails_close(&rails);
}

static void check_devices(struct check_log *log, const struct net_options *net)
{
    const char *only = strchr(net->devices, ',') ? "" : net->devices;
    struct survey survey = {0};
    struct error error;

    if (!topology_load(&error)) {
        check_print(log, CHECK_FAIL, "device", "%s", error.text);
        return;
    }
    if (survey_take(&survey, only, &error)) {
        if (survey.cm_fault.status != STATUS_OK)
            check_print(log, net->tcp ? CHECK_SKIP : CHECK_WARN, "rdma_cm", "%s", survey.cm_fault.text);
        check_ports(log, &survey);
        check_gpus(log, &survey, net->gpus);
        if (*net->hosts)
            check_paths(log, net);
    } else {
        check_print(log, CHECK_FAIL, "device", "%s", error.text);
    }
    survey_free(&survey);
}

enum exit_code check_run(const struct check_request *request)
{
    const struct net_options *net = &request->net;
    struct check_log log = {0};

    check_host(&log);
    check_devices(&log, net);
    printf("%d passed, %d with a warning, %d failed\n", log.counts[CHECK_PASS], log.counts[CHECK_WARN],
           log.counts[CHECK_FAIL]);
    if (stop_requested())
        return EXIT_INTERRUPTED;
    return log.counts[CHECK_FAIL] ? EXIT_FAILED : EXIT_DONE;
}
