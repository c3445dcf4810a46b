/* The server's log: events go to standard output, and faults to standard error. */
#ifndef SERVER_LOG_H
#define SERVER_LOG_H

#include "util/error.h"

#include <pthread.h>

enum { RECENT_FAULTS = 16, LOG_LINE = ERROR_SIZE + 128 };

/*
 * A fault that repeats one of the recent faults is counted, and the count is printed later. A line that would
 * block is dropped and counted, so that a log that nobody reads cannot stop the server.
 */
struct log {
    bool hides_events, hides_faults;
    pthread_mutex_t lock; /* held for each write, and protects the members below */
    int64_t dropped_events, dropped_faults;
    struct logged_fault {
        char text[LOG_LINE];
        int64_t repeats, since;
    } recent[RECENT_FAULTS];
};

PRINTF_LIKE(2) void log_event(struct log *log, const char *format, ...);
PRINTF_LIKE(2) void log_fault(struct log *log, const char *format, ...);

/* Prints the counts that are due at that time, and returns when the next one is, or NEVER. */
int64_t log_flush(struct log *log, int64_t now);

#endif
