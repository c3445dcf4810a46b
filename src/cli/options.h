/* The table of options that are not settings, what they are stored in, and how their values are read. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cli/commands.h"
#include "cmd/check/check.h"
#include "cmd/compare/options.h"
#include "cmd/mesh/mesh.h"
#include "cmd/watch/watch.h"
#include "config/test_sweep.h"
#include "launch/launch.h"
#include "results/io/files.h"
#include "run/rails.h"

/* All that options can say. Text points into the command line or the plan file. */
struct options {
    struct test_sweep test;
    struct net_options net;
    struct file_names files;
    struct server_options server;
    struct mesh_options mesh;
    struct launch_options launch;
    struct check_options check;
    struct watch_options watch;
    const char *plan, *html;
    int64_t ib_port;
    struct compare_options compare;
    bool dry_run, as_json, quiet;
};

enum option_kind {
    OPTION_SETTING,
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_WORD,
    OPTION_COUNT,
    OPTION_SIZE,
    OPTION_DURATION,
    OPTION_PERCENT,
    OPTION_LABEL,
    OPTION_RATE,
    OPTION_MIN_GBIT,
    OPTION_MAX_ERRORS,
    OPTION_LATENCY, /* `min` is its enum percentile */
    OPTION_SUBNETS,
    OPTION_FIGURES,
    OPTION_TOLERANCES,
    OPTION_ALL_SIZES,
    OPTION_DSCP,
    OPTION_HELP,
};

/* One row drives an option's parsing, help and completion. Each setting of a point is an option too. */
struct option_spec {
    const char *name;
    char letter;
    const char *argument; /* as --help shows it; NULL for none */
    unsigned commands;
    enum option_group group;
    enum option_kind kind;
    size_t offset;
    int64_t min, max;
    const char *help;
    const char *by_default;        /* for the help, or NULL */
    const char *one_list;          /* an example, if its list must be given whole and not in parts; or NULL */
    const struct setting *setting; /* for OPTION_WORD, it only lists the words */
};

enum { MAX_OPTIONS = 160 };

/* Those of a command, the settings first. Returns how many. */
size_t options_of(enum command command, struct option_spec list[MAX_OPTIONS]);

/* False, with the likeliest intent, if the command has no such option. */
bool option_find(enum command command, const char *name, struct option_spec *found, struct error *error);

/* In a plan file, may it differ from one sweep to the next? */
bool option_is_per_sweep(const struct option_spec *option);

struct options options_defaults(void);

/* The value is NULL if none was given. */
bool option_apply(const struct option_spec *option, const char *value, struct options *options,
                  struct error *error);

#endif
