/* The retests and the answer of `paths`, on modelled hosts that become busy, with and without a slow link. */
#include "check.h"

#include "results/conclude/conclude.h"

enum { LABELS = 32, FEW = 3, TRIALS = 100, NEVER_BUSY = 1000000 };

struct model {
    int64_t busy_from, busy_to; /* in these runs the hosts reach half the rate */
    int64_t stall_percent;      /* and in this share of the others */
    double slow_share;          /* of the rate, for every fourth label */
    double rest_share;          /* if not 0, for all labels but the first few */
};

struct trial {
    const struct model *model;
    uint64_t *seed;
    struct sweep_rows rows;
    int64_t runs;
};

static void run_label(struct trial *trial, int64_t label)
{
    const struct model *model = trial->model;
    const bool is_busy = (trial->runs >= model->busy_from && trial->runs < model->busy_to) ||
                         draw_below(trial->seed, 100) < model->stall_percent;
    const double noise = 1 - (double)draw_below(trial->seed, 50) / 1000;
    struct row row;

    row_start(&row, KIND_POINT);
    row.point.test = TEST_PATHS;
    row.point.op = OP_WRITE;
    row.point.size = 64 * KIB;
    row.point.flow_label = row.point_number = label;
    row.forward_gbit_per_s = noise * fmin(is_busy ? 200 : 400, label % 4 ? 400 : 400 * model->slow_share);
    if (model->rest_share > 0 && label > FEW)
        row.forward_gbit_per_s *= model->rest_share;
    row.gbit_per_s = row.forward_gbit_per_s;
    row.msg_per_s = row.gbit_per_s * 1e9 / 8 / (double)row.point.size;
    trial->runs++;
    assert_true(sweep_rows_add(&trial->rows, &row));
}

struct tally {
    int exact, alike, undecided, wrong, slow_rest;
};

static void count_answer(const struct answer *answer, struct tally *tally)
{
    bool blames_good_label = false;

    for (size_t i = 0; i < answer->faults.count; i++)
        blames_good_label |= !answer->faults.items[i].is_doubt && answer->faults.items[i].point_number % 4;
    tally->slow_rest += answer->bad_labels == LABELS - FEW;
    if (blames_good_label || (answer->bad_labels && answer->bad_labels != LABELS / 4))
        tally->wrong++;
    else if (answer->bad_labels)
        tally->exact++;
    else if (answer->is_decided)
        tally->alike++;
    else
        tally->undecided += answer->faults.count && strstr(answer->text, "a good label was slow beside it");
}

static struct tally run_trials(const struct model *model)
{
    struct tally tally = {0};
    uint64_t seed = 1;

    for (int i = 0; i < TRIALS; i++) {
        struct trial trial = {.model = model, .seed = &seed};
        struct answers answers;

        for (int64_t label = 1; label <= LABELS; label++)
            run_label(&trial, label);
        for (bool has_retests = true; has_retests; answers_free(&answers)) {
            assert_true(conclude(&trial.rows, &answers) && answers.count == 1);
            has_retests = answers.list->retests.count;
            for (size_t k = 0; k < answers.list->retests.count; k++)
                run_label(&trial, answers.list->retests.items[k].point_number);
            if (!has_retests)
                count_answer(answers.list, &tally);
        }
        sweep_rows_free(&trial.rows);
    }
    return tally;
}

TEST(hosts_that_become_busy_and_stay_so_leave_it_undecided)
{
    assert_int_equal(run_trials(&(struct model){27, NEVER_BUSY, .slow_share = 1}).undecided, TRIALS);
}

TEST(hosts_that_are_busy_through_four_retests_name_nothing)
{
    assert_int_equal(run_trials(&(struct model){27, 60, .slow_share = 1}).alike, TRIALS);
}

TEST(a_few_fast_labels_show_that_the_rest_are_slow_unless_they_were_flukes)
{
    assert_int_equal(run_trials(&(struct model){.slow_share = 1, .rest_share = 0.5}).slow_rest, TRIALS);
    assert_int_equal(run_trials(&(struct model){3, NEVER_BUSY, .slow_share = 1}).alike, TRIALS);
}

TEST(frequent_stalls_seldom_name_a_label)
{
    assert_in_range(run_trials(&(struct model){.stall_percent = 20, .slow_share = 1}).wrong, 0, TRIALS / 20);
}

TEST(a_slow_link_is_named_on_idle_hosts_and_on_busy_ones_that_still_outrun_it)
{
    assert_int_equal(run_trials(&(struct model){.slow_share = 0.7}).exact, TRIALS);
    assert_int_equal(run_trials(&(struct model){LABELS, NEVER_BUSY, .slow_share = 0.25}).exact, TRIALS);
}

RUN_CASES(CASE(hosts_that_become_busy_and_stay_so_leave_it_undecided),
          CASE(hosts_that_are_busy_through_four_retests_name_nothing),
          CASE(a_few_fast_labels_show_that_the_rest_are_slow_unless_they_were_flukes),
          CASE(frequent_stalls_seldom_name_a_label),
          CASE(a_slow_link_is_named_on_idle_hosts_and_on_busy_ones_that_still_outrun_it))
