/* The mesh command: checks its options, and runs one mesh as a job. */
#include "cmd/mesh/mesh.h"

#include "results/recorder.h"
#include "util/hash.h"

#include <string.h>

const char *const mesh_test_names[] = {"bw", "lat", NULL};

int64_t mesh_fingerprint(const struct mesh_request *request)
{
    const struct test_sweep *test = request->test;
    const int64_t shared[] = {
        request->options.pattern, request->options.collective,      request->options.receiver,
        request->options.rounds,  request->options.barrier_timeout, request->net.timeout,
        request->net.all_rails};
    char thresholds[THRESHOLDS_SIZE];
    uint64_t hash = 0;

    for (size_t i = 0; i < COUNT_OF(shared); i++)
        hash = hash_number(hash, shared[i]);
    if (!test)
        return hash_finish(hash);
    hash = hash_number(hash_number(hash, test->repeat), test->interval);
    thresholds_list(&test->thresholds, thresholds, sizeof thresholds);
    hash = hash_text(hash, thresholds);
    for (const struct axis *axis = test->sweep.axes; axis < test->sweep.axes + SETTING_COUNT; axis++) {
        hash = hash_number(hash, (int64_t)axis->count);
        for (size_t i = 0; i < axis->count; i++)
            hash = hash_number(hash, axis->values[i]);
    }
    return hash_finish(hash);
}

static bool check_lists(const struct net_options *net, struct error *error)
{
    if (strlen(net->devices) >= DEVICES_SIZE || rank_list_length(net->devices) > MAX_RAILS)
        return fail(error, "--device takes up to %d items and %d characters", MAX_RAILS, DEVICES_SIZE - 1);
    for (size_t i = 0; i < rank_list_length(net->devices) || i < rank_list_length(net->gpus); i++) {
        const struct phrase device = rank_list_item(net->devices, i), gpu = rank_list_item(net->gpus, i);
        struct net_options one = *net;

        if (*net->gpus && !*gpu.text)
            return fail(error, "--gpu has an empty item in its list");
        if (*net->devices && !*device.text)
            return fail(error, "--device has an empty item in its list");
        one.devices = device.text;
        one.gpus = gpu.text;
        one.all_rails = false;
        if (!net_options_are_valid(&one, error))
            return false;
    }
    return true;
}

bool mesh_check_request(const struct mesh_request *request, struct error *error)
{
    const struct mesh_options *options = &request->options;
    const struct test_sweep *test = request->test;

    if (test && test_sweep_is_endless(test))
        return fail(error, "mesh has no endless run, because rows are written only when a run ends; give a "
                           "--duration");
    if (options->collective != UNSET && options->pattern != UNSET)
        return fail(error, "--collective has its own pattern; leave out --pattern");
    if (test && options->collective != UNSET && !collective_check(test, error))
        return false;
    if (options->receiver != UNSET && options->pattern != MESH_INCAST)
        return fail(error, "--receiver needs --pattern incast");
    if (test && options->rounds != UNSET && options->pattern != MESH_SAMPLE)
        return fail(error, "--rounds needs --pattern sample");
    if (request->net.gid_index != UNSET && !request->net.tcp)
        return fail(error, "--gid-index needs --tcp, because rdma_cm takes the GID from the address");
    if ((!test || test->kind != TEST_LAT) && options->tolerance >= 100)
        return fail(error, "--tolerance must be below 100 for bandwidth, or no path could be slow");
    return check_lists(&request->net, error);
}

static enum exit_code coordinate(struct job *job, void *context)
{
    const struct mesh_request *request = context;
    const struct mesh_plan plan = mesh_plan_of(request);
    enum exit_code code;
    struct mesh *mesh = mesh_open(job, request, &code);

    if (!mesh)
        return code;
    mesh_measure(mesh, &plan, 1);
    return mesh_close(mesh, false);
}

/* Otherwise the files would still hold the run before. */
static void record_failure(const struct mesh_request *request, const struct error *cause, bool ends_with_fail)
{
    struct recorder recorder;

    if (!recorder_open(&recorder, &request->files, &(struct error){0})) {
        print_error("%s", cause->text);
        return;
    }
    recorder.gate.is_mesh = ends_with_fail;
    recorder_fail(&recorder, request->test, "", cause);
    recorder_close(&recorder);
}

void mesh_record_failure(const struct mesh_request *request, const struct error *cause)
{
    record_failure(request, cause, false);
}

static void end_with_failure(void *context, const struct error *cause)
{
    record_failure(context, cause, true);
}

enum exit_code mesh_refuse(const struct launch_options *launch, const struct error *usage)
{
    return job_run(
        &(struct job_request){.launch = launch, .timeout = UNSET, .barrier_timeout = UNSET, .usage = usage});
}

enum exit_code mesh_run(const struct mesh_request *request)
{
    struct mesh_member member = {.net = &request->net, .fingerprint = mesh_fingerprint(request)};
    struct error usage;

    return job_run(&(struct job_request){.launch = &request->launch,
                                         .key = request->net.key,
                                         .timeout = request->net.timeout,
                                         .barrier_timeout = request->options.barrier_timeout,
                                         .usage = mesh_check_request(request, &usage) ? NULL : &usage,
                                         .coordinate = coordinate,
                                         .on_failure = end_with_failure,
                                         .coordinator_context = (void *)request,
                                         .obey = mesh_member_obey,
                                         .leave = mesh_member_leave,
                                         .member_context = &member});
}
