// One verdict for several processes.
#include "analyzers/decision.h"
#include "tests/unit/scene.h"
#include "tools/condition.h"

// Thread `n` gets a process of its own, whose id is `n` and whose pid is its tid.
#define APART(n, name)                                                                             \
    "INSERT INTO process (id, pid, parent_id, name, runtime, start_ns, end_ns) "                   \
    "SELECT id, tid, 1, '" name "', 'rt', start_ns, end_ns FROM thread WHERE id = " #n ";"         \
    "INSERT INTO processors SELECT " #n ", time_ns, count, source FROM processors "                \
    "WHERE process_id = 1; UPDATE thread SET process_id = id WHERE id = " #n ";"
#define POOL APART(2, "demo") APART(3, "demo") APART(4, "demo")
#define STRANGERS APART(2, "cc") APART(3, "as") APART(4, "ld")
#define NATIVE(n) "UPDATE process SET runtime = NULL WHERE id = " #n ";"
#define ONE_CPU "UPDATE processors SET count = 1;"
#define COVER(source)                                                                              \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('" source "', 'sampled', 0);"
#define MARK(letter, wait, address)                                                                \
    "UPDATE sample SET wait = " #wait ", address = " #address                                      \
    " WHERE stack_id = " SCENE_STACK(letter) ";"
// Threads spin in x, sleep in W, and hold the lock in w.
#define SPIN_LOCK COVER("locks") COVER("switch-stacks") MARK("x", 1, 4096) MARK("w", 0, 4096)
#define MUTEX COVER("locks") COVER("switch-stacks") MARK("W", 3, 4096) MARK("w", 0, 4096)
// Each process has the lock at an address of its own, in an object that the SQL gives.
#define MAPPED(inode, offset)                                                                      \
    "UPDATE sample SET address = address * (SELECT process_id FROM thread WHERE id = thread_id);"  \
    "INSERT INTO shared_lock (process_id, address, device, inode, offset, time_ns) "               \
    "SELECT id, 4096 * id, 1, " inode ", " offset ", 50000000 FROM process;"
#define SHARED MAPPED("7", "64")
#define PAUSES_OF(n)                                                                               \
    "UPDATE pause SET process_id = " #n ", thread_id = " #n ";"                                    \
    "UPDATE coverage SET process_id = " #n " WHERE source = 'pauses';"

static struct recording *load(const char *const threads[4], const char *pauses, const char *sql,
                              struct span range)
{
    const struct scene scene = {pauses, {threads[0], threads[1], threads[2], threads[3]}, sql};
    return scene_load_range(&scene, range);
}

static json_t *report(const struct recording *recording, int64_t pid)
{
    return sections_json(recording, &(struct analysis_options){.pid = pid}, NULL);
}

// "convoy 100*4 400, fault 101 60": each finding's kind, pid, number of processes and cost in ms.
static char *verdict(const struct recording *recording, int64_t pid, bool with_processes)
{
    g_autoptr(Service) service = service_new(recording, &(struct analysis_options){.pid = pid});
    const GArray *list = verdict_of(service)->list;
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < list->len; i++) {
        const struct finding *finding = &g_array_index(list, struct finding, i);
        g_autofree char *kind = finding_kind(finding);
        g_string_append_printf(text, "%s%s", i ? ", " : "", kind);
        if (with_processes)
            g_string_append_printf(text, " %d", (int)recording->processes[finding->process_id].pid);
        if (with_processes && finding->process_ids->len > 1)
            g_string_append_printf(text, "*%u", finding->process_ids->len);
        g_string_append_printf(text, " %d", (int)((finding->cost_ns + NS_PER_MS / 2) / NS_PER_MS));
    }
    return g_string_free(text, false);
}

static enum outcome outcome(const struct recording *recording, const char *text)
{
    g_autoptr(Condition) condition = condition_parse("--fail-if", text, NULL);
    g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
    g_auto(Decision) decision = decision_for(service, condition);
    g_autofree char *reason = condition_reason(recording, &decision);
    g_test_message("%s: %s", text, reason);
    return decision.outcome;
}

#define TAKING_TURNS                                                                               \
    {                                                                                              \
        "10(10w10-)", "10(10-10w)", "10(10w10-)", "10(10-10w)"                                     \
    }
#define HALF_STARVED                                                                               \
    {                                                                                              \
        "5(10w30-)", "5(10-10w20-)", "5(20-10w10-)", "5(30-10w)"                                   \
    }
#define FOUR_CPUS "UPDATE processors SET count = 4;"
#define QUEUE(w)                                                                                   \
    {                                                                                              \
        "10(5w15" w ")", "10(5" w "5w10" w ")", "10(10" w "5w5" w ")", "10(15" w "5w)"             \
    }

