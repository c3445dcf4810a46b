#ifndef SERVER_LOG_H
#define SERVER_LOG_H

#include "util/error.h"

#include <pthread.h>

enum { LOG_MEMORY = 16, LOG_LINE = ERROR_SIZE + 128 };

/* Events go to standard output and faults to standard error. A fault that comes again is counted, not
 * repeated. */
struct log {
    bool hides_events, hides_faults;
    pthread_mutex_t lock;
    struct fault {
        char text[LOG_LINE];
        int64_t repeats, since;
    } recent[LOG_MEMORY];
};

PRINTF_LIKE(2) void log_event(struct log *log, const char *format, ...);
PRINTF_LIKE(2) void log_fault(struct log *log, const char *format, ...);

/* Prints the counts that are due at that time, and returns when the next one is, or NEVER. */
int64_t log_flush(struct log *log, int64_t now);

#endif
