// The budget, against a target whose costs are made up and respond to the plan.
#include "profiler/session/budget.h"

#define STEP_NS (10 * NS_PER_MS)
#define ALLOWANCE 0.04

struct world {
    struct budget budget;
    int64_t now_ns, spent_ns;
};

static void run_for(struct world *world, const double share[TIER_COUNT], int64_t duration_ns)
{
    const struct plan *plan = &world->budget.plan;
    for (int64_t end_ns = world->now_ns + duration_ns; world->now_ns < end_ns;) {
        int64_t cost_ns[TIER_COUNT];
        for (int tier = 0; tier < TIER_COUNT; tier++) {
            double strength = tier == TIER_SAMPLE_RATE ? 1.0 / plan->slowdown : !plan->shed[tier];
            cost_ns[tier] = (int64_t)(share[tier] * strength * STEP_NS);
            world->spent_ns += cost_ns[tier];
        }
        world->now_ns += STEP_NS;
        budget_update(&world->budget, cost_ns, ALLOWANCE, world->now_ns);
    }
}

static void test_order_of_shedding(void)
{
    // Kept, frequent probes, switch stacks, switches, samples, pause probes.
    static const struct {
        const char *why;
        double share[TIER_COUNT];
        bool shed[TIER_COUNT];
        int slowdown;
    } cases[] = {
        {"all fits", {0, .005, .005, .005, .02, .001}, {0}, 1},
        {"frequent probes", {0, .1, .005, .005, .02, .001}, {0, 1}, 1},
        {"switch stacks", {0, .001, .1, .01, .02, .001}, {0, 1, 1}, 1},
        {"switches", {0, 0, .3, .15, .02, .001}, {0, 1, 1, 1}, 1},
        {"samples", {0, 0, 0, 0, .1, .01}, {0, 1, 1, 1, 1}, 4},
        {"pause probes, which leave room", {0, 0, .001, .001, .02, .5}, {0, 0, 0, 0, 0, 1}, 1},
        {"nothing fits, but not for cheap pause probes",
         {0, 0, 0, 0, 1, .001},
         {0, 1, 1, 1, 1},
         16},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct world world = {0};
        budget_init(&world.budget, 0);
        run_for(&world, cases[i].share, 3 * NS_PER_S);
        g_assert_cmpmem(world.budget.plan.shed, sizeof cases[i].shed, cases[i].shed, TIER_COUNT);
        g_assert_cmpint(world.budget.plan.slowdown, ==, cases[i].slowdown);
    }
}

static void test_burst_and_restore(void)
{
    static const double calm[TIER_COUNT] = {0, 0, .002, .001, .02, 0};
    static const double storm[TIER_COUNT] = {0, 0, .4, .2, .02, 0};
    struct world world = {0};
    budget_init(&world.budget, 0);
    run_for(&world, storm, 50 * NS_PER_MS);
    run_for(&world, calm, 3 * NS_PER_S);
    g_assert_false(world.budget.plan.shed[TIER_SWITCH_STACKS]);

    // Trying again and again must not itself break the budget.
    run_for(&world, storm, 1000 * NS_PER_S);
    g_assert_true(world.budget.plan.shed[TIER_SWITCHES]);
    g_assert_cmpfloat((double)world.spent_ns / world.now_ns, <, 0.021);

    run_for(&world, calm, 301 * NS_PER_S);
    g_assert_false(world.budget.plan.shed[TIER_SWITCH_STACKS]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/budget/order-of-shedding", test_order_of_shedding);
    g_test_add_func("/budget/burst-and-restore", test_burst_and_restore);
    return g_test_run();
}