static void test_a_pool_is_judged_as_threads_are(void)
{
    static const struct {
        const char *why, *threads[4], *sql, *after, *want;
    } cases[] = {
        {"they only crowd each other", TAKING_TURNS, "", "", ""},
        {"a stranger has one of their CPUs", HALF_STARVED, "", "", "runqueue 100"},
        {"a spin lock", QUEUE("x"), FOUR_CPUS SPIN_LOCK, SHARED, "convoy 150"},
        {"a mutex", QUEUE("W"), FOUR_CPUS MUTEX, SHARED, "convoy 150"},
        {"a lock that yields, and shows no word", QUEUE("x"),
         FOUR_CPUS COVER("locks") COVER("switch-stacks") MARK("x", 2, NULL), "", "convoy 150"},
        {"faults that are too few in each",
         {"20f80w", "20f80w", "20f80w", "20f80w"},
         FOUR_CPUS,
         "",
         "fault 20"},
        {"faults in only one", {"60f140w", "200w", "200w", "200w"}, FOUR_CPUS, "", ""},
    };
    static const char *const conditions[] = {"convoy>70%", "convoy>80%", "mmu(100ms,effective)<0.2",
                                             "mmu(100ms,effective)<0.6",
                                             "mmu(100ms,effective)<0.9"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autofree char *sql = g_strconcat(cases[i].sql, POOL, cases[i].after, NULL);
        g_autoptr(Recording) threads = load(cases[i].threads, NULL, cases[i].sql, SPAN_ALL);
        g_autoptr(Recording) processes = load(cases[i].threads, NULL, sql, SPAN_ALL);
        g_autofree char *of_threads = verdict(threads, NONE, false);
        g_autofree char *of_processes = verdict(processes, NONE, false);
        g_assert_cmpstr(of_threads, ==, cases[i].want);
        g_assert_cmpstr(of_processes, ==, cases[i].want);
        for (size_t c = 0; c < G_N_ELEMENTS(conditions); c++)
            g_assert_cmpint(outcome(processes, conditions[c]), ==, outcome(threads, conditions[c]));
        g_autoptr(json_t) a = report(threads, NONE), b = report(processes, NONE);
        const char *path = "mmu/curves/name=effective/points/0/mmu";
        g_assert_nonnull(scene_at(a, path));
        g_assert_true(json_equal(scene_at(a, path), scene_at(b, path)));
    }
}

static const struct {
    const char *why, *threads[4], *pauses, *sql;
    int64_t pid;
    const char *want;
} finding_cases[] = {
    {"a lock is one wherever it is mapped", QUEUE("x"), NULL, FOUR_CPUS SPIN_LOCK POOL SHARED, NONE,
     "convoy 100*4 150"},
    {"and whatever programs share it", QUEUE("x"), NULL, FOUR_CPUS SPIN_LOCK STRANGERS SHARED, NONE,
     "convoy 100*4 150"},
    {"each of them is told of it", QUEUE("x"), NULL, FOUR_CPUS SPIN_LOCK POOL SHARED, 102,
     "convoy 102*4 150"},
    {"equal private addresses are other locks", QUEUE("x"), NULL, FOUR_CPUS SPIN_LOCK POOL, NONE,
     ""},
    {"so are other objects", QUEUE("x"), NULL, FOUR_CPUS SPIN_LOCK POOL MAPPED("id", "64"), NONE,
     ""},
    {"and other words of one", QUEUE("x"), NULL, FOUR_CPUS SPIN_LOCK POOL MAPPED("7", "id"), NONE,
     ""},
    {"a lock is no longer shared once it is unmapped", QUEUE("x"), NULL,
     FOUR_CPUS SPIN_LOCK POOL SHARED "INSERT INTO shared_lock (process_id, address, time_ns) "
                                     "SELECT id, 4096 * id, 120000000 FROM process;",
     NONE, "convoy 100*4 90"},
    {"each worker's own convoy is one finding",
     {"20(5w5x)", "20(5x5w)", "20(5w5x)", "20(5x5w)"},
     NULL,
     FOUR_CPUS SPIN_LOCK APART(3, "demo") "UPDATE thread SET process_id = 3 WHERE id = 4;",
     NONE,
     "convoy 100*2 100"},
    {"two locks of one process are two",
     {"20(5w5x)", "20(5x5w)", "20(5w5x)", "20(5x5w)"},
     NULL,
     FOUR_CPUS SPIN_LOCK "UPDATE sample SET address = 2 * address WHERE thread_id > 2;",
     NONE,
     "convoy 100 100, convoy 100 100"},

    {"a service's programs are no strangers to each other", TAKING_TURNS, NULL, STRANGERS, NONE,
     ""},
    {"unless the user picks one", TAKING_TURNS, NULL, STRANGERS, 101, "runqueue 101 100"},
    {"but a worker's siblings never are", TAKING_TURNS, NULL, POOL, 101, ""},
    {"workers may be numbered", TAKING_TURNS, NULL,
     APART(2, "demo2") APART(3, "demo3") APART(4, "demo10"), 101, ""},
    {"a stranger on the CPU of one pinned worker",
     {"200w", "10(4w16-)"},
     NULL,
     ONE_CPU APART(2, "demo"),
     NONE,
     "runqueue 101 80"},

    {"a brief helper's wait is no finding",
     {"400w", "100 2w100-2w"},
     NULL,
     APART(2, "helper"),
     NONE,
     ""},
    {"that of a quiet server is",
     {"400w", "100.2w100-2w196."},
     NULL,
     APART(2, "server"),
     NONE,
     "runqueue 101 100"},

    {"findings of other programs are ranked together",
     {"60f140w", "20w90m90w"},
     "20 90p",
     APART(2, "jvm") PAUSES_OF(2),
     NONE,
     "pause 101 90, fault 100 60"},
    {"pauses side by side are one finding, and cost no more",
     {"20w30m50w", "60w20m20w"},
     "20 30p",
     APART(2, "demo") "INSERT INTO pause (process_id, scope, start_ns, end_ns) "
                      "VALUES (2, 'process', 60000000, 80000000);",
     NONE,
     "pause 100*2 30"},
    {"those of workers in turn add up",
     {"20w30m50w", "100 60w20m20w"},
     "20 30p",
     APART(2, "demo") "UPDATE process SET end_ns = 100000000 WHERE id = 1;"
                      "INSERT INTO pause (process_id, scope, start_ns, end_ns) "
                      "VALUES (2, 'process', 160000000, 180000000);",
     NONE,
     "pause 100*2 50"},
    {"those of other programs stay apart",
     {"20w30m50w", "60w20m20w"},
     "20 30p",
     APART(2, "other") "INSERT INTO pause (process_id, scope, start_ns, end_ns) "
                       "VALUES (2, 'process', 60000000, 80000000);",
     NONE,
     "pause 100 30, pause 101 20"},
};

