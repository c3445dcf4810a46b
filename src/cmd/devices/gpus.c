#include "cmd/devices/gpus.h"

const char *gpu_registration(const struct gpu_facts *gpu)
{
    if (gpu->is_integrated)
        return "pinned host memory";
    if (!gpu->gpudirect)
        return NULL;
    if (gpu->dma_buf && ibv_reg_dmabuf_mr)
        return "dma-buf";
    return gpu->peer_memory ? "peer-memory" : NULL;
}

const struct port_facts *gpu_nearest_port(const struct gpu_facts *gpu, const struct survey *survey,
                                          enum distance *distance)
{
    const struct port_facts *nearest = NULL;

    *distance = DISTANCE_UNKNOWN;
    for (const struct port_facts *port = survey->ports; port < survey->ports + survey->count; port++) {
        const enum distance here = pci_distance(gpu->address, port->pci_address);

        if (here < *distance) {
            *distance = here;
            nearest = port;
        }
    }
    return nearest;
}
