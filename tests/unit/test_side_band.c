// The set of the target's processes, as the BPF programs keep it and as the recorder follows it.
#include "profiler/events/side_band.h"

#define MS NS_PER_MS

static void test_a_fork_decides(void)
{
    g_autofree struct members *members = g_new0(struct members, 1);
    const uint32_t last = MEMBERS_PID_LIMIT - 1;
    members_set(members, 63, true);
    members_fork(members, 63, 64);
    members_fork(members, 64, last);
    g_assert_true(members_have(members, 64) && members_have(members, last));
    g_assert_false(members_have(members, 62) || members_have(members, 65));

    members_fork(members, 7, 64); // an outsider's child takes the pid
    g_assert_false(members_have(members, 64));
    g_assert_true(members_have(members, 63) && members_have(members, last));

    members_fork(members, 63, 0); // what the recorder cannot see
    members_set(members, MEMBERS_PID_LIMIT + 5, true);
    g_assert_false(members_have(members, 0) || members_have(members, 5));
}

static void test_a_launch_joins_at_its_exec(void)
{
    g_autofree struct members *members = g_new0(struct members, 1);
    members->awaited = 40;
    members_exec(members, 41);
    g_assert_false(members_have(members, 40) || members_have(members, 41));
    members_exec(members, 40);
    g_assert_true(members_have(members, 40));

    members_fork(members, 7, 40);
    members_exec(members, 40);
    g_assert_false(members_have(members, 40));
}

struct step {
    int time_ms;
    enum record_type type;
    pid_t pid, child, child_tid;
    bool is_admitted;
};

static void run(struct side_band *side_band, const struct step *steps, size_t count)
{
    for (const struct step *step = steps; step < steps + count; step++) {
        g_test_message("at %d ms", step->time_ms);
        const struct record record = {.type = step->type,
                                      .time_ns = step->time_ms * MS,
                                      .pid = step->pid,
                                      .tid = step->pid,
                                      .task = {step->child, step->child_tid}};
        g_assert_cmpint(side_band_admits(side_band, &record), ==, step->is_admitted);
    }
}
#define RUN(side_band, ...)                                                                        \
    run(side_band, (const struct step[]){__VA_ARGS__},                                             \
        G_N_ELEMENTS(((const struct step[]){__VA_ARGS__})))

static void test_records_are_judged_by_their_time(void)
{
    struct side_band *side_band = side_band_new();
    side_band_add(side_band, 10, 2 * MS);
    static const struct step steps[] = {
        {1, RECORD_MAPPING, 10, .is_admitted = false},
        {2, RECORD_MAPPING, 10, .is_admitted = true},
        {3, RECORD_FORK, 10, 11, 11, true},
        {4, RECORD_FORK, 11, 11, 12, true}, // a thread
        {5, RECORD_EXIT, 11, 11, 11, true},
        {6, RECORD_FORK, 7, 11, 11, false}, // the pid is used again
        {7, RECORD_EXEC, 11, 11, 11, false},
        {8, RECORD_FORK, 11, 13, 13, false},
        {9, RECORD_FORK, 10, 11, 11, true}, // and again
        {10, RECORD_RENAME, 11, 11, 11, true},
        {11, RECORD_MAPPING, 13, .is_admitted = false},
        {12, RECORD_MAPPING, 0, .is_admitted = false}, // outside our namespace
        {13, RECORD_EXIT, -1, .is_admitted = false},
        {22, RECORD_MAPPING, 11, .is_admitted = true},
    };
    run(side_band, steps, G_N_ELEMENTS(steps));
    side_band_free(side_band);
}

static void test_after_a_loss_the_kernel_is_believed(void)
{
    struct side_band *side_band = side_band_new();
    side_band_add(side_band, 10, 0);
    RUN(side_band, {1, RECORD_FORK, 10, 11, 11, true});
    g_autofree struct members *members = g_new0(struct members, 1);
    members_set(members, 12, true);
    members->awaited = 13;
    side_band_resume(side_band, members);
    RUN(side_band, {2, RECORD_MAPPING, 11, .is_admitted = false},
        {3, RECORD_MAPPING, 12, .is_admitted = true}, {4, RECORD_EXEC, 13, 13, 13, true});
    side_band_free(side_band);
}

static void test_an_exit_inside_an_exec(void)
{
    struct side_band *side_band = side_band_new();
    struct record late;
    for (pid_t pid = 10; pid <= 12; pid++)
        side_band_add(side_band, pid, 0);
    static const struct step steps[] = {
        {1, RECORD_EXEC, 10, 10, 10, true}, // a setuid program
        {2, RECORD_EXIT, 10, 10, 10, false},
        {3, RECORD_MAPPING, 10, .is_admitted = true},
        {4, RECORD_EXIT, 10, 10, 10, true},
        {5, RECORD_EXEC, 11, 11, 11, true}, // one that is killed before it has run
        {6, RECORD_EXIT, 11, 11, 11, false},
        {7, RECORD_EXEC, 12, 12, 12, true}, // both
        {8, RECORD_EXIT, 12, 12, 12, false},
        {9, RECORD_EXIT, 12, 12, 12, true},
    };
    run(side_band, steps, G_N_ELEMENTS(steps));
    g_assert_false(side_band_overdue(side_band, 10 * MS, &late));
    g_assert_true(side_band_overdue(side_band, 1000 * MS, &late));
    g_assert_true(late.type == RECORD_EXIT && late.pid == 11 && late.time_ns == 6 * MS);
    g_assert_false(side_band_overdue(side_band, 1000 * MS, &late));
    side_band_free(side_band);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/members/a-fork-decides", test_a_fork_decides);
    g_test_add_func("/members/a-launch-joins-at-its-exec", test_a_launch_joins_at_its_exec);
    g_test_add_func("/side-band/judged-by-their-time", test_records_are_judged_by_their_time);
    g_test_add_func("/side-band/after-a-loss", test_after_a_loss_the_kernel_is_believed);
    g_test_add_func("/side-band/an-exit-inside-an-exec", test_an_exit_inside_an_exec);
    return g_test_run();
}
