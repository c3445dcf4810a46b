#include "cmd/devices/gpus.h"

const char *gpu_way(const struct gpu_facts *gpu)
{
    return !gpu->gpudirect ? NULL : gpu->dma_buf ? "dma-buf" : peer_memory_is_loaded() ? "peer-memory" : NULL;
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
