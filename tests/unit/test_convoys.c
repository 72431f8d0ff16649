#include "analyzers/convoys/convoys.h"
#include "analyzers/decision.h"
#include "tests/unit/scene.h"
#include "tools/condition.h"

#define LOCKS "INSERT INTO coverage (source, evidence, start_ns) VALUES ('locks', 'sampled', 0);"
#define MARK(letter, wait, address)                                                                \
    "UPDATE sample SET wait = " #wait ", address = " #address                                      \
    " WHERE stack_id = " SCENE_STACK(letter) ";"
// Threads spin in x, sleep in W, and hold the lock in w. v is other work.
#define SPIN_LOCK LOCKS MARK("x", 1, 4096) MARK("w", 0, 4096)
#define MUTEX LOCKS MARK("W", 3, 4096) MARK("w", 0, 4096)
// x yields instead, and the scheduler says that each thread ran all the time.
#define YIELDING_LOCK                                                                              \
    LOCKS MARK("x", 2, 4096) MARK(                                                                 \
        "w", 0, 4096) "INSERT INTO thread_time SELECT id, 0, end_ns, end_ns, 0, NULL FROM thread;"
#define NAMED(role, symbol) "INSERT INTO frame_rule VALUES ('rt', '" role "', '" symbol "', NULL);"

static json_t *report_of(const char *const threads[3], const char *pauses, const char *sql)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    struct scene scene = {.sql = sql};
    for (size_t i = 0; i < 3 && threads[i]; i++)
        g_ptr_array_add(lines, (void *)(scene.threads[i] = scene_expand(threads[i])));
    if (pauses)
        g_ptr_array_add(lines, (void *)(scene.pauses = scene_expand(pauses)));
    return scene_json(&scene, NULL);
}

static void test_what_is_a_convoy(void)
{
    static const struct {
        const char *why, *threads[3], *pauses, *sql, *kind;
        int64_t wasted_ms, idle_ms;
    } cases[] = {
        {"two take turns", {"20(5w5x)", "20(5x5w)"}, NULL, SPIN_LOCK, "spin", 200},
        {"they yield", {"20(5w5x)", "20(5x5w)"}, NULL, YIELDING_LOCK, "yield", 200},
        {"and samples miss a part of each yield",
         {"5v20(5w5x)", "5v20(5x5w)"},
         NULL,
         YIELDING_LOCK "DELETE FROM sample WHERE wait = 2 AND time_ns / 1000000 % 5 = 2;",
         "yield",
         200},
        {"too short", {"8(5w5x)200v", "8(5x5w)200v"}, NULL, SPIN_LOCK},
        {"two brief bursts, with calm between",
         {"2(5w5x)100.2(5w5x)", "2(5x5w)100.2(5x5w)"},
         NULL,
         SPIN_LOCK},
        {"bursts that keep coming",
         {"3(5w5x5w5x100.)", "3(5x5w5x5w100.)"},
         NULL,
         SPIN_LOCK,
         "spin",
         60},
        {"too small a share", {"10(26v2w2x)", "10(26v2x2w)"}, NULL, SPIN_LOCK},
        {"only one waits", {"20(5w5x)", "20(5v5w)"}, NULL, SPIN_LOCK},
        {"a lock each",
         {"20(5w5x)", "20(5x5w)"},
         NULL,
         SPIN_LOCK "UPDATE sample SET address = 4100 WHERE thread_id = 2 AND address"},
        {"it never changes hands", {"200x", "200x"}, NULL, SPIN_LOCK, NULL, 0, 400},
        {"polling for work",
         {"20(5w5x)", "20(5x5w)"},
         NULL,
         LOCKS MARK("x", 5, 4096),
         NULL,
         0,
         200},
        {"under an idle frame",
         {"20(5w5x)", "20(5x5w)"},
         NULL,
         SPIN_LOCK NAMED("idle", "rt.spin"),
         NULL,
         0,
         200},
        {"inside a pause", {"1v20(5w5x)1v", "1v20(5x5w)1v"}, "1 200p", SPIN_LOCK},
        {"sleepers", {"20(5w5W)", "20(5W5w)"}, NULL, MUTEX, "futex", 200},
        {"sleepers on a condition", {"20(5w5W)", "20(5W5w)"}, NULL, LOCKS MARK("W", 4, 4096)},
        {"stages of a sort", {"10(14w6W)", "10(6W14w)"}, NULL, MUTEX},
        {"the same share, handed over often",
         {"120(2w1W)", "120(1W2w)"},
         NULL,
         MUTEX,
         "futex",
         240},
        {"but not if they idle between short waits",
         {"120(1w1W1w1.1w1.)", "120(1w1.1w1.1w1W)"},
         NULL,
         MUTEX},
        {"unless the waits are longer",
         {"120(1w3W1w2.)", "120(1w2.1w3W)"},
         NULL,
         MUTEX,
         "futex",
         720},
        {"by name alone", {"20(5w5x)", "20(5x5w)"}, NULL, NAMED("lock", "rt.spin"), "spin", 200},
        {"a name is not enough where the code says otherwise",
         {"20(5w5x)", "20(5x5w)"},
         NULL,
         LOCKS NAMED("lock", "rt.spin")},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autoptr(json_t) report = report_of(cases[i].threads, cases[i].pauses, cases[i].sql);
        g_assert_cmpstr(scene_text(report, "convoys/0/kind"), ==, cases[i].kind);
        g_assert_cmpint(scene_ms(report, "convoys/0/wasted_ns"), ==, cases[i].wasted_ms);
        g_assert_cmpint(scene_ms(report, "stalls/idle/total_ns"), ==, cases[i].idle_ms);
        g_assert_cmpint(scene_at(report, "findings/kind=convoy") != NULL, ==,
                        cases[i].kind != NULL);
    }
}

