/* The former name of verbs/port_counters.h. */
#include "verbs/port_counters.h"
