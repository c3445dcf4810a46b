/* The client and the server under perftest's names. */
#ifndef PERFTEST_ROLES_H
#define PERFTEST_ROLES_H

#include "perftest/printer.h"
#include "results/io/files.h"

enum { PERFTEST_PORT = 18515 };

/* What both roles take from the command line alike. Text is empty for no preference. */
struct local_options {
    struct phrase devices[2]; /* for each port */
    struct phrase gpu;
    const char *source, *cpus;
    struct mapped_file file;
    int64_t port, gid_index, timeout;
    struct file_names files;
};

/* Each prints the cause of any failure. */
enum exit_code perftest_run_client(struct printer *printer, const struct local_options *local);
enum exit_code perftest_run_server(struct printer *printer, const struct local_options *local);

#endif
