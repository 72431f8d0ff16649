#include "profiler/spelling.h"

#include <glib.h>

static void test_distances(void)
{
    static const struct {
        const char *word, *name;
        size_t whole, part;
    } cases[] = {
        {"kitten", "sitting", 3, 2},   {"Cycles", "cYCLES", 0, 0}, {"falts", "page-faults", 6, 1},
        {"page", "page-faults", 7, 0}, {"", "abc", 3, 0},          {"abc", "", 3, 3},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *word = cases[i].word, *name = cases[i].name;
        g_assert_cmpuint(spelling_distance(word, name), ==, cases[i].whole);
        g_assert_cmpuint(spelling_distance_to_part(word, name), ==, cases[i].part);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/spelling/distances", test_distances);
    return g_test_run();
}
