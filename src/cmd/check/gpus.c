/* Checks that an RDMA device can register each GPU's memory. */
#include "cmd/check/findings.h"

#include "cmd/devices/survey.h"
#include "verbs/mr.h"

static bool register_memory(const struct port *port, struct gpu *gpu, const char **registration,
                            struct error *error)
{
    struct ibv_pd *pd = ibv_alloc_pd(port->device->context);
    struct mr_buf mr_buf = {0};

    if (!pd)
        return out_of_memory(error);

    const struct mr_config config = {.pd = pd, .source = {.kind = gpu_memory_kind(gpu), .gpu = gpu}};
    const bool ok = mr_buf_open(&mr_buf, &config, 1, IBV_ACCESS_LOCAL_WRITE, error);

    *registration = mr_buf.registration ? mr_buf.registration : "pinned host memory";
    mr_buf_close(&mr_buf);
    ibv_dealloc_pd(pd);
    return ok;
}

/* No query says whether a device can use a GPU's memory, so this registers one byte of it. */
static bool try_gpu(const struct gpu_facts *facts, const struct port_facts *on, const char **registration,
                    struct error *error)
{
    struct port port;
    bool ok = false;

    if (!port_open(&port, port_name_show(&on->name).text, error))
        return false;

    struct gpu *gpu = gpu_open(phrase("%d", facts->index).text, port.device->context->device, error);

    if (gpu)
        ok = register_memory(&port, gpu, registration, error);
    gpu_close(gpu);
    port_close(&port);
    return ok;
}

/* The last port, if none is active. */
static const struct port_facts *first_active_port(const struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        if (survey->ports[i].attr.state == IBV_PORT_ACTIVE)
            return &survey->ports[i];
    return &survey->ports[survey->count - 1];
}

void check_gpus(struct check_log *log, const struct survey *survey, const char *wanted)
{
    struct gpu_facts gpus[MAX_GPUS];
    struct error error;
    const size_t count = gpus_list(gpus, &error);
    const enum check_status if_unusable = *wanted ? CHECK_FAIL : CHECK_WARN;

    if (!count && *wanted)
        check_print(log, CHECK_FAIL, "GPU", "%s", error.text);
    for (const struct gpu_facts *gpu = gpus; gpu < gpus + count; gpu++) {
        enum distance distance;
        const struct port_facts *port = gpu_nearest_port(gpu, survey, &distance);
        const char *registration;

        if (!port)
            port = first_active_port(survey);
        if (try_gpu(gpu, port, &registration, &error))
            check_print(log, CHECK_PASS, "GPU", "%d (%s): %s registers its memory through %s; %s", gpu->index,
                        gpu->name, port->name.device, registration, distance_names[distance]);
        else
            check_print(log, if_unusable, "GPU", "%d (%s): %s", gpu->index, gpu->name, error.text);
    }
}
