#include "analyzers/compare/permutation.h"
#include "tests/unit/helpers.h"

#include <math.h>

enum { MOST_RUNS = 20, FIGURES = 30 };
static const struct tolerance tolerance = {0.001, 1.1};

static void test_known_answers(void)
{
    static const struct {
        const char *why;
        size_t first, second;
        double values[MOST_RUNS], p;
    } cases[] = {
        {"apart, five a side", 5, 5, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, 2.0 / 252},
        {"the other way round", 5, 5, {6, 7, 8, 9, 10, 1, 2, 3, 4, 5}, 2.0 / 252},
        {"the nearest two change places", 5, 5, {1, 2, 3, 4, 6, 5, 7, 8, 9, 10}, 4.0 / 252},
        {"unequal groups", 2, 4, {1, 1, 9, 9, 9, 9}, 1.0 / 15},
        {"one stray run", 3, 3, {1, 1, 1, 1, 1, 99}, 1},
        {"apart, by too little", 3, 3, {100, 100, 100, 101, 101, 101}, 1},
        {"all zero", 3, 3, {0}, 1},
        {"too many deals to try", 10, 10, {[10] = 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, 1e-4},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct trial trial = {cases[i].values, tolerance};
        permutation_test(&trial, 1, cases[i].first, cases[i].second);
        g_assert_cmpfloat_with_epsilon(trial.p, cases[i].p, 5e-4); // random deals may repeat one
        g_assert_cmpfloat(trial.p, >=, permutation_least_p(cases[i].first, cases[i].second));
    }
}

// Runs with long-tailed noise, part of which all their figures share. The first figure is `factor`
// times greater in the second group. Counts the comparisons that find it, and that find any other.
static void simulate(size_t first, size_t second, double factor, int rounds, int *hits, int *alarms)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    *hits = *alarms = 0;
    for (int round = 0; round < rounds; round++) {
        double values[FIGURES][MOST_RUNS];
        struct trial trials[FIGURES];
        for (size_t run = 0; run < first + second; run++) {
            double shared = 0.05 * gaussian(random);
            values[0][run] = exp(shared) * (run < first ? 1 : factor);
            for (size_t i = 1; i < FIGURES; i++)
                values[i][run] = exp(shared + 0.3 * pow(gaussian(random), 3));
        }
        for (size_t i = 0; i < FIGURES; i++)
            trials[i] = (struct trial){values[i], tolerance};
        permutation_test(trials, FIGURES, first, second);
        bool alarm = false;
        for (size_t i = 1; i < FIGURES; i++)
            alarm |= trials[i].p <= 0.01;
        *hits += trials[0].p <= 0.01;
        *alarms += alarm;
    }
}

// Thirty separate tests at 1% would raise an alarm in a fifth of the comparisons.
static void test_many_figures(void)
{
    int hits, alarms;
    simulate(5, 5, 1, 1000, &hits, &alarms);
    g_assert_cmpint(hits + alarms, <=, 20);
    simulate(4, 7, 1, 500, &hits, &alarms);
    g_assert_cmpint(hits + alarms, <=, 12);
    simulate(5, 5, 1.5, 200, &hits, &alarms);
    g_assert_cmpint(hits, >=, 190);
    g_assert_cmpint(alarms, <=, 6);
    simulate(10, 10, 1.25, 10, &hits, &alarms);
    g_assert_cmpint(hits, ==, 10);
    g_assert_cmpint(alarms, <=, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/permutation/known-answers", test_known_answers);
    g_test_add_func("/permutation/many-figures", test_many_figures);
    return g_test_run();
}
