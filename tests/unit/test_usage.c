#include "profiler/sources/usage.h"

static void test_process(void)
{
    struct process_usage usage;
    g_assert_true(usage_parse_process(
        "7 (a) 1 2 (b) S 1 7 7 0 -1 4194560 100 5 3 6 250 40 9 9 20 0", &usage));
    g_assert_cmpmem(&usage, sizeof usage, &((struct process_usage){250, 40, 103, 3}), sizeof usage);
    for (const char *const *bad = (const char *[]){"", "7 (a)", "7 (a) S", "7 (a) S 1 7 7", NULL};
         *bad; bad++)
        g_assert_false(usage_parse_process(*bad, &usage));
    g_assert_false(usage_parse_process(NULL, &usage));
}

static void test_machine(void)
{
    struct machine_usage usage = usage_parse_machine(
        "cpu  1 2 4 8 16 32 64 128 1 0\ncpu0 1 2\ncpu3 1 2\nintr 5 6\nctxt 700\nprocesses 80\n");
    g_assert_cmpint(usage.cpus, ==, 2);
    g_assert_cmpint(usage.switches, ==, 700);
    g_assert_cmpint(usage.forks, ==, 80);
    g_assert_cmpint(usage.busy_ticks, ==, 1 + 2 + 4 + 32 + 64);
    g_assert_cmpint(usage.steal_ticks, ==, 128);
    g_assert_cmpint(usage_parse_machine("cpu  1 2 4 8\n16 32 64 128").steal_ticks, ==, NONE);
    g_assert_cmpint(usage_parse_faults("thp_pgfault 1\npgfault 77\npgmajfault 2\n"), ==, 77);
    g_assert_cmpint(
        usage_parse_pressure("some avg10=0.00 total=4497\nfull avg10=0.00 total=4448\n"), ==, 4497);
    g_assert_cmpint(usage_parse_pressure(NULL), ==, NONE);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/usage/process", test_process);
    g_test_add_func("/usage/machine", test_machine);
    return g_test_run();
}
