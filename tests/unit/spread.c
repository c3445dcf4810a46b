#include "check.h"

#include "stats/spread.h"

TEST(the_median_is_the_middle)
{
    assert_true(median_of((double[]){9, 1, 4}, 3) == 4);
    assert_true(median_of((double[]){9, 1, 4, 2}, 4) == 3);
}

TEST(t_matches_the_published_table)
{
    static const double rows[][2] = {{1, 12.706}, {2, 4.303},  {4, 2.776},   {9, 2.262},
                                     {10, 2.228}, {20, 2.086}, {120, 1.980}, {1e5, 1.960}};

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_near(student_t(0.05, rows[i][0]), rows[i][1], 0.002);
}

TEST(the_interval_is_that_of_the_mean)
{
    const struct spread spread = spread_of((double[]){16, 10, 13, 10, 11}, 5);

    assert_true(spread.median == 11 && spread.mean == 12);
    expect_near(spread.low, 8.835, 1e-3);
    expect_near(spread.high, 15.165, 1e-3);
}

TEST(one_repeat_has_no_interval)
{
    const struct spread spread = spread_of((double[]){5}, 1);

    assert_true(spread.median == 5 && isnan(spread.low) && isnan(spread.high));
}

RUN_CASES(CASE(the_median_is_the_middle), CASE(t_matches_the_published_table),
          CASE(the_interval_is_that_of_the_mean), CASE(one_repeat_has_no_interval))
