#ifndef PERFTEST_ROLES_H
#define PERFTEST_ROLES_H

#include "output/files.h"
#include "perftest/printer.h"

enum { PERFTEST_PORT = 18515 };

/* What both roles take from the command line alike. Text is empty for no preference. */
struct station {
    struct phrase devices[2]; /* for each port */
    struct phrase gpu;
    const char *source, *cpus;
    int64_t port, gid_index, timeout;
    struct file_names files;
};

/* Each tells every failure itself. */
enum exit_code perftest_call(struct printer *printer, const struct station *station);
enum exit_code perftest_serve(struct printer *printer, const struct station *station);

#endif
