#include "analyzers/compare/difference.h"

#include <glib.h>
#include <math.h>

// A digit is a block's value, and a dot a block with none.
static struct spread spread_of(const char *digits, int repeats)
{
    struct spread spread = {0};
    for (int i = 0; i < repeats; i++)
        for (const char *digit = digits; *digit; digit++)
            spread_add(&spread, *digit == '.' ? NAN : (double)(*digit - '0'));
    return spread;
}

static bool beyond_noise(struct spread a, struct spread b)
{
    return fabs(spread_mean(a) - spread_mean(b)) > difference_noise(a, b);
}

static void test_shifts(void)
{
    static const struct {
        const char *why, *before, *after;
        int before_repeats;
        bool want;
    } cases[] = {
        {"a steady fall", "898789", "232123", 1, true},
        {"a steady rise", "000000", "454545", 1, true},
        {"the same values", "192837", "738291", 1, false},
        {"two bursts", "000090000900", "000000000000", 1, false},
        {"a short run may miss what a long one meets", "0000000099", "0000", 100, false},
        {"a long, calm run hides no unrest", "1", "1119", 1000, false},
        {"too few blocks", "999999", "0.0.0.", 1, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_assert_cmpint(beyond_noise(spread_of(cases[i].before, cases[i].before_repeats),
                                     spread_of(cases[i].after, 1)),
                        ==, cases[i].want);
    }
}

// Each side has variance 12/11 in 12 blocks, and the table's t for 11 degrees is 3.106.
static void test_noise(void)
{
    double noise = difference_noise(spread_of("13", 6), spread_of("57", 6));
    g_assert_cmpfloat_with_epsilon(noise, 3.106 * sqrt(2.0 / 11), 0.01);
}

static void test_false_alarms(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int alarms = 0;
    for (int trial = 0; trial < 2000; trial++) {
        struct spread sides[2] = {0};
        for (int i = 0; i < 12 + (trial % 2 ? 12 : 600); i++)
            spread_add(&sides[i >= 12], -log(1 - g_rand_double(random)));
        alarms += beyond_noise(sides[0], sides[1]);
    }
    g_assert_cmpint(alarms, <=, 20);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/difference/shifts", test_shifts);
    g_test_add_func("/difference/noise", test_noise);
    g_test_add_func("/difference/false-alarms", test_false_alarms);
    return g_test_run();
}
