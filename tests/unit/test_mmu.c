#include "analyzers/mmu/mmu.h"

#include <math.h>

static GArray *set_of(const struct span *spans, size_t count)
{
    return g_array_append_vals(spans_new(), spans, count);
}

static GArray *paused_steps(const struct span *pauses, size_t count)
{
    GArray *steps = steps_new(0);
    g_autoptr(GArray) stopped = set_of(pauses, count);
    steps_stop(steps, stopped);
    return steps;
}

static void test_known_answer(void)
{
    g_autoptr(GArray) steps = paused_steps(
        (struct span[]){{1 * NS_PER_S, 2 * NS_PER_S}, {3 * NS_PER_S, 4 * NS_PER_S}}, 2);
    g_autoptr(GArray) covered = set_of(&(struct span){0, 5 * NS_PER_S}, 1);
    const double want[] = {0, 1.0 / 2, 1.0 / 3, 1.0 / 2, 3.0 / 5};
    for (size_t i = 0; i < G_N_ELEMENTS(want); i++) {
        struct mmu mmu = mmu_measure(steps, covered, (int64_t)(i + 1) * NS_PER_S);
        g_assert_cmpfloat_with_epsilon(mmu.worst[0].utilization, want[i], 1e-9);
    }
}

static void test_gaps_are_not_spliced(void)
{
    g_autoptr(GArray) steps = paused_steps((struct span[]){{90, 100}, {200, 210}}, 2);
    g_autoptr(GArray) covered = set_of((struct span[]){{0, 100}, {200, 300}}, 2);
    g_assert_cmpfloat(mmu_measure(steps, covered, 20).worst[0].utilization, ==, 0.5);
    g_assert_cmpuint(mmu_measure(steps, covered, 101).worst_count, ==, 0);
}

static void test_worst_windows_are_different_stalls(void)
{
    g_autoptr(GArray) steps = paused_steps((struct span[]){{100, 106}, {300, 400}, {700, 703}}, 3);
    g_autoptr(GArray) covered = set_of(&(struct span){0, 1000}, 1);
    struct mmu mmu = mmu_measure(steps, covered, 10);
    const struct window want[] = {{{300, 310}, 0}, {{96, 106}, 0.4}, {{693, 703}, 0.7}};
    g_assert_cmpuint(mmu.worst_count, ==, 3);
    g_assert_cmpmem(mmu.worst, sizeof want, want, sizeof want);
}

static void test_quantiles(void)
{
    // Of 10,000 starts, 100 lose everything, and 200 lose from all to nothing evenly.
    g_autoptr(GArray) steps = paused_steps(&(struct span){5000, 5200}, 1);
    g_autoptr(GArray) covered = set_of(&(struct span){0, 10100}, 1);
    struct mmu mmu = mmu_measure(steps, covered, 100);
    g_assert_cmpfloat(mmu.quantiles[0], ==, 0);
    g_assert_cmpfloat_with_epsilon(mmu.quantiles[1], 0, 0.0011);
    g_assert_cmpfloat(mmu.quantiles[2], ==, 1);

    covered = g_array_append_vals(g_array_set_size(covered, 0), &(struct span){3000, 7100}, 1);
    g_assert_cmpfloat_with_epsilon(mmu_measure(steps, covered, 100).quantiles[2], 0.5, 0.0011);
}

// A timeline with a utilization for each nanosecond, negative where it is not covered.
struct plain {
    double *utilization;
    int length;
};

// NAN if the window touches a gap.
static double plain_mean(struct plain plain, int64_t start, int64_t window)
{
    double sum = 0;
    for (int64_t t = start; t < start + window; t++)
        sum += plain.utilization[t] < 0 ? NAN : plain.utilization[t];
    return sum / window;
}

