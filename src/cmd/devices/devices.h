/* The devices command: lists this host's RDMA ports and GPUs, as text or as JSON. */
#ifndef CMD_DEVICES_DEVICES_H
#define CMD_DEVICES_DEVICES_H

#include "cmd/devices/survey.h"
#include "results/io/replace.h"

extern const struct file_format devices_format;

/* Every port that matches NAME[:PORT], as a table, or as JSON if there is a file for that. */
bool devices_show(const char *only, const char *json_file, struct error *error);

#endif