static void test_findings(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(finding_cases); i++) {
        g_test_message("%s", finding_cases[i].why);
        g_autoptr(Recording) recording =
            load(finding_cases[i].threads, finding_cases[i].pauses, finding_cases[i].sql, SPAN_ALL);
        g_autofree char *got = verdict(recording, finding_cases[i].pid, true);
        g_assert_cmpstr(got, ==, finding_cases[i].want);
    }
}

static void test_the_holder_may_be_in_another_process(void)
{
    g_autoptr(Recording) recording =
        load((const char *[4]){"20(9w1v)", "20(9x1v)", "20(9x1v)"}, NULL,
             FOUR_CPUS SPIN_LOCK APART(2, "demo") APART(3, "demo") SHARED, SPAN_ALL);
    g_autoptr(json_t) json = report(recording, NONE);
    g_assert_cmpstr(scene_text(json, "convoys/0/holders/0/stack/0"), ==, "work");
    g_assert_cmpint(member_integer(scene_at(json, "convoys/0"), "pid"), ==, 101);
    g_assert_cmpstr(scene_text(json, "convoys/0/address"), ==, "0x2000");
    g_assert_cmpint(json_array_size(scene_at(json, "convoys/0/pids")), ==, 2);
}

static void test_main_process(void)
{
    static const struct {
        const char *why, *threads[4], *sql;
        int64_t pid;
    } cases[] = {
        {"a child that saves a snapshot", {"20(1w9.)", "50 120v"}, APART(2, "demo"), 100},
        {"of a server with nothing to do", {"1w199.", "50 120v"}, APART(2, "demo"), 100},
        {"two such in turn",
         {"1w199.", "20 60v", "100 80v"},
         APART(2, "demo") APART(3, "demo"),
         100},
        {"one that saves throughout", {"20(2w8.)", "200v"}, APART(2, "demo"), 100},
        {"or does so for an idle server with threads",
         {"1w199.", "200v", "200."},
         APART(2, "demo"),
         100},
        {"an idle master's only worker", {"1w199.", "200v"}, APART(2, "demo"), 101},
        {"the workers of a master with threads",
         {"1w199.", "20(4w6.)", "20(6w4.)", "200."},
         APART(2, "demo") APART(3, "demo"),
         102},
        {"an idle master's busiest worker",
         {"1w199.", "20(4w6.)", "20(6w4.)"},
         APART(2, "demo") APART(3, "demo"),
         102},
        {"workers that come and go side by side",
         {"1w199.", "20 100w", "50 120w"},
         APART(2, "demo") APART(3, "demo"),
         102},
        {"a shell's command", {"1w199.", "50 120v"}, APART(2, "make"), 101},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autoptr(Recording) recording = load(cases[i].threads, NULL, cases[i].sql, SPAN_ALL);
        g_autoptr(json_t) json = report(recording, NONE);
        g_assert_cmpint(member_integer(scene_at(json, "recording"), "pid"), ==, cases[i].pid);
    }
}