static void test_kept_lock(void)
{
    static const struct {
        const char *why, *threads[3];
        bool is_told;
    } cases[] = {
        {"two are kept out", {"200w", "20(1x9W)", "20(1x9W)"}, true},
        {"one is", {"200w", "20(1x9W)"}},
        {"briefly", {"200w", "5(1x9W)150v", "5(1x9W)"}},
        {"they get their turns", {"20(5w1x4W)", "20(1x4W5w)"}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autoptr(json_t) report =
            report_of(cases[i].threads, NULL, LOCKS MARK("x", 2, 4096) MARK("W", 2, 4096));
        g_assert_cmpint(scene_at(report, "recording/unexamined/code=locks.kept") != NULL, ==,
                        cases[i].is_told);
    }
}

static void test_lock_and_holder(void)
{
    const char *const threads[3] = {"300v20(2w3-5x)100v", "300v20(5x5w)100v", "600m"};
    g_autoptr(json_t) report =
        report_of(threads, NULL, SPIN_LOCK "INSERT INTO lock_name VALUES (1, 4096, 'table')");
    g_assert_cmpstr(scene_text(report, "convoys/0/address"), ==, "0x1000");
    g_assert_cmpstr(scene_text(report, "convoys/0/symbol"), ==, "table");
    g_assert_cmpint(scene_ms(report, "convoys/0/episodes/0/start_ns"), ==, 300);
    g_assert_cmpint(scene_ms(report, "convoys/0/episodes/0/end_ns"), ==, 500);
    g_assert_cmpstr(scene_text(report, "convoys/0/holder_evidence"), ==, "breakpoint");
    g_assert_cmpstr(scene_text(report, "convoys/0/holders/0/stack/0"), ==, "work");
    g_assert_cmpint(scene_ms(report, "convoys/0/holders/0/ns"), ==, 200);
    g_assert_cmpint(scene_ms(report, "convoys/0/held_ns/runnable"), ==, 60);
    g_assert_null(scene_at(report, "convoys/0/holders/1"));

    g_autoptr(json_t) named = report_of(threads, NULL, NAMED("lock", "rt.spin"));
    g_assert_cmpstr(scene_text(named, "convoys/0/found_by"), ==, "name");
    g_assert_cmpstr(scene_text(named, "convoys/0/holder_evidence"), ==, "likely");
    g_assert_cmpstr(scene_text(named, "convoys/0/holders/0/stack/0"), ==, "work");
    g_assert_true(json_is_null(scene_at(named, "convoys/0/address")));
}

// Every sleep is ended by the thread that `by` gives.
#define WAKERS(by) "UPDATE long_wait SET ended_by = 'task', by_thread_id = " by ";"
#define THREAD_BEFORE "(thread_id + 1) % 3 + 1"
#define SEMAPHORE "UPDATE long_wait SET syscall = 'semop';"
#define RESOURCE(kind, name)                                                                       \
    "INSERT INTO resource (id, kind, name) VALUES (1, '" kind "', '" name "');"
#define FILE_LOCK RESOURCE("file-lock", "/app/ledger") "UPDATE long_wait SET resource_id = 1;"
#define KERNEL_LOCK                                                                                \
    RESOURCE("kernel-lock", "mmap_lock")                                                           \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('kernel-locks', 'exact', 0);"       \
    "INSERT INTO lock_wait SELECT 'kernel-locks', 1, thread_id, start_ns, end_ns,"                 \
    "  end_ns - start_ns, NULL, 1, stack_id, by_thread_id, NULL, 'waker' FROM long_wait;"          \
    "INSERT INTO module (id, kind, path) VALUES (1, 'kernel', '[kernel]');"                        \
    "UPDATE symbol SET name = '__x64_sys_mlock' WHERE name = 'mark';"                              \
    "UPDATE frame SET module_id = 1 WHERE id = " SCENE_STACK("m") ";"
#define THREE_PROCESSES                                                                            \
    "INSERT INTO process (id, pid, name, runtime, start_ns) VALUES (2, 101, 'demo', 'rt', 0),"     \
    "  (3, 102, 'demo', 'rt', 0); UPDATE thread SET process_id = id;"

static void test_holders_by_wakers(void)
{
    // Each holds the lock in w or m, and goes on in v.
    static const char *const queued[] = {"20(4w1v7W)", "4W20(4w1v7W)", "8W20(4w1v7W)"};
    static const char *const in_kernel[] = {"20(3w1m1v7W)", "4W20(3w1m1v7W)", "8W20(3w1m1v7W)"};
    static const char *const together[] = {"20(8w2w8W2w)", "20(1w7W2w8w2w)", "20(1w7W2w1w7W2w)"};
    static const char *const hung[] = {"5(2W2w)300T", "5(2w2W)1w299W", "20v300W"};
    static const struct {
        const char *why, *const *threads, *sql;
        const char *want; // the lock, the evidence, the holder and how many processes waited
    } cases[] = {
        {"a mutex that no breakpoint watched", queued,
         LOCKS MARK("W", 3, 4096) WAKERS(THREAD_BEFORE), "- waker work 1"},
        {"a semaphore", queued, SEMAPHORE WAKERS(THREAD_BEFORE), "- waker work 1"},
        {"of several processes", queued, SEMAPHORE WAKERS(THREAD_BEFORE) THREE_PROCESSES,
         "- waker work 3"},
        {"whose waiters reuse each other's words", queued,
         SEMAPHORE WAKERS(
             THREAD_BEFORE) "UPDATE long_wait SET address = 8 + end_ns / 4000000 % 4 * 8;",
         "- waker work 1"},
        {"beside a thread that rests on another", queued,
         SEMAPHORE WAKERS(THREAD_BEFORE) "INSERT INTO process (id, pid, name, runtime, start_ns) "
                                         "VALUES (2, 101, 'demo', 'rt', 0);"
                                         "INSERT INTO thread (id, process_id, tid, start_ns) "
                                         "VALUES (4, 2, 103, 0);"
                                         "INSERT INTO long_wait (thread_id, start_ns, end_ns, "
                                         "state, syscall, ended_by)"
                                         " VALUES (4, 0, 240000000, 'asleep', 'semop', 'nothing');",
         "- waker work 1"},
        {"whose wakers are unknown", queued, SEMAPHORE},
        {"a barrier", together, SEMAPHORE WAKERS("iif(end_ns / 1000000 % 20 = 8, 1, 2)")},
        {"a queue of jobs that one thread fills", queued,
         SEMAPHORE WAKERS("1") "DELETE FROM long_wait WHERE thread_id = 1;"},
        {"a file", queued, FILE_LOCK WAKERS(THREAD_BEFORE) THREE_PROCESSES,
         "/app/ledger waker work 3"},
        {"the kernel's, which nobody holds in user mode", in_kernel,
         WAKERS(THREAD_BEFORE) KERNEL_LOCK, "mmap_lock waker mlock 1"},
        {"a mutex that is never given up again", hung,
         LOCKS MARK("W", 3, 4096) "UPDATE long_wait SET ended_by = 'nothing', by_thread_id = 1 "
                                  "WHERE end_ns = 320e6 AND thread_id > 1;",
         "- owner rt.sleep 1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autofree char *first = scene_expand(cases[i].threads[0]),
                        *second = scene_expand(cases[i].threads[1]),
                        *third = scene_expand(cases[i].threads[2]);
        g_autoptr(json_t) report =
            scene_json(&(struct scene){NULL, {first, second, third}, cases[i].sql, true}, NULL);
        const json_t *convoy = scene_at(report, "convoys/0");
        const char *lock = scene_text(convoy, "symbol");
        const char *syscall = scene_text(report, "findings/kind=convoy/figures/holder_syscall");
        g_autofree char *got =
            convoy ? g_strdup_printf("%s %s %s %zu", lock ? lock : "-",
                                     scene_text(convoy, "holder_evidence"),
                                     syscall ? syscall : scene_text(convoy, "holders/0/stack/0"),
                                     json_array_size(scene_at(convoy, "pids")))
                   : NULL;
        g_assert_cmpstr(got, ==, cases[i].want);
    }
}

// The first thread sleeps with the lock, and the last goes on a little before it needs it too.
static void test_no_guess_at_a_holder_that_slept(void)
{
    const char *const threads[3] = {"5(1W1v)310T9v", "5(1v1W)1v309W9v", "20v300W9v"};
    g_autoptr(json_t) report = report_of(threads, NULL, LOCKS MARK("W", 3, 4096));
    g_assert_cmpstr(scene_text(report, "convoys/0/holder_evidence"), ==, "likely");
    g_assert_null(scene_at(report, "convoys/0/holders/0"));
}

static void test_one_stack_holds_two_locks(void)
{
    const char *const threads[3] = {"20(5w5x)", "20(5x5w)", "20(5w5x)"};
    g_autoptr(json_t) report = report_of(
        threads, NULL,
        SPIN_LOCK
        "UPDATE sample SET address = 8192 WHERE thread_id = 3 OR (wait = 0 AND time_ns < 50e6)");
    g_assert_cmpstr(scene_text(report, "convoys/0/holders/0/stack/0"), ==, "work");
    g_assert_cmpstr(scene_text(report, "convoys/0/holder_evidence"), ==, "likely");

    g_autoptr(json_t) apart =
        report_of(threads, NULL, SPIN_LOCK "UPDATE sample SET address = 8192 WHERE thread_id = 3");
    g_assert_cmpstr(scene_text(apart, "convoys/0/holder_evidence"), ==, "breakpoint");

    const char *const in_turn[3] = {"50w20(5w5x)", "50w20(5x5w)"};
    g_autoptr(json_t) earlier =
        report_of(in_turn, NULL, SPIN_LOCK "UPDATE sample SET address = 8192 WHERE time_ns < 50e6");
    g_assert_cmpstr(scene_text(earlier, "convoys/0/holder_evidence"), ==, "breakpoint");
}

// A tenth of the time is seen in yields. Four tenths are in the kernel, for them or for other
// calls.
static void test_time_in_the_kernel_may_not_be_yields(void)
{
    g_autofree char *first = scene_expand("5v20(5w1x4v)"), *second = scene_expand("5v20(1x4v5w)");
    g_autoptr(Recording) recording = scene_load(&(struct scene){
        NULL,
        {first, second},
        YIELDING_LOCK
        "DELETE FROM coverage WHERE source = 'kernel-samples';"
        "INSERT INTO coverage (source, evidence, start_ns) VALUES ('switch-stacks', 'sampled', 0);"
        "DELETE FROM sample WHERE time_ns > 5e6 AND stack_id = " SCENE_STACK("v")});
    g_autoptr(json_t) report = sections_json(recording, &ANALYSIS_DEFAULTS, NULL);
    int64_t wasted_ms = scene_ms(report, "convoys/0/wasted_ns");
    g_assert_cmpint(wasted_ms, >, 190);
    g_assert_cmpint(scene_ms(report, "convoys/0/least_wasted_ns"), ==, (wasted_ms + 2) / 5);
    g_assert_true(json_is_true(scene_at(report, "findings/kind=convoy/figures/is_doubtful")));

    static const struct {
        const char *text;
        enum outcome want;
    } cases[] = {{"convoy>5%", OUTCOME_HOLDS},
                 {"convoy>30%", OUTCOME_UNDECIDED},
                 {"convoy>99%", OUTCOME_CLEAR}};
    g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Condition) condition = condition_parse("--fail-if", cases[i].text, NULL);
        g_auto(Decision) decision = decision_for(service, condition);
        g_assert_cmpint(decision.outcome, ==, cases[i].want);
    }
}

