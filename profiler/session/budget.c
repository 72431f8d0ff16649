#include "profiler/session/budget.h"

#include <math.h>
#include <stdlib.h>

#define WINDOW_NS (250 * NS_PER_MS)
#define BURST_NS (130 * NS_PER_MS) // out of step with a program's round periods
#define FIRST_PATIENCE_NS (5 * NS_PER_S)
#define LAST_PATIENCE_NS (300 * NS_PER_S)
#define LAST_DIVISOR 16
#define NEGLIGIBLE_SHARE 0.05 // of the allowance, or of what cannot be shed if that is more
#define HEADROOM 1.25         // what comes back must fit with this, so that it stays

static const double overdraft_ns[CURRENCY_COUNT] = {NS_PER_S, 10 * NS_PER_S, 2 * NS_PER_S};

// The steps up from the least that is ever recorded, those that tell most for their cost first. A
// step that does not fit is passed over, so one dear tier does not take the cheap ones with it.
static const struct upgrade {
    enum tier tier;
    int divisor;
    bool is_essential; // it need not make room for what cannot be shed
} steps[] = {
    {TIER_PAUSE_PROBES, 1, true},
    {TIER_SWITCHES, 1, true},
    {TIER_SAMPLE_RATE, 8, true},
    {TIER_SAMPLE_RATE, HARMLESS_SLOWDOWN, true},
    {TIER_RELEASE_PROBES, 1, true},
    {TIER_IN_BURSTS, 8},
    {TIER_IN_BURSTS, 4},
    {TIER_SWITCH_STACKS, 1},
    {TIER_MISS_SAMPLES, 1},
    {TIER_IN_BURSTS, 2},
    {TIER_IN_BURSTS, 1},
    {TIER_SAMPLE_RATE, 2},
    {TIER_FREQUENT_PROBES, 1},
    {TIER_SAMPLE_RATE, 1},
};

static const struct budget_plan least = {{[TIER_KEPT] = 1,
                                          [TIER_LONG_WAITS] = 1,
                                          [TIER_IN_BURSTS] = LAST_DIVISOR,
                                          [TIER_SAMPLE_RATE] = LAST_DIVISOR}};

static struct budget_plan full_plan(void)
{
    struct budget_plan plan = {0};
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        plan.divisor[tier] = 1;
    return plan;
}

static double strength(int divisor)
{
    return divisor ? 1.0 / divisor : 0;
}

static bool is_fixed(enum tier tier)
{
    return least.divisor[tier] == 1;
}

void budget_init(struct budget *budget, int64_t now_ns)
{
    *budget = (struct budget){.plan = full_plan(), .updated_ns = now_ns, .review_ns = INT64_MAX};
}

bool budget_allows(const struct budget *budget, enum tier tier)
{
    return budget->plan.divisor[tier] && !(tier == TIER_IN_BURSTS && budget->plan.between_bursts);
}

double budget_wait_share(const struct budget *budget, enum currency currency)
{
    return CLAMP((1 - budget->steady.ns[TIER_KEPT][currency]) / 2, 0.25, 0.5);
}

double budget_fixed_share(const struct budget *budget, enum currency currency)
{
    return budget->steady.ns[TIER_KEPT][currency] + budget->steady.ns[TIER_LONG_WAITS][currency];
}

static void enter(struct ledger *ledger, const struct budget *budget, const struct bill *bill,
                  double length_ns)
{
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        ledger->exposure_ns[tier] +=
            length_ns * (tier == TIER_IN_BURSTS ? budget_allows(budget, tier)
                                                : strength(budget->plan.divisor[tier]));
        for (enum currency currency = 0; currency < CURRENCY_COUNT; currency++)
            ledger->spent.ns[tier][currency] += bill->ns[tier][currency];
    }
}

// What each tier would take of the allowance at full strength, times `factor`; 0 if it was off.
static struct bill shares_of(const struct ledger *ledger, double factor)
{
    struct bill shares = {0};
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        for (enum currency each = 0; ledger->exposure_ns[tier] > 0 && each < CURRENCY_COUNT; each++)
            shares.ns[tier][each] =
                factor * ledger->spent.ns[tier][each] / ledger->exposure_ns[tier];
    return shares;
}

static int compare_shares(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// A median, since work that is done once, such as reading symbols, is no reason to shed.
static void close_window(struct budget *budget)
{
    budget->windows[budget->window_count++ % BUDGET_WINDOWS] = shares_of(&budget->window, 1);
    budget->window = (struct ledger){0};
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        for (enum currency currency = 0; currency < CURRENCY_COUNT; currency++) {
            double shares[BUDGET_WINDOWS];
            for (int i = 0; i < BUDGET_WINDOWS; i++)
                shares[i] = budget->windows[i].ns[tier][currency];
            qsort(shares, BUDGET_WINDOWS, sizeof *shares, compare_shares);
            budget->steady.ns[tier][currency] = shares[BUDGET_WINDOWS / 2];
        }
    }
}

static bool fits(const struct budget *budget, const struct budget_plan *plan,
                 const struct upgrade *step, const struct bill *shares, enum currency currency)
{
    double fixed = budget_fixed_share(budget, currency);
    double rise = shares->ns[step->tier][currency] *
                  (strength(step->divisor) - strength(plan->divisor[step->tier]));
    double total = rise + (step->is_essential ? 0 : fixed);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        if (!is_fixed(tier))
            total += shares->ns[tier][currency] * strength(plan->divisor[tier]);
    return total <= 1 || rise <= NEGLIGIBLE_SHARE * fmax(1, fixed);
}

