#include "plan/capabilities.h"

const char *const fabric_names[] = {"ib", "roce", "iwarp", NULL};
const char *const fabric_titles[] = {"InfiniBand", "RoCE", "iWARP", NULL};
