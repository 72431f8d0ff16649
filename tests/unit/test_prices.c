#include "profiler/session/prices.h"

static const struct pricing usual = {
    .timer = {.setting_ns = 4000, .tick_ns = 4 * NS_PER_MS, .interrupt_ns = 12000},
    .load = {.cpus = 2},
    .hooks = 5,
    .period_ns = NS_PER_MS};

static void test_a_slower_kernel_makes_hits_dearer_and_interrupts_are_as_measured(void)
{
    struct pricing pricing = usual;
    const struct activity activity = {.hits_ns[TIER_SAMPLE_RATE] = 10000, .clock_samples = 1};
    g_assert_cmpfloat(prices_apply(&pricing, &activity).target_ns[TIER_SAMPLE_RATE], ==, 22000);
    pricing.timer.calls_ns = NS_PER_MS;
    g_assert_cmpfloat(prices_apply(&pricing, &activity).target_ns[TIER_SAMPLE_RATE], ==, 42000);
}

static void test_other_processes_pay_only_for_hooks_on_each_cpu(void)
{
    struct pricing pricing = usual;
    pricing.load = (struct machine_load){.cpus = 64, .busy_cpus = 2, .switches_per_s = 100000};
    struct costs costs = prices_apply(&pricing, &(struct activity){0});
    g_assert_cmpfloat(costs.slowdown[TIER_KEPT] + costs.slowdown[TIER_SAMPLE_RATE], ==, 0);
    pricing.is_per_cpu = true;
    costs = prices_apply(&pricing, &(struct activity){0});
    g_assert_cmpfloat_with_epsilon(costs.slowdown[TIER_KEPT], 0.0165, 0.008);
    g_assert_cmpfloat_with_epsilon(costs.slowdown[TIER_SAMPLE_RATE], 0.012, 1e-9);
}

static void test_entries_of_hooks_are_shared_among_the_busy_cpus(void)
{
    struct pricing pricing = usual;
    pricing.load = (struct machine_load){.cpus = 64, .busy_cpus = 8};
    const struct activity activity = {.entries_ns[TIER_IN_BURSTS] = 8000};
    g_assert_cmpfloat(prices_apply(&pricing, &activity).each_cpu_ns[TIER_IN_BURSTS], ==, 1000);
}

static void test_our_own_time_counts_as_the_machine_fills(void)
{
    struct pricing pricing = usual;
    pricing.load = (struct machine_load){.cpus = 2, .busy_cpus = 2, .own_cpus = 0.02};
    double slowdown = prices_apply(&pricing, &(struct activity){0}).slowdown[TIER_KEPT];
    g_assert_cmpfloat_with_epsilon(slowdown, 0.01, 0.001);
    pricing.load.busy_cpus = 1.02;
    g_assert_cmpfloat(prices_apply(&pricing, &(struct activity){0}).slowdown[TIER_KEPT], <, 0.001);
}

static void test_a_thread_with_events_of_its_own_pays_for_each_cpu(void)
{
    struct pricing pricing = usual;
    pricing.load.cpus = 192;
    double fork_ns = prices_apply(&pricing, &(struct activity){.forks = 1}).target_ns[TIER_KEPT];
    g_assert_cmpfloat_with_epsilon(fork_ns, 3 * NS_PER_MS, NS_PER_MS);
}

static void test_a_new_rate_saves_nothing_where_it_makes_switches_dearer(void)
{
    struct activity activity = {.clock_samples = 1000, .inherited_slices = 50000};
    struct costs costs = prices_apply(&usual, &activity);
    g_assert_cmpfloat(costs.target_ns[TIER_SAMPLE_RATE], ==, 0);
    g_assert_cmpfloat(costs.target_ns[TIER_KEPT], ==, 12 * NS_PER_MS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/prices/scale",
                    test_a_slower_kernel_makes_hits_dearer_and_interrupts_are_as_measured);
    g_test_add_func("/prices/others", test_other_processes_pay_only_for_hooks_on_each_cpu);
    g_test_add_func("/prices/entries", test_entries_of_hooks_are_shared_among_the_busy_cpus);
    g_test_add_func("/prices/own-time", test_our_own_time_counts_as_the_machine_fills);
    g_test_add_func("/prices/forks", test_a_thread_with_events_of_its_own_pays_for_each_cpu);
    g_test_add_func("/prices/new-rate",
                    test_a_new_rate_saves_nothing_where_it_makes_switches_dearer);
    return g_test_run();
}
