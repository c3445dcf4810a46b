#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

/*
 * Each tests/fuzz/NAME.c is a libFuzzer target that defines the two functions below. `scripts/test fuzz`
 * builds and runs every one, with the dictionary NAME.dict if there is one.
 */

#include "util/base.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Calls add_seed() for each input that the fuzzer starts from. */
static void make_seeds(void);
static void try_input(const uint8_t *data, size_t size);

static inline void give_up(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    abort();
}

#define require(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

/* The first byte of an input commonly chooses what the rest is given to. */
static inline void add_seed(uint8_t first, const void *rest, size_t size)
{
    static unsigned count;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/seed-%u", getenv("FUZZ_SEEDS"), count++);
    FILE *file = fopen(path, "we");
    require(file && fputc(first, file) != EOF && fwrite(rest, 1, size, file) == size && !fclose(file));
}

int LLVMFuzzerInitialize(__attribute__((unused)) int *argc, __attribute__((unused)) char ***argv)
{
    if (getenv("FUZZ_SEEDS"))
        make_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size)
        try_input(data, size);
    return 0;
}

#endif
