/* What the devices and check commands say about a GPU. */
#ifndef CMD_DEVICES_GPUS_H
#define CMD_DEVICES_GPUS_H

#include "cmd/devices/survey.h"
#include "mem/gpu.h"

/* How the GPU's side of GPUDirect could work: "dma-buf", "peer-memory", or NULL for not at all. */
const char *gpu_registration(const struct gpu_facts *gpu);

const struct port_facts *gpu_nearest_port(const struct gpu_facts *gpu, const struct survey *survey,
                                          enum distance *distance);

#endif
