#include "analyzers/knee/knee_fit.h"
#include "tests/unit/helpers.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

enum { TABLES = 1000, MOST_ROWS = 60 };

// Sixteen cores, a load that does not always rise, and one row between the knee and saturation.
static const double incident_loads[] = {1,  5,  10,  20,  30,  25,  40,  50,  60,
                                        80, 75, 100, 110, 125, 140, 150, 165, 200};

static int compare_loads(const void *a, const void *b)
{
    double left = ((const struct load_point *)a)->load,
           right = ((const struct load_point *)b)->load;
    return (left > right) - (left < right);
}

static double jump(double load)
{
    return load <= 150 ? 5 * load : load <= 165 ? 1400 : 1600;
}

static double bend(double load)
{
    return MIN(1600, 5 * load + 20 * MAX(0, load - 100));
}

// How many of the seeded tables give a knee, and how many give one that holds `truth` and is no
// wider than `width`.
struct count {
    int found, right;
};

static struct count count_knees(double (*shape)(double), double noise, double truth, double width)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    struct count count = {0};
    for (int table = 0; table < TABLES; table++) {
        struct load_point points[G_N_ELEMENTS(incident_loads)];
        for (size_t i = 0; i < G_N_ELEMENTS(points); i++)
            points[i] = (struct load_point){incident_loads[i], shape(incident_loads[i]) *
                                                                   (1 + noise * gaussian(random))};
        qsort(points, G_N_ELEMENTS(points), sizeof *points, compare_loads);
        struct knee_fit fit;
        if (!knee_fit(points, G_N_ELEMENTS(points), &fit))
            continue;
        double low = points[fit.low].load, high = points[fit.high].load;
        count.found++;
        count.right += low <= truth && truth <= high && high - low <= width;
    }
    g_test_message("noise %g: %d found, %d right", noise, count.found, count.right);
    return count;
}

static void test_jump(void)
{
    g_assert_cmpint(count_knees(jump, 0, 157, 15).right, ==, TABLES);
    g_assert_cmpint(count_knees(jump, 0.05, 157, 15).right, >=, 0.98 * TABLES);
    g_assert_cmpint(count_knees(jump, 0.10, 157, 15).right, >=, 0.90 * TABLES);
}

static void test_bend(void)
{
    g_assert_cmpint(count_knees(bend, 0, 100, 10).right, ==, TABLES);
    g_assert_cmpint(count_knees(bend, 0.10, 100, 50).right, >=, 0.80 * TABLES);
}

enum noise { IN_PROPORTION, UNIFORM, CONSTANT };

// A line, which in every other table flattens. Its size, spacing, slope and intercept vary.
static size_t make_healthy(GRand *random, enum noise noise, struct load_point *points)
{
    size_t count = (size_t)g_rand_int_range(random, 8, g_rand_boolean(random) ? 24 : MOST_ROWS);
    bool even = g_rand_boolean(random);
    double slope = g_rand_double_range(random, 1, 10),
           idle = g_rand_boolean(random) ? 0 : g_rand_double_range(random, 0, 40 * slope);
    double ceiling =
        idle + slope * (g_rand_boolean(random) ? 200 : g_rand_double_range(random, 60, 180));
    for (size_t i = 0; i < count; i++) {
        double load =
            even ? 200.0 * (double)(i + 1) / (double)count : g_rand_int_range(random, 1, 201);
        double cpu = MIN(ceiling, idle + slope * load);
        cpu += noise == UNIFORM ? cpu * g_rand_double_range(random, -0.1, 0.1)
                                : 0.1 * gaussian(random) * (noise == CONSTANT ? ceiling / 2 : cpu);
        points[i] = (struct load_point){load, MAX(0, cpu)};
    }
    qsort(points, count, sizeof *points, compare_loads);
    return count;
}

static void test_lines_have_none(void)
{
    for (enum noise noise = IN_PROPORTION; noise <= CONSTANT; noise++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(5);
        int found = 0;
        for (int table = 0; table < TABLES; table++) {
            struct load_point points[MOST_ROWS];
            found += knee_fit(points, make_healthy(random, noise, points), &(struct knee_fit){0});
        }
        g_test_message("noise of kind %d: %d false knees", noise, found);
        g_assert_cmpint(found, <, 0.02 * TABLES);
    }
}

static void test_shapes(void)
{
    static const struct {
        const char *why;
        double cpu[10]; // at loads 10, 20...
        double low;     // 0 for no knee
    } cases[] = {
        {"one stray row", {50, 100, 150, 200, 250, 600, 350, 400, 450, 500}},
        {"a stray last row", {50, 100, 150, 200, 250, 300, 350, 400, 450, 1000}},
        {"a stray row before the last", {50, 100, 150, 200, 250, 300, 350, 400, 800, 500}},
        {"two stray rows apart", {50, 100, 150, 200, 500, 300, 350, 800, 450, 500}},
        {"saturation", {50, 100, 150, 200, 250, 300, 300, 300, 300, 300}},
        {"economies of scale", {100, 141, 173, 200, 224, 245, 265, 283, 300, 316}},
        {"no CPU", {0}},
        {"a floor of busy-waiting", {200, 200, 200, 200, 250, 300, 350, 400, 450, 500}},
        {"straight to saturation", {50, 100, 150, 200, 250, 800, 800, 800, 800, 800}, 50},
        {"a knee, then collapse", {50, 100, 150, 200, 250, 800, 800, 750, 700, 650}, 50},
        {"an early knee", {50, 100, 150, 700, 800, 800, 800, 800, 800, 800}, 30},
        {"ragged past the knee", {33, 69, 101, 131, 159, 198, 230, 760, 529, 735}, 70},
        {"very ragged past it", {33, 69, 101, 131, 159, 198, 900, 450, 1300, 600}, 60},
        {"a dearer line", {50, 100, 150, 200, 250, 300, 700, 800, 900, 1000}, 60},
        {"a stray row, then a knee", {50, 100, 150, 200, 330, 300, 350, 400, 1200, 1300}, 80},
    };
    for (size_t c = 0; c < G_N_ELEMENTS(cases); c++) {
        g_test_message("%s", cases[c].why);
        struct load_point points[10];
        for (size_t i = 0; i < G_N_ELEMENTS(points); i++)
            points[i] = (struct load_point){10.0 * (double)(i + 1), cases[c].cpu[i]};
        struct knee_fit fit;
        g_assert_cmpfloat(knee_fit(points, G_N_ELEMENTS(points), &fit) ? points[fit.low].load : 0,
                          ==, cases[c].low);
    }
    g_assert_false(knee_fit(NULL, 0, &(struct knee_fit){0}));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/knee/jump", test_jump);
    g_test_add_func("/knee/bend", test_bend);
    g_test_add_func("/knee/lines-have-none", test_lines_have_none);
    g_test_add_func("/knee/shapes", test_shapes);
    return g_test_run();
}