static void test_a_range_does_not_change_the_main_process(void)
{
    // The first is busier in all, and the second in the second half.
    const char *const threads[4] = {"100w10(1w9.)", "100.60v40."};
    const char *sql =
        APART(2, "other") "UPDATE process SET cpu_ns = iif(id = 1, 110, 60) * 1000000;";
    for (int64_t from_ms = 0; from_ms < 200; from_ms += 50) {
        g_autoptr(Recording) recording =
            load(threads, NULL, sql, (struct span){from_ms * NS_PER_MS, INT64_MAX});
        g_autoptr(json_t) json = report(recording, NONE);
        g_assert_cmpint(member_integer(scene_at(json, "recording"), "pid"), ==, 100);
        g_assert_cmpint(member_integer(scene_at(json, "recording/service"), "pid"), ==, 100);
    }
}

// Conditions and the list of what was not examined have one policy.
static void test_unseen_pauses(void)
{
    static const struct {
        const char *why, *other, *sql;
        bool is_unexamined;
    } cases[] = {
        {"a native program is taken to have none", "100w", NATIVE(1), false},
        {"a busy runtime may have some", "100w", "", true},
        {"even if it is not the busiest", "20w80.", "", true},
        {"a brief helper does not matter", "5w95.", "", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autofree char *sql = g_strconcat(APART(2, "jvm") PAUSES_OF(2), cases[i].sql, NULL);
        g_autoptr(Recording) recording =
            load((const char *[4]){cases[i].other, "20w2m70w8."}, "20 2p", sql, SPAN_ALL);
        g_autoptr(json_t) json = report(recording, NONE);
        g_assert_cmpint(scene_at(json, "recording/unexamined/code=pauses.no-source") ||
                            scene_at(json, "recording/unexamined/code=pauses.import"),
                        ==, cases[i].is_unexamined);
        g_assert_cmpint(outcome(recording, "pause>10ms"), ==,
                        cases[i].is_unexamined ? OUTCOME_UNDECIDED : OUTCOME_CLEAR);
        g_assert_cmpint(outcome(recording, "pause>1ms"), ==, OUTCOME_HOLDS);
    }
}

static void test_small_workers_add_up(void)
{
    for (int unwatched = 1; unwatched <= 3; unwatched += 2) {
        g_autofree char *sql =
            g_strdup_printf(POOL "UPDATE coverage SET process_id = 1 WHERE source = 'pauses';"
                                 "INSERT INTO coverage (process_id, source, evidence, start_ns) "
                                 "SELECT id, 'pauses', 'exact', 0 FROM process WHERE id > 1 + %d;",
                            unwatched);
        g_autoptr(Recording) recording =
            load((const char *[4]){"100w", "7w93.", "7w93.", "7w93."}, "20 2p", sql, SPAN_ALL);
        g_assert_cmpint(outcome(recording, "pause>10ms"), ==,
                        unwatched == 1 ? OUTCOME_CLEAR : OUTCOME_UNDECIDED);
    }
}

static void test_the_worst_curve_is_any_process_s(void)
{
    g_autoptr(Recording) recording =
        load((const char *[4]){"20w10m170w", "100 50w30m"}, "20 10p",
             APART(2, "demo") "INSERT INTO pause (process_id, scope, start_ns, end_ns) "
                              "VALUES (2, 'process', 150000000, 180000000);",
             SPAN_ALL);
    g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
    g_autoptr(Curve) curve = curve_worst(service->subject, CURVE_STW);
    g_assert_cmpfloat_with_epsilon(curve_least(curve, SPAN_ALL, 50 * NS_PER_MS), 0.4, 1e-9);
    g_assert_cmpfloat_with_epsilon(
        curve_least(curve, (struct span){0, 100 * NS_PER_MS}, 50 * NS_PER_MS), 0.8, 1e-9);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/service/a-pool-is-judged-as-threads-are",
                    test_a_pool_is_judged_as_threads_are);
    g_test_add_func("/service/findings", test_findings);
    g_test_add_func("/service/holder-in-another-process",
                    test_the_holder_may_be_in_another_process);
    g_test_add_func("/service/main-process", test_main_process);
    g_test_add_func("/service/range", test_a_range_does_not_change_the_main_process);
    g_test_add_func("/service/unseen-pauses", test_unseen_pauses);
    g_test_add_func("/service/small-workers", test_small_workers_add_up);
    g_test_add_func("/service/worst-curve", test_the_worst_curve_is_any_process_s);
    return g_test_run();
}
