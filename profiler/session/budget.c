#include "profiler/session/budget.h"

#define OVERDRAFT_NS NS_PER_S
#define FIRST_PATIENCE_NS (5 * NS_PER_S)
#define LAST_PATIENCE_NS (300 * NS_PER_S)
#define SLOWDOWN_LIMIT 16
#define NEGLIGIBLE_SHARE 0.25 // of the allowance

void budget_init(struct budget *budget, int64_t now_ns)
{
    *budget = (struct budget){.plan.slowdown = 1, .since_ns = now_ns, .updated_ns = now_ns};
}

static double plan_cost(const struct plan *plan, const double share[TIER_COUNT])
{
    double cost = share[TIER_SAMPLE_RATE] / plan->slowdown;
    for (int tier = 0; tier < TIER_COUNT; tier++)
        if (tier != TIER_SAMPLE_RATE && !plan->shed[tier])
            cost += share[tier];
    return cost;
}

// Sheds the tiers before the pause probes, in order, until the plan fits or none is left.
static bool shed_until_it_fits(struct plan *plan, const double share[TIER_COUNT], double allowance)
{
    for (int tier = TIER_FREQUENT_PROBES; tier < TIER_SAMPLE_RATE; tier++)
        plan->shed[tier] = plan_cost(plan, share) > allowance;
    while (plan_cost(plan, share) > allowance && share[TIER_SAMPLE_RATE] > 0 &&
           plan->slowdown < SLOWDOWN_LIMIT)
        plan->slowdown *= 2;
    plan->shed[TIER_SAMPLE_RATE] = plan->slowdown > 1;
    return plan_cost(plan, share) <= allowance;
}

static struct plan make_plan(const double share[TIER_COUNT], double allowance)
{
    struct plan plan = {.slowdown = 1};
    // Pauses are what we are for: where it is something else that does not fit, they stay.
    if (shed_until_it_fits(&plan, share, allowance) ||
        share[TIER_PAUSE_PROBES] < NEGLIGIBLE_SHARE * allowance)
        return plan;
    // The pause probes have to go too, which may leave room for the rest.
    plan = (struct plan){.shed[TIER_PAUSE_PROBES] = true, .slowdown = 1};
    shed_until_it_fits(&plan, share, allowance);
    return plan;
}

static void restart_count(struct budget *budget, int64_t now_ns)
{
    memset(budget->spent_ns, 0, sizeof budget->spent_ns);
    budget->since_ns = now_ns;
    budget->debt_ns = 0;
}

static bool adopt(struct budget *budget, struct plan plan, int64_t now_ns)
{
    restart_count(budget, now_ns);
    if (plan.slowdown == budget->plan.slowdown &&
        memcmp(plan.shed, budget->plan.shed, sizeof plan.shed) == 0)
        return false;
    budget->plan = plan;
    budget->changed_ns = now_ns;
    return true;
}

static bool sheds_anything(const struct plan *plan)
{
    return memchr(plan->shed, true, sizeof plan->shed) != NULL;
}

static bool shed(struct budget *budget, double allowance, int64_t now_ns)
{
    for (int tier = 0; tier < TIER_COUNT; tier++)
        if (tier == TIER_SAMPLE_RATE || !budget->plan.shed[tier])
            budget->share[tier] = (double)budget->spent_ns[tier] / (now_ns - budget->since_ns);

    if (!sheds_anything(&budget->plan)) {
        bool failed_retry = now_ns - budget->changed_ns < budget->patience_ns;
        budget->patience_ns =
            failed_retry ? MIN(2 * budget->patience_ns, LAST_PATIENCE_NS) : FIRST_PATIENCE_NS;
    }
    return adopt(budget, make_plan(budget->share, allowance), now_ns);
}

bool budget_update(struct budget *budget, const int64_t cost_ns[TIER_COUNT], double allowance,
                   int64_t now_ns)
{
    if (now_ns <= budget->updated_ns)
        return false;
    budget->debt_ns -= allowance * (double)(now_ns - budget->updated_ns);
    budget->updated_ns = now_ns;
    for (int tier = 0; tier < TIER_COUNT; tier++) {
        budget->debt_ns += (double)cost_ns[tier];
        budget->spent_ns[tier] +=
            cost_ns[tier] * (tier == TIER_SAMPLE_RATE ? budget->plan.slowdown : 1);
    }

    if (budget->debt_ns > allowance * OVERDRAFT_NS)
        return shed(budget, allowance, now_ns);
    if (budget->debt_ns > 0)
        return false;
    // Within the allowance, so the rates that matter are those from here on.
    restart_count(budget, now_ns);
    return sheds_anything(&budget->plan) && now_ns - budget->changed_ns >= budget->patience_ns &&
           adopt(budget, (struct plan){.slowdown = 1}, now_ns);
}
