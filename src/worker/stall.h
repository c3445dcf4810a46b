/* Notices that a thread's WRs no longer complete, and names the QPs that wait. */
#ifndef WORKER_STALL_H
#define WORKER_STALL_H

#include <stdbool.h>
#include <stdint.h>

struct worker;

/* The port's count of packets, which is read only while nothing completes. Times are ticks. */
struct stall_watch {
    uint64_t read_at;
    int64_t packets;
    bool port_is_quiet; /* between the last two readings */
};

/* False, with the worker's error set, once the silence has lasted too long. */
bool worker_check_stall(struct worker *worker, uint64_t now);

#endif
