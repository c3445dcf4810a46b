/* The block of settings and addresses that perftest prints above its table. */
#ifndef PERFTEST_BANNER_H
#define PERFTEST_BANNER_H

#include "perftest/args.h"
#include "session/point_run.h"

#include <stdio.h>

enum { MAX_BANNER_FIELDS = 32 };

/* One entry of the block above the table, which is also one of the JSON's test_info. */
struct banner_field {
    const char *label; /* with all that goes before it; NULL: only in the JSON */
    const char *key;   /* NULL: not in the JSON */
    struct phrase value;
    const char *unit; /* NULL: the value is not a number */
};

/* Printed once, when the QPs of every port are connected. */
struct banner {
    struct phrase title;
    struct banner_field fields[MAX_BANNER_FIELDS];
    size_t field_count, ports;
    struct buffer gpu;          /* the lines about the GPU, above the title */
    struct buffer addresses[2]; /* local, then remote */
};

/* The fields are those of the first port. */
void banner_add_port(struct banner *banner, const struct invocation *invocation,
                     const struct connected_info *connected_info);
void banner_print(const struct banner *banner, FILE *out);
void banner_free(struct banner *banner);

void print_rule(FILE *out, int length);

enum { RULE = 87, LONG_RULE = 163 };

#endif
