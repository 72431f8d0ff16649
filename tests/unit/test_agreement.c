// How the counts around a stream of known size are judged.
#include "profiler/checks/agreement.h"

#include <glib.h>
#include <math.h>

// Four phases of a second each, in which the counter gains `gains` and runs for `share` of the
// time.
static struct trial_count count_of(const double gains[PHASE_COUNT], double share,
                                   enum trial_phase phase)
{
    const int64_t second_ns = 1000000000;
    struct trial_reading readings[PHASE_COUNT + 1] = {{second_ns, 5e9}};
    for (int i = 0; i < PHASE_COUNT; i++)
        readings[i + 1] = (struct trial_reading){
            readings[i].time_ns + second_ns, readings[i].bytes + gains[i],
            readings[i].enabled_ns + second_ns, readings[i].running_ns + llround(share * 1e9)};
    return trial_count_in(readings, phase);
}

static void test_verdicts(void)
{
    // 100 bytes are moved, to be counted within 15%, and the caches may serve 10% of them.
    static const struct {
        const char *why, *want;
        double gains[PHASE_COUNT], share;
    } cases[] = {
        {"exact", "agrees", {0, 100, 0, 0}, 1},
        {"beside a little other traffic", "agrees", {10, 120, 0, 10}, 1},
        {"multiplexed", "agrees", {0, 25, 0, 0}, 0.25},
        {"one scheduler of two", "low", {0, 50, 0, 0}, 1},
        {"low even with others' traffic", "low", {30, 60, 0, 30}, 1},
        {"counted twice", "high", {0, 200, 0, 0}, 1},
        {"others make up for a half", "busy", {50, 100, 0, 50}, 1},
        {"or for a quarter", "busy", {12, 87, 0, 12}, 1},
        {"others began meanwhile", "busy", {0, 200, 0, 100}, 1},
        {"within what the caches hold", "cached", {0, 80, 0, 0}, 1},
        {"filtered by a hypervisor", "silent", {0, 0, 0, 0}, 1},
        {"never scheduled", "unread", {0, 0, 0, 0}, 0},
        {"unreadable", "unread", {0, NAN, 0, 0}, 1},
        {"reset", "unread", {0, -100, 0, 0}, 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct trial_count count = count_of(cases[i].gains, cases[i].share, PHASE_LOADS);
        g_assert_cmpstr(agreement_names[agreement_of(count, 100, 0.15, 0.1)], ==, cases[i].want);
    }
}

static void test_parts_are_scaled_apart(void)
{
    struct trial_count sum = count_of((double[]){1, 0, 40, 0}, 1, PHASE_STORES);
    trial_count_add(&sum, count_of((double[]){0, 0, 30, 1}, 0.5, PHASE_STORES));
    g_assert_cmpfloat_with_epsilon(sum.bytes, 100, 1e-6);
    g_assert_cmpfloat_with_epsilon(sum.background_bytes, 3, 1e-6);
    g_assert_cmpfloat_with_epsilon(sum.running_share, 0.5, 1e-6);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/agreement/verdicts", test_verdicts);
    g_test_add_func("/agreement/parts", test_parts_are_scaled_apart);
    return g_test_run();
}