// Only the faster sample rates are given up for anything but the slowdown.
static bool is_affordable(const struct budget *budget, const struct budget_plan *plan,
                          const struct upgrade *step, const struct bill *shares)
{
    bool is_luxury = step->tier == TIER_SAMPLE_RATE && !step->is_essential;
    for (enum currency currency = 0; currency < CURRENCY_COUNT; currency++)
        if ((currency == CURRENCY_TIME || is_luxury) && !fits(budget, plan, step, shares, currency))
            return false;
    return true;
}

// Takes the steps that fit, from `plan` towards `most`.
static struct budget_plan climb(const struct budget *budget, struct budget_plan plan,
                                const struct budget_plan *most, const struct bill *shares)
{
    for (const struct upgrade *step = steps; step < steps + G_N_ELEMENTS(steps); step++) {
        int divisor = plan.divisor[step->tier];
        if ((divisor ? divisor == 2 * step->divisor : step->divisor == 1) &&
            strength(step->divisor) <= strength(most->divisor[step->tier]) &&
            is_affordable(budget, &plan, step, shares))
            plan.divisor[step->tier] = step->divisor;
    }
    return plan;
}

static bool adopt(struct budget *budget, struct budget_plan plan)
{
    if (memcmp(plan.divisor, budget->plan.divisor, sizeof plan.divisor) == 0)
        return false;
    memcpy(budget->plan.divisor, plan.divisor, sizeof plan.divisor);
    memset(budget->debt_ns, 0, sizeof budget->debt_ns);
    memset(budget->in_debt, 0, sizeof budget->in_debt);
    budget->since_review = (struct ledger){0};
    return true;
}

static bool shed(struct budget *budget, const struct ledger *ledger, int64_t now_ns)
{
    struct bill shares = shares_of(ledger, 1);
    if (!adopt(budget, climb(budget, least, &budget->plan, &shares)))
        return false;
    if (now_ns < budget->trial_ends_ns)
        budget->patience_ns = MIN(2 * budget->patience_ns, LAST_PATIENCE_NS);
    else if (budget->trial_ends_ns || !budget->patience_ns)
        budget->patience_ns = FIRST_PATIENCE_NS;
    budget->trial_ends_ns = 0;
    budget->review_ns = now_ns + budget->patience_ns;
    return true;
}

// A tier that is off has shown no cost, and so is tried again.
static bool review(struct budget *budget, int64_t now_ns)
{
    const struct budget_plan full = full_plan();
    struct bill shares = shares_of(&budget->since_review, HEADROOM);
    budget->since_review = (struct ledger){0};
    budget->review_ns = now_ns + budget->patience_ns;
    if (!adopt(budget, climb(budget, budget->plan, &full, &shares)))
        return false;
    budget->trial_ends_ns = budget->review_ns;
    return true;
}

bool budget_recall(struct budget *budget, enum tier tier)
{
    struct budget_plan plan = budget->plan;
    if (plan.divisor[tier] || budget->updated_ns < budget->recall_ns)
        return false;
    budget->recall_ns = budget->updated_ns + FIRST_PATIENCE_NS;
    plan.divisor[tier] = 1;
    return adopt(budget, plan);
}

// Returns whether the plan changed.
static bool settle(struct budget *budget, enum currency currency, const struct bill *bill,
                   double length_ns)
{
    double *debt_ns = &budget->debt_ns[currency];
    *debt_ns -= length_ns * fmax(0, 1 - budget_fixed_share(budget, currency));
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        *debt_ns += is_fixed(tier) ? 0 : bill->ns[tier][currency];
    if (*debt_ns > 0 && *debt_ns <= overdraft_ns[currency])
        return false;
    bool changed = *debt_ns > 0 && shed(budget, &budget->in_debt[currency], budget->updated_ns);
    *debt_ns = 0;
    budget->in_debt[currency] = (struct ledger){0};
    return changed;
}

// Busy CPUs change threads at the tick. Four periods of 999 Hz are so near to a tick of 250 Hz that
// samples would fall in one part of it for a second at a time, and miss the threads that run in
// another. A 32nd less takes them through the whole tick in 32 ticks.
int64_t budget_period_ns(int64_t usual_ns, int divisor)
{
    return divisor == 1 ? usual_ns : usual_ns * divisor * 31 / 32;
}

bool budget_update(struct budget *budget, const struct bill *bill, int64_t now_ns)
{
    if (now_ns <= budget->updated_ns)
        return false;
    double length_ns = (double)(now_ns - budget->updated_ns);
    budget->updated_ns = now_ns;
    enter(&budget->window, budget, bill, length_ns);
    enter(&budget->since_review, budget, bill, length_ns);
    for (enum currency currency = 0; currency < CURRENCY_COUNT; currency++)
        enter(&budget->in_debt[currency], budget, bill, length_ns);
    if (budget->window.exposure_ns[TIER_KEPT] >= WINDOW_NS)
        close_window(budget);

    bool changed = false;
    for (enum currency currency = 0; currency < CURRENCY_COUNT && !changed; currency++)
        changed = settle(budget, currency, bill, length_ns);
    changed = changed || (now_ns >= budget->review_ns && review(budget, now_ns));
    bool was_between_bursts = budget->plan.between_bursts;
    budget->plan.between_bursts = now_ns / BURST_NS % budget->plan.divisor[TIER_IN_BURSTS] != 0;
    return changed || budget->plan.between_bursts != was_between_bursts;
}
