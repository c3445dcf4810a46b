#include "results/analysis.h"

#include "results/thresholds.h"

struct waiting_point {
    struct row summary;
    struct row_position typical;
};

static bool seeks_knee(const struct test_sweep *test)
{
    return test_traits[test->kind].conclusion == CONCLUDE_KNEE;
}

static size_t block_size_of(const struct test_sweep *test)
{
    for (const struct setting *const *setting = knee_subjects; *setting; setting++)
        if (test_sweep_varies(test, *setting))
            return sweep_axis(&test->sweep, *setting)->count * sweep_stride(&test->sweep, *setting);
    return 1;
}

static bool seeks_cliff(const struct test_sweep *test)
{
    for (const struct setting *const *setting = cliff_subjects; *setting; setting++)
        if (test_sweep_varies(test, *setting))
            return true;
    return false;
}

struct analysis analysis_for(const struct test_sweep *test, struct files *files, struct gate *gate)
{
    gate->is_set |= thresholds_are_set(&test->thresholds);
    return (struct analysis){.test = test,
                             .files = files,
                             .gate = gate,
                             .block_size = block_size_of(test),
                             .rows.seeks_cliff = seeks_cliff(test)};
}

/* Each rail is judged by itself. In `depth` the knee is that of the total, and so is the verdict. */
void analysis_add_row(struct analysis *a, struct row *row, bool stands_for_the_point)
{
    const bool may_be_knee = seeks_knee(a->test) && stands_for_the_point;

    row->knee = may_be_knee ? 0 : UNSET;
    if (may_be_knee || row->kind == KIND_POINT)
        thresholds_judge_row(a->test, row);
    if (seeks_knee(a->test) && !may_be_knee && row->kind == KIND_POINT)
        thresholds_waive(a->test, row);
    if (!stands_for_the_point)
        return;
    if (!sweep_rows_add(&a->rows, row) || (may_be_knee && !sweep_rows_add(&a->block_rows, row)))
        a->lacks_memory = true;
}

static void add_to_gate(const struct analysis *a, const struct row *summary)
{
    gate_add_point(a->gate, a->test, summary,
                   test_sweep_locate(a->test, &summary->point, summary->rail).text);
    files_add_verdict(a->files, summary);
}

/* The answer whose knee this point is, or would be if the curve had a clear one; or NULL. */
static const struct answer *answer_at(const struct answers *answers, int64_t point_number)
{
    for (size_t i = 0; i < answers->count; i++)
        if (answers->list[i].knee_point == point_number)
            return &answers->list[i];
    return NULL;
}

static size_t waiting_count(const struct analysis *a)
{
    return a->block.size / sizeof(struct waiting_point);
}

static void end_block(struct analysis *a)
{
    struct waiting_point *points = (struct waiting_point *)a->block.data;
    struct answers answers;

    if (!conclude(&a->block_rows, &answers) || a->block.failed)
        a->lacks_memory = true;
    for (size_t i = 0; i < waiting_count(a); i++) {
        const struct answer *answer = answer_at(&answers, points[i].summary.point_number);

        if (!answer)
            thresholds_waive(a->test, &points[i].summary);
        else if (answer->is_decided)
            files_mark_knee(a->files, points[i].typical);
        add_to_gate(a, &points[i].summary);
    }
    for (size_t i = 0; files_held_row(a->files, i); i++) {
        struct row *row = files_held_row(a->files, i);

        if (row->knee != UNSET && !answer_at(&answers, row->point_number))
            thresholds_waive(a->test, row);
    }
    files_end_curve(a->files);
    answers_free(&answers);
    sweep_rows_free(&a->block_rows);
    buffer_free(&a->block);
}

void analysis_add_summary(struct analysis *a, struct summary *summary, bool stands_for_the_point)
{
    struct row *row = &summary->row;

    if (row->kind != KIND_POINT && !(seeks_knee(a->test) && stands_for_the_point))
        return;
    thresholds_judge_summary(a->test, summary);
    if (!seeks_knee(a->test)) {
        add_to_gate(a, row);
    } else if (!stands_for_the_point) {
        thresholds_waive(a->test, row);
        add_to_gate(a, row);
    } else {
        const struct waiting_point point = {.summary = *row, .typical = summary->typical};

        buffer_add(&a->block, &point, sizeof point);
        if (waiting_count(a) == a->block_size)
            end_block(a);
    }
}

bool analysis_finish(struct analysis *a, struct answers *answers, struct error *error)
{
    end_block(a);

    const bool ok = conclude(&a->rows, answers) && !a->lacks_memory;

    sweep_rows_free(&a->rows);
    if (!ok)
        return out_of_memory(error);
    return true;
}