// A runtime's lock, known by name, may be left asleep with some inner lock held.
static void test_held_lock_is_not_the_awaited_one(void)
{
    const char *const threads[3] = {"20(4w1x5W)", "20(5W1x4w)"};
    g_autoptr(json_t) report =
        report_of(threads, NULL, LOCKS MARK("W", 0, 4096) NAMED("lock", "rt.wait"));
    g_assert_cmpint(scene_ms(report, "convoys/0/wasted_ns"), ==, 200);
    g_assert_true(json_is_null(scene_at(report, "convoys/0/address")));
}

static void test_sleeps_are_counted(void)
{
    const char *const threads[3] = {"50(2w2W)10w", "50(2W2w)9W1w"};
    g_autoptr(json_t) report = report_of(threads, NULL, MUTEX);
    g_assert_cmpint(json_integer_value(scene_at(report, "convoys/0/waits/count")), ==, 101);
    g_assert_cmpint(scene_ms(report, "convoys/0/waits/p50_ns"), ==, 2);
    g_assert_cmpint(scene_ms(report, "convoys/0/waits/p99_ns"), ==, 2);
    g_assert_cmpint(scene_ms(report, "convoys/0/waits/max_ns"), ==, 9);
}

static void test_rise(void)
{
    static const struct {
        const char *why;
        double slices[GROWTH_SLICES];
        bool want;
    } cases[] = {
        {"steady", {1, 2, 3, 4, 5, 6, 7, 8}, true},
        {"with noise", {1, 2.5, 2, 4, 5.5, 5, 7, 8}, true},
        {"flat", {4, 4, 4, 4, 4, 4, 4, 4}},
        {"slight", {10, 11, 12, 13, 14, 15, 16, 17}},
        {"a step", {1, 1.1, 1.2, 5, 8, 8.1, 8.2, 8.3}},
        {"erratic", {1, 2, 6, 3, 7, 2, 5, 8}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct rise rise;
        g_assert_cmpint(rise_test(cases[i].slices, (struct span){0, NS_PER_S}, &rise), ==,
                        cases[i].want);
    }
}

static void test_growth_of_holds(void)
{
    const char *const waiter = "5(4x16v)5(6x14v)5(8x12v)5(10x10v)5(12x8v)5(14x6v)5(16x4v)5(17x3v)";
    const char *const threads[3] = {
        "5(4w16v)5(6w14v)5(8w12v)5(10w10v)5(12w8v)5(14w6v)5(16w4v)5(17w3v)", waiter, waiter};
    g_autoptr(json_t) report = report_of(threads, NULL, SPIN_LOCK);
    g_assert_cmpstr(scene_text(report, "convoys/0/growth/of"), ==, "hold_ns");
    g_assert_cmpint(scene_ms(report, "convoys/0/growth/first"), ==, 5);
    g_assert_nonnull(scene_at(report, "findings/kind=growth"));
}

// The lock is held for half of the time throughout, so only the length of holds shows the growth.
static void test_one_long_hold_does_not_hide_growth(void)
{
    const char *const waiter =
        "25(4x4v)20(5x5v)6(6x6v)64x64v14(7x7v)12(8x8v)10(10x10v)8(12x12v)8(14x14v)";
    const char *const threads[3] = {
        "25(4w4v)20(5w5v)6(6w6v)64w64v14(7w7v)12(8w8v)10(10w10v)8(12w12v)8(14w14v)", waiter,
        waiter};
    g_autoptr(json_t) report = report_of(threads, NULL, SPIN_LOCK);
    g_assert_cmpstr(scene_text(report, "convoys/0/growth/of"), ==, "hold_ns");
}

static void test_a_host_that_calms_down_is_no_growth(void)
{
    // The lock is always held, and each hold does the same work, but is preempted less and less.
    const char *const threads[3] = {
        "6(2w8-10x)8(2w6-8x)9(2w5-7x)10(2w4-6x)12(2w3-5x)15(2w2-4x)20(2w1-3x)30(2w2x)",
        "6(10x2w8-)8(8x2w6-)9(7x2w5-)10(6x2w4-)12(5x2w3-)15(4x2w2-)20(3x2w1-)30(2x2w)"};
    g_autoptr(json_t) report = report_of(threads, NULL, SPIN_LOCK);
    g_assert_nonnull(scene_at(report, "findings/kind=convoy"));
    g_assert_null(scene_at(report, "findings/kind=growth"));
}

// A day of summaries, a minute apart, of which only the end has detail.
static void test_growth_over_a_day(void)
{
    static const struct {
        const char *why, *spinners, *sleepers; // in minute n; NULL for no reading
        bool want;
    } cases[] = {
        {"spinning grows", "n / 1440.0", "NULL", true},
        {"sleeping grows", "0", "n / 1440.0", true},
        {"sleeps are no longer seen", "n / 1440.0", "iif(n < 900, 0, NULL)", true},
        {"flat", "0.5", "NULL"},
        {"too few to matter", "n / 144000.0", "NULL"},
        {"a step", "n > 700", "NULL"},
        {"nothing is known of the first hours", "iif(n > 400, n / 1440.0 - 0.25, NULL)", "NULL"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autofree char *sql = g_strdup_printf(
            LOCKS
            "INSERT INTO recording (id, version, origin, start_ns, end_ns, complete)"
            "  VALUES (1, '', 'record', -86400000000000, 100000000, 1);"
            "INSERT INTO expiry VALUES (1, -86400000000000, 0);"
            "INSERT INTO series VALUES (1, NULL, 'summary.spin', NULL, 'gauge', 'threads', 1),"
            "  (2, NULL, 'summary.lock', NULL, 'gauge', 'threads', 1);"
            "WITH RECURSIVE m (n) AS (SELECT 1 UNION SELECT n + 1 FROM m WHERE n < 1440),"
            "  r (id, n, value) AS (SELECT 1, n, %s FROM m UNION ALL SELECT 2, n, %s FROM m)"
            "INSERT INTO reading SELECT id, (n - 1440) * 60000000000, value, NULL, NULL FROM r"
            "  WHERE value NOT NULL ORDER BY n",
            cases[i].spinners, cases[i].sleepers);
        g_autoptr(json_t) report = report_of((const char *[3]){"100w"}, NULL, sql);
        g_assert_cmpint(scene_at(report, "findings/kind=growth") != NULL, ==, cases[i].want);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/convoys/what-is-one", test_what_is_a_convoy);
    g_test_add_func("/convoys/kept-lock", test_kept_lock);
    g_test_add_func("/convoys/lock-and-holder", test_lock_and_holder);
    g_test_add_func("/convoys/held-is-not-awaited", test_held_lock_is_not_the_awaited_one);
    g_test_add_func("/convoys/two-locks", test_one_stack_holds_two_locks);
    g_test_add_func("/convoys/unsampled-yields", test_time_in_the_kernel_may_not_be_yields);
    g_test_add_func("/convoys/sleeps", test_sleeps_are_counted);
    g_test_add_func("/convoys/rise", test_rise);
    g_test_add_func("/convoys/growth-of-holds", test_growth_of_holds);
    g_test_add_func("/convoys/one-long-hold", test_one_long_hold_does_not_hide_growth);
    g_test_add_func("/convoys/calming-host", test_a_host_that_calms_down_is_no_growth);
    g_test_add_func("/convoys/growth-over-a-day", test_growth_over_a_day);
    g_test_add_func("/convoys/holders-by-wakers", test_holders_by_wakers);
    g_test_add_func("/convoys/no-guess-at-a-holder-that-slept",
                    test_no_guess_at_a_holder_that_slept);
    return g_test_run();
}
