// What the program at a switch makes of the readings of a CPU's counters.
#include "profiler/bpf/tallies.h"

#include <glib.h>

static void test_only_the_targets_turns_count(void)
{
    enum { UNREAD = -1 };
    static const struct {
        const char *why;
        int count; // the reading; it was enabled for ten times as long, and ran for half of that
        bool to_target;
        uint64_t want;
    } steps[] = {
        {"it is opened while the target runs", UNREAD, true, 0},
        {"what came before the first reading is nobody's", 100, true, 0},
        {"the recorder asks in the middle of a turn", 130, true, 30},
        {"the target leaves", 135, false, 35},
        {"the recorder asks while another runs", 500, false, 35},
        {"the target is back", 900, true, 35},
        {"a reading fails as it leaves", UNREAD, false, 35},
        {"and as it comes back", UNREAD, true, 35},
        {"the other's turn in between is not the target's", 2000, true, 35},
        {"it leaves again", 2007, false, 42},
    };
    struct tallies cpu = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_test_message("%s", steps[i].why);
        uint64_t count = steps[i].count;
        tallies_read(&cpu, 0, &(struct tally){7, 7, 7});
        tallies_read(&cpu, TALLY_LIMIT - 1,
                     steps[i].count == UNREAD ? NULL
                                              : &(struct tally){count, 10 * count, 5 * count});
        cpu.is_on = steps[i].to_target;
        const struct tally *sum = &cpu.sum[TALLY_LIMIT - 1];
        g_assert_cmpuint(sum->count, ==, steps[i].want);
        g_assert_cmpuint(sum->enabled_ns, ==, 10 * steps[i].want);
        g_assert_cmpuint(sum->running_ns, ==, 5 * steps[i].want);
        g_assert_cmpuint(cpu.sum[0].count, ==, 0);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tallies/turns", test_only_the_targets_turns_count);
    return g_test_run();
}
