/* Reads a plan file: named sweeps, each with its options. */
#ifndef CLI_PLAN_FILE_H
#define CLI_PLAN_FILE_H

#include "cli/args.h"

enum { MAX_PLAN_BYTES = 4 << 20, MAX_PLAN_SWEEPS = 10000 };

/* The options under one [name], as a range of the plan's arguments. */
struct plan_section {
    const char *name;
    int line;
    int64_t test; /* UNSET: not named */
    size_t first, count;
};

/* The first section is what stands above the first name, and holds for all. rdmabench(1) has the format. */
struct plan_file {
    struct buffer text, sections;
    struct arguments arguments;
};

static inline size_t section_count(const struct plan_file *plan)
{
    return plan->sections.size / sizeof(struct plan_section);
}

static inline struct plan_section *sections_of(const struct plan_file *plan)
{
    return (struct plan_section *)plan->sections.data;
}

/* "-" is standard input. Free the plan even on failure. */
bool plan_file_read(struct plan_file *plan, const char *path, struct error *error);

/* Takes apart what is in plan->text. */
bool plan_file_parse(struct plan_file *plan, struct error *error);
void plan_file_free(struct plan_file *plan);

#endif
