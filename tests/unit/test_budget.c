// The budget, against a target whose costs are made up and respond to the plan.
#include "profiler/session/budget.h"

#define STEP_NS (10 * NS_PER_MS)

enum {
    KEPT = TIER_KEPT,
    WAITS = TIER_LONG_WAITS,
    FREQUENT = TIER_FREQUENT_PROBES,
    STACKS = TIER_SWITCH_STACKS,
    SWITCHES = TIER_SWITCHES,
    BURSTS = TIER_IN_BURSTS,
    RATE = TIER_SAMPLE_RATE,
    PAUSES = TIER_PAUSE_PROBES,
    OFF = -1,
};

struct world {
    struct budget budget;
    int64_t now_ns;
    double spent_ns;
    int changes;
};

static struct world world_new(void)
{
    struct world world = {0};
    budget_init(&world.budget, 0);
    return world;
}

// `share` is what each tier takes of the allowance at full strength.
static void run_for(struct world *world, enum currency currency, const double share[TIER_COUNT],
                    double seconds)
{
    const struct budget *budget = &world->budget;
    for (int64_t end_ns = world->now_ns + (int64_t)(seconds * NS_PER_S); world->now_ns < end_ns;) {
        struct bill bill = {0};
        for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
            double strength = tier == TIER_SAMPLE_RATE ? 1.0 / budget->plan.divisor[tier]
                                                       : budget_allows(budget, tier);
            world->spent_ns += bill.ns[tier][currency] = share[tier] * strength * STEP_NS;
        }
        world->now_ns += STEP_NS;
        world->changes += budget_update(&world->budget, &bill, world->now_ns);
    }
}

// In `want`, 0 stands for full strength.
static void assert_plan(const struct world *world, const int want[TIER_COUNT])
{
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        g_assert_cmpint(world->budget.plan.divisor[tier], ==,
                        want[tier] == OFF ? 0 : MAX(1, want[tier]));
}

