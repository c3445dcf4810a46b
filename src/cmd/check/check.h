#ifndef CMD_CHECK_CHECK_H
#define CMD_CHECK_CHECK_H

#include "sweep/rails.h"

/* Prints a verdict on this host and, if the reach names one, on the path to another. */
enum exit_code check_run(const struct net_options *net);

#endif
