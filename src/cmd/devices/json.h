/* The JSON output of the devices command. */
#ifndef CMD_DEVICES_JSON_H
#define CMD_DEVICES_JSON_H

#include "cmd/devices/gpus.h"

bool devices_save_json(const char *path, const struct survey *survey, const struct gpu_facts *gpus,
                       size_t gpu_count, struct error *error);

#endif
