/* The comparison of two runs, which compare prints and report leads with. */
#ifndef CMD_COMPARE_COMPARISON_H
#define CMD_COMPARE_COMPARISON_H

#include "cmd/compare/change.h"

enum { MAX_CHANGED_HOSTS = 32 };

/* A host of a mesh whose paths have become worse, while the others have not. */
struct changed_host {
    uint32_t name; /* in texts */
    size_t paths, worse;
    double mean_loss_pct;
};

/* changes has options->judged_count entries for each pair, in the order of the pairs. */
struct comparison {
    const struct results *results;
    const struct compare_options *options;
    pair_list pairs;
    struct change *changes;
    struct axes naming[TEST_COUNT]; /* by test, since each sweeps other settings */
    unsigned naming_parts;
    size_t matched, counts[CHANGE_KINDS]; /* of the matched pairs, in all and by pair_kind() */
    size_t only_new;
    double visible_pct; /* see judge_changes */
    struct changed_host hosts[MAX_CHANGED_HOSTS];
    size_t host_count;
    size_t unrepeated; /* matched pairs that ran once on each side */
    size_t missing;    /* old points that have no figures on the new side, nor a failure */
};

/* False without memory; free it either way. */
bool comparison_build(struct comparison *comparison, const struct results *results,
                      const repeat_set_list sets[2], const struct compare_options *options);
void comparison_free(struct comparison *comparison);

static inline const struct change *pair_changes(const struct comparison *comparison,
                                                const struct point_pair *pair)
{
    return &comparison->changes[(size_t)(pair - comparison->pairs.items) * comparison->options->judged_count];
}

struct name pair_name(const struct comparison *comparison, const struct point_pair *pair);

/* The next three take a matched pair. The text is such as "REGRESSION: bandwidth; batch 32 -> 1". */
enum change_kind pair_kind(const struct comparison *comparison, const struct point_pair *pair);
struct name pair_verdict_text(const struct comparison *comparison, const struct point_pair *pair);
bool pair_has_broken(const struct point_pair *pair);

/* Such as "3 points compared at a tolerance of 5%: 1 regressed, ...". */
struct name comparison_summary(const struct comparison *comparison);

/* Such as "node3 is worse: on 10 of its 10 paths, by 12.0% on average". */
struct name changed_host_text(const struct comparison *comparison, const struct changed_host *host);

#endif