static void test_what_is_shed(void)
{
    static const struct {
        const char *why;
        double share[TIER_COUNT];
        int divisor[TIER_COUNT];
    } cases[] = {
        {"all fits", {[FREQUENT] = .1, [STACKS] = .1, [SWITCHES] = .1, [RATE] = .6}},
        {"the full rate goes first",
         {[FREQUENT] = .1, [STACKS] = .1, [SWITCHES] = .1, [RATE] = 1.2},
         {[RATE] = 2}},
        {"a dear tier takes no cheap one with it",
         {[FREQUENT] = .1, [STACKS] = 5, [SWITCHES] = .2, [RATE] = .5},
         {[STACKS] = OFF}},
        {"nor do pause probes", {[STACKS] = .1, [RATE] = .5, [PAUSES] = 9}, {[PAUSES] = OFF}},
        {"the rate makes room for pause probes", {[RATE] = 1.2, [PAUSES] = .8}, {[RATE] = 8}},
        {"nothing fits, but cheap pause probes stay", {[RATE] = 30, [PAUSES] = .02}, {[RATE] = 16}},
        {"the rate makes room for long waits", {[WAITS] = .5, [RATE] = 1.2}, {[RATE] = 4}},
        {"what cannot be shed takes refinements alone",
         {[KEPT] = 2, [STACKS] = .3, [SWITCHES] = .4, [RATE] = 1.2, [PAUSES] = .2},
         {[STACKS] = OFF, [RATE] = 4}},
        {"and not those that are nothing beside it", {[KEPT] = 20, [STACKS] = .3, [RATE] = 1.2}},
        {"hooks in bursts", {[BURSTS] = 2, [RATE] = 1.2}, {[BURSTS] = 4, [RATE] = 4}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct world world = world_new();
        run_for(&world, CURRENCY_TIME, cases[i].share, 4.5);
        assert_plan(&world, cases[i].divisor);
    }
}

static void test_a_steady_load_settles(void)
{
    struct world world = world_new();
    run_for(&world, CURRENCY_TIME, (double[TIER_COUNT]){[KEPT] = .3, [RATE] = 1.3}, 1000);
    g_assert_cmpint(world.changes, ==, 1);
    run_for(&world, CURRENCY_TIME, (double[TIER_COUNT]){[KEPT] = .1, [RATE] = .5}, 11);
    assert_plan(&world, (int[TIER_COUNT]){0});
}

static void test_work_at_the_start_sheds_nothing(void)
{
    struct world world = world_new();
    run_for(&world, CURRENCY_TIME, (double[TIER_COUNT]){[KEPT] = 25, [RATE] = .9}, .5);
    run_for(&world, CURRENCY_TIME, (double[TIER_COUNT]){[RATE] = .9}, 10);
    g_assert_cmpint(world.changes, ==, 0);
}

static void test_burst_and_restore(void)
{
    static const double calm[TIER_COUNT] = {[STACKS] = .05, [SWITCHES] = .03, [RATE] = .5};
    static const double storm[TIER_COUNT] = {[STACKS] = 10, [SWITCHES] = 5, [RATE] = .5};
    struct world world = world_new();
    run_for(&world, CURRENCY_TIME, storm, .05);
    run_for(&world, CURRENCY_TIME, calm, 3);
    g_assert_cmpint(world.changes, ==, 0);

    // Trying again and again must not itself break the budget.
    run_for(&world, CURRENCY_TIME, storm, 1000);
    assert_plan(&world, (int[TIER_COUNT]){[STACKS] = OFF, [SWITCHES] = OFF});
    g_assert_cmpfloat(world.spent_ns / world.now_ns, <, .52);

    run_for(&world, CURRENCY_TIME, calm, 301);
    assert_plan(&world, (int[TIER_COUNT]){0});
}

static void test_bursts_keep_to_their_share(void)
{
    struct world world = world_new();
    run_for(&world, CURRENCY_TIME, (double[TIER_COUNT]){[BURSTS] = 3}, 100);
    g_assert_cmpfloat_with_epsilon(world.spent_ns / world.now_ns, .75, .03);
}

static void test_lowers_the_rate_and_no_more(const void *data)
{
    enum currency currency = GPOINTER_TO_INT(data);
    struct world world = world_new();
    run_for(&world, currency, (double[TIER_COUNT]){[KEPT] = .4, [RATE] = 1}, 60);
    assert_plan(&world, (int[TIER_COUNT]){[RATE] = 2});
    run_for(&world, currency, (double[TIER_COUNT]){[SWITCHES] = 3, [RATE] = 9}, 60);
    assert_plan(&world, (int[TIER_COUNT]){[RATE] = HARMLESS_SLOWDOWN});
}

static void test_long_waits_always_have_a_share(void)
{
    struct world world = world_new();
    g_assert_cmpfloat(budget_wait_share(&world.budget, CURRENCY_TIME), ==, .5);
    run_for(&world, CURRENCY_TIME, (double[TIER_COUNT]){[KEPT] = 5, [WAITS] = 5}, 2);
    g_assert_cmpfloat(budget_wait_share(&world.budget, CURRENCY_TIME), ==, .25);
    g_assert_true(budget_allows(&world.budget, TIER_LONG_WAITS));
}

static void test_recall_is_rare(void)
{
    const double hot[TIER_COUNT] = {[TIER_RELEASE_PROBES] = 40};
    struct world world = world_new();
    run_for(&world, CURRENCY_TIME, hot, .1);
    // A long hold may begin just after the shedding.
    g_assert_true(budget_recall(&world.budget, TIER_RELEASE_PROBES));
    assert_plan(&world, (int[TIER_COUNT]){0});
    run_for(&world, CURRENCY_TIME, hot, 4.8);
    g_assert_false(budget_allows(&world.budget, TIER_RELEASE_PROBES));
    g_assert_false(budget_recall(&world.budget, TIER_RELEASE_PROBES));
    for (int step = 0; step < 6000; step++) {
        budget_recall(&world.budget, TIER_RELEASE_PROBES);
        run_for(&world, CURRENCY_TIME, hot, .01);
    }
    g_assert_cmpfloat(world.spent_ns, <, .5 * (double)world.now_ns);
}

// In any half second, each quarter of the kernel's tick gets about a quarter of the samples.
static void test_lower_rates_are_out_of_step_with_the_tick(void)
{
    const int tick_rates_hz[] = {100, 250, 300, 1000};
    for (size_t i = 0; i < G_N_ELEMENTS(tick_rates_hz); i++) {
        for (int divisor = 2; divisor <= 16; divisor *= 2) {
            int64_t tick_ns = NS_PER_S / tick_rates_hz[i];
            int64_t period_ns = budget_period_ns(NS_PER_S / 999, divisor);
            double shares[4] = {0};
            for (int64_t time_ns = 0; time_ns < NS_PER_S / 2; time_ns += period_ns)
                shares[time_ns % tick_ns * 4 / tick_ns] += 2.0 * (double)period_ns / NS_PER_S;
            for (size_t quarter = 0; quarter < 4; quarter++)
                g_assert_cmpfloat_with_epsilon(shares[quarter], 0.25, 0.1);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/budget/what-is-shed", test_what_is_shed);
    g_test_add_func("/budget/steady-load", test_a_steady_load_settles);
    g_test_add_func("/budget/work-at-the-start", test_work_at_the_start_sheds_nothing);
    g_test_add_func("/budget/burst-and-restore", test_burst_and_restore);
    g_test_add_func("/budget/recall", test_recall_is_rare);
    g_test_add_func("/budget/bursts", test_bursts_keep_to_their_share);
    g_test_add_data_func("/budget/bytes", GINT_TO_POINTER(CURRENCY_BYTES),
                         test_lowers_the_rate_and_no_more);
    g_test_add_data_func("/budget/own-time", GINT_TO_POINTER(CURRENCY_OWN_TIME),
                         test_lowers_the_rate_and_no_more);
    g_test_add_func("/budget/long-waits", test_long_waits_always_have_a_share);
    g_test_add_func("/budget/out-of-step", test_lower_rates_are_out_of_step_with_the_tick);
    return g_test_run();
}