static struct plain draw(GRand *random, int length, GArray **steps, GArray *covered)
{
    struct plain plain = {g_new(double, length), length};
    g_autoptr(GArray) stalled = steps_new(0);
    g_autoptr(GArray) stopped = spans_new();
    int longest = g_rand_int_range(random, 2, 30);
    for (int t = 0, end; t < length; t = end) {
        end = t + g_rand_int_range(random, 1, longest);
        end = MIN(end, length);
        double level = g_rand_boolean(random) ? 1 : g_rand_int_range(random, 0, 8) / 7.0;
        steps_set(stalled, t, level);
        while (t < end)
            plain.utilization[t++] = level;
    }
    for (int i = g_rand_int_range(random, 0, length / 20); i > 0; i--) {
        int start = g_rand_int_range(random, 0, length),
            end = start + g_rand_int_range(random, 1, 9);
        g_array_append_vals(stopped, &(struct span){start, MIN(end, length)}, 1);
        for (int t = start; t < MIN(end, length); t++)
            plain.utilization[t] = 0;
    }
    spans_unite(stopped);
    steps_stop(stalled, stopped);
    *steps = g_steal_pointer(&stalled);

    for (int i = g_rand_int_range(random, 0, 3); i > 0; i--)
        plain.utilization[g_rand_int_range(random, 0, length)] = -1;
    for (int t = 0; t < length; t++)
        if (plain.utilization[t] >= 0)
            g_array_append_vals(covered, &(struct span){t, t + 1}, 1);
    spans_unite(covered);
    return plain;
}

static void check_against_plain(struct plain plain, const struct mmu *mmu, int window)
{
    double least = INFINITY, windows = 0, below[QUANTILES] = {0}, up_to[QUANTILES] = {0};
    for (int start = 0; start + window <= plain.length; start++) {
        double mean = plain_mean(plain, start, window);
        least = mean < least ? mean : least;
        double next = start + window < plain.length ? plain_mean(plain, start + 1, window) : NAN;
        if (isnan(mean) || isnan(next))
            continue;
        windows++;
        for (int q = 0; q < QUANTILES; q++) {
            below[q] += MAX(mean, next) < mmu->quantiles[q] - 1e-6;
            up_to[q] += MIN(mean, next) < mmu->quantiles[q] + 0.0011;
        }
    }
    g_assert_cmpint(mmu->worst_count == 0, ==, isinf(least) != 0);
    if (mmu->worst_count > 0)
        g_assert_cmpfloat_with_epsilon(mmu->worst[0].utilization, least, 1e-9);
    for (int q = 0; q < QUANTILES; q++) {
        g_assert_cmpfloat(below[q], <=, windows * (1 - mmu_quantiles[q]) + 1e-6);
        g_assert_cmpfloat(up_to[q], >=, windows * (1 - mmu_quantiles[q]) - 1e-6);
    }
    for (size_t i = 0; i < mmu->worst_count; i++) {
        g_assert_cmpfloat_with_epsilon(plain_mean(plain, mmu->worst[i].span.start_ns, window),
                                       mmu->worst[i].utilization, 1e-9);
        for (size_t j = 0; j < i; j++) {
            g_assert_cmpint(span_length(span_clip(mmu->worst[i].span, mmu->worst[j].span)), ==, 0);
            g_assert_cmpfloat(mmu->worst[j].utilization, <=, mmu->worst[i].utilization + 1e-9);
        }
    }
}

static void test_random_timelines(void)
{
    for (guint32 seed = 0; seed < 5000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        // A few are long enough to be searched in several stretches.
        int length = seed % 250 ? g_rand_int_range(random, 20, 300) : 30000;
        g_autoptr(GArray) steps = NULL;
        g_autoptr(GArray) covered = spans_new();
        struct plain plain = draw(random, length, &steps, covered);
        for (int i = 0; i < 3; i++) {
            int window = g_rand_int_range(random, 1, i ? 40 : MIN(length, 300) + 1);
            struct mmu mmu = mmu_measure(steps, covered, window);
            check_against_plain(plain, &mmu, window);
        }
        g_free(plain.utilization);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mmu/known-answer", test_known_answer);
    g_test_add_func("/mmu/gaps-are-not-spliced", test_gaps_are_not_spliced);
    g_test_add_func("/mmu/worst-windows", test_worst_windows_are_different_stalls);
    g_test_add_func("/mmu/quantiles", test_quantiles);
    g_test_add_func("/mmu/random-timelines", test_random_timelines);
    return g_test_run();
}
