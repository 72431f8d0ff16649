// The pace of polls that are offered a turn every 10 ms, and may take 2% of a core.
#include "profiler/sources/polling.h"

#define TICK_NS (10 * NS_PER_MS)
#define RUN_NS (100 * NS_PER_S)
#define FACTOR 50

struct polls {
    int64_t cpu_ns, longest_gap_ns;
};

// Each poll takes `usual_ns`, except the first after `slow_at_ns`.
static struct polls run(int64_t usual_ns, int64_t slow_at_ns, int64_t slow_ns)
{
    struct polls polls = {0};
    int64_t due_ns = 0, polled_ns = RUN_NS;
    for (int64_t now_ns = RUN_NS; now_ns < 2 * RUN_NS; now_ns += TICK_NS) {
        if (now_ns < due_ns)
            continue;
        bool is_slow = polled_ns - RUN_NS < slow_at_ns && now_ns - RUN_NS >= slow_at_ns;
        int64_t cpu_ns = is_slow ? slow_ns : usual_ns;
        due_ns = polling_due_with_reserve_ns(due_ns, now_ns, cpu_ns, FACTOR);
        polls.cpu_ns += cpu_ns;
        polls.longest_gap_ns = MAX(polls.longest_gap_ns, now_ns - polled_ns);
        polled_ns = now_ns;
    }
    return polls;
}

static void test_one_slow_poll_leaves_no_gap(void)
{
    g_assert_cmpint(run(50 * NS_PER_US, NS_PER_S, 5 * NS_PER_MS).longest_gap_ns, ==, TICK_NS);
}

static void test_costly_polls_keep_to_their_share(void)
{
    struct polls polls = run(NS_PER_MS, 0, 0);
    g_assert_cmpint(polls.cpu_ns, <=, (RUN_NS + NS_PER_S) / FACTOR + NS_PER_MS);
    g_assert_cmpint(polls.longest_gap_ns, ==, FACTOR * NS_PER_MS);
}

static void test_a_long_calm_saves_only_a_second(void)
{
    struct polls polls = run(0, RUN_NS / 2, 100 * NS_PER_MS);
    g_assert_cmpint(polls.longest_gap_ns, ==, FACTOR * 100 * NS_PER_MS - NS_PER_S);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_set_nonfatal_assertions();
    g_test_add_func("/polling/one-slow-poll", test_one_slow_poll_leaves_no_gap);
    g_test_add_func("/polling/costly-polls", test_costly_polls_keep_to_their_share);
    g_test_add_func("/polling/long-calm", test_a_long_calm_saves_only_a_second);
    return g_test_run();
}
