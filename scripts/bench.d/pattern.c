/*
 * pattern BYTES THREADS: prints the width of the vectors, and the Gbit/s of all threads together for a fill
 * and a check, and for memset and memcmp. The two take turns on the same buffers, and the quickest turn of
 * each counts.
 */
#include "datapath/pattern.h"
#include "util/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE = 64 * 1024, BYTES_IN_A_TURN = 256 * 1024 * 1024, TURNS = 9, MOST_THREADS = 64 };
enum way { PATTERN, LIBC, WAYS };

static size_t buffer_bytes;
static pthread_barrier_t barrier;
static int64_t quickest_ns[WAYS] = {INT64_MAX, INT64_MAX};

/* The whole buffer is written before any of it is read, so a large one is read from memory. */
static void fill_and_check(enum way way, uint8_t *buffer, const uint8_t *zeros)
{
    for (size_t at = 0; at < buffer_bytes; at += MESSAGE) {
        if (way == PATTERN)
            pattern_fill(buffer + at, MESSAGE, 0, at);
        else
            memset(buffer + at, 0, MESSAGE);
    }
    for (size_t at = 0; at < buffer_bytes; at += MESSAGE) {
        const bool is_right = way == PATTERN ? pattern_match(buffer + at, MESSAGE, 0, at) == MESSAGE
                                             : memcmp(buffer + at, zeros, MESSAGE) == 0;
        if (!is_right)
            abort();
    }
}

static void *run(void *is_timer)
{
    uint8_t *buffer = aligned_alloc(CACHE_LINE, buffer_bytes + MESSAGE);

    if (!buffer)
        abort();
    memset(buffer + buffer_bytes, 0, MESSAGE);
    for (int turn = 0; turn < TURNS * WAYS; turn++) {
        const enum way way = (enum way)(turn % WAYS);

        pthread_barrier_wait(&barrier);
        const int64_t start = now_ns();
        for (size_t done = 0; done < BYTES_IN_A_TURN; done += buffer_bytes)
            fill_and_check(way, buffer, buffer + buffer_bytes);
        pthread_barrier_wait(&barrier);
        if (is_timer)
            quickest_ns[way] = min64(quickest_ns[way], now_ns() - start);
    }
    free(buffer);
    return NULL;
}

int main(int argc, char **argv)
{
    const unsigned long threads = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    pthread_t others[MOST_THREADS];

    buffer_bytes = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
    if (!threads || threads > MOST_THREADS || !buffer_bytes || buffer_bytes % MESSAGE ||
        BYTES_IN_A_TURN % buffer_bytes)
        return EXIT_USAGE;
    pthread_barrier_init(&barrier, NULL, (unsigned)threads);
    for (size_t i = 1; i < threads; i++)
        if (pthread_create(&others[i], NULL, run, NULL))
            return EXIT_FAILED;
    run(&barrier);
    for (size_t i = 1; i < threads; i++)
        pthread_join(others[i], NULL);

    const double bits = 8.0 * BYTES_IN_A_TURN * (double)threads;

    printf("%d %f %f\n", 64 << pattern_widest(), bits / (double)quickest_ns[PATTERN],
           bits / (double)quickest_ns[LIBC]);
    return EXIT_DONE;
}
