// Curves, findings and conditions, on scenes in which each character stands for 10 ms.
#include "analyzers/decision.h"
#include "tests/unit/scene.h"
#include "tools/condition.h"

#include <math.h>

#define THREAD_PAUSE(thread, from, to)                                                             \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('thread-pauses', 'exact', 0);"      \
    "INSERT INTO pause (process_id, thread_id, scope, start_ns, end_ns) "                          \
    "VALUES (1, " #thread ", 'thread', " #from "000000, " #to "000000);"
#define PROBED_ASSIST(from, to)                                                                    \
    "UPDATE coverage SET evidence = 'exact' WHERE source = 'assist';"                              \
    "INSERT INTO stall VALUES (1, 'assist', " #from "000000, " #to "000000, NULL);"
#define SAMPLED_PAUSES                                                                             \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('pauses', 'sampled', 0);"
// One sample for each character.
#define AT_100_HZ                                                                                  \
    "DELETE FROM sample WHERE event_id = 1 AND time_ns % 10000000 < 9000000;"                      \
    "UPDATE sample SET weight = 10000000 WHERE event_id = 1;"                                      \
    "UPDATE coverage SET period_ns = 10000000 WHERE source = 'samples';"
#define THROTTLED_WITH_NO_SWITCHES                                                                 \
    "DELETE FROM switch; DELETE FROM coverage WHERE source IN ('switches', 'wakeups');"            \
    "INSERT INTO throttle VALUES (1, 0, 90000000, 60000000, 40000000, 100000000);"
#define FROZEN(thread, from, to)                                                                   \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('freezes', 'sampled', 0);"          \
    "INSERT INTO stall VALUES (" #thread ", 'frozen', " #from "000000, " #to "000000, NULL);"
// Every 5 ms it is woken, waits for a CPU, and runs for 0.3 ms.
#define SERVING(wait_us)                                                                           \
    "WITH RECURSIVE n(i, wait) AS (SELECT 0, 0 UNION ALL SELECT i + 1, " wait_us " * 1000 "        \
    "FROM n LIMIT 160) INSERT INTO switch SELECT i * 5000000 + column1 * wait + column2, 1, "      \
    "column3 FROM n, (VALUES (0, 0, 4), (1, 0, 1), (1, 300000, 3)) WHERE i > 0;"
#define POLLED(cpu_ms, runqueue_ms)                                                                \
    "DELETE FROM switch; DELETE FROM coverage WHERE source IN ('switches', 'wakeups');"            \
    "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 20) INSERT INTO "        \
    "thread_time SELECT 1, i * 20000000, (i + 1) * 20000000, " #cpu_ms "000000, " #runqueue_ms     \
    "000000, NULL FROM n;"
#define RECORDER_USED(ms)                                                                          \
    "INSERT INTO series VALUES (1, NULL, 'recorder.cpu', NULL, 'counter', 'ns', 1);"               \
    "INSERT INTO reading (series_id, time_ns, value) VALUES (1, 0, 0), (1, 120000000, " #ms "e6);"
#define IDLE_400_MS "........................................"
#define NO_COLLECTOR "DELETE FROM coverage WHERE source IN ('assist', 'sweep', 'background');"

static const char *stretch(const char *line, GStringChunk *lines)
{
    if (!line)
        return NULL;
    g_autoptr(GString) longer = g_string_new(NULL);
    for (size_t i = 0; i < 10 * strlen(line); i++)
        g_string_append_c(longer, line[i / 10]);
    return g_string_chunk_insert(lines, longer->str);
}

static struct recording *load(struct scene scene)
{
    g_autoptr(GStringChunk) lines = g_string_chunk_new(1024);
    scene.pauses = stretch(scene.pauses, lines);
    for (size_t i = 0; i < G_N_ELEMENTS(scene.threads); i++)
        scene.threads[i] = stretch(scene.threads[i], lines);
    return scene_load(&scene);
}

static json_t *json_at_window(struct scene scene, int64_t window_ms, uint32_t include,
                              bool per_thread)
{
    g_autoptr(Recording) recording = load(scene);
    const int64_t window_ns = window_ms * NS_PER_MS;
    return sections_json(
        recording, &(struct analysis_options){NONE, 0, &window_ns, 1, include, per_thread}, NULL);
}

// "name=percent" for each curve that has a point at 100 ms.
static void test_curves(void)
{
    static const struct {
        struct scene scene;
        const char *want;
        uint32_t include;
        bool per_thread;
    } cases[] = {
        {{" p        ", {"wmwwwwwwww"}},
         "stw=90 runtime=90 effective=90 worst-thread=90 service=100"},
        {{NULL, {"wwwwwwwwww"}, NO_COLLECTOR}, "effective=100"},
        {{"", {"waaaawwwww", "wwwwwwsswww"}},
         "stw=100 runtime=70 effective=70 worst-thread=60 service=100"},
        {{"", {"wwwwwwwwww", "bbbbiiii.."}},
         "stw=100 runtime=80 effective=80 worst-thread=100 service=100"},
        // The runtime's count of processors replaces the CPUs.
        {{"", {"aaaawwwwww"}, "INSERT INTO processors VALUES (1, 5000000, 4, 'runtime');"},
         "stw=100 runtime=90 effective=60 worst-thread=60 service=100"},
        // Sleep costs nothing, and waiting for a CPU costs only while one could have been had.
        {{NULL, {"w....^^www"}, NO_COLLECTOR}, "effective=80"},
        {{NULL, {"wwwww-----", "wwwwwwwwww", "-----wwwww"}, NO_COLLECTOR}, "effective=100"},
        {{NULL, {"wwffffwwww", "wwwwwwwwww"}, NO_COLLECTOR}, "effective=80"},
        {{NULL, {"ww....wwww", ".........."}, NO_COLLECTOR FROZEN(1, 20, 60) FROZEN(2, 20, 60)},
         "effective=60"},
        // A preempted assist still holds its processor.
        {{"", {"waa--aawww"}}, "stw=100 runtime=70 effective=40 worst-thread=40 service=100"},
        // So does one that is preempted as it returns, after its probe has fired.
        {{"", {"waa--wwwww"}, PROBED_ASSIST(10, 30)},
         "stw=100 runtime=80 effective=60 worst-thread=60 service=100"},
        {{NULL, {"wwwwwwwwww", "wwwwwwwwww"}, NO_COLLECTOR THREAD_PAUSE(2, 10, 70)},
         "runtime=70 effective=70 worst-thread=40 main-thread=100 service=100"},
        {{NULL, {"wffff--www"}, NO_COLLECTOR}, "effective=40 custom=80", KIND_BIT(KIND_FAULT)},
        {{NULL, {"wffffwwwww"}, NO_COLLECTOR},
         "effective=60 custom=60",
         KIND_BIT(KIND_FAULT),
         true},
        {{NULL, {"wwwwwwwwww"}, NO_COLLECTOR}, "effective=100", KIND_BIT(KIND_STW)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("case %zu", i);
        g_autoptr(json_t) json =
            json_at_window(cases[i].scene, 100, cases[i].include, cases[i].per_thread);
        const json_t *curves = scene_at(json, "mmu/curves");
        g_autoptr(GString) got = g_string_new(NULL);
        for (size_t j = 0; j < json_array_size(curves); j++) {
            const json_t *curve = json_array_get(curves, j);
            g_string_append_printf(got, "%s%s=%.0f", j ? " " : "", member_text(curve, "name"),
                                   100 * member_real(scene_at(curve, "points/0"), "mmu"));
        }
        g_assert_cmpstr(got->str, ==, cases[i].want);
    }
}

static void test_window_limits(void)
{
    const struct scene scene = {" p        ", {"wmwwwwwwww"}};
    g_autoptr(json_t) brief = json_at_window(scene, 49, 0, false);
    g_assert_nonnull(scene_at(brief, "mmu/curves/name=stw/points/0"));
    g_assert_null(scene_at(brief, "mmu/curves/name=runtime/points/0"));
    g_assert_cmpstr(member_text(scene_at(brief, "mmu/curves/name=stw"), "evidence"), ==, "exact");
    g_assert_cmpstr(member_text(scene_at(brief, "mmu/curves/name=runtime"), "evidence"), ==,
                    "sampled");

    g_autoptr(json_t) longer = json_at_window(scene, 5000, 0, false);
    const json_t *point = scene_at(longer, "mmu/curves/name=stw/points/0");
    g_assert_cmpint(scene_ms(point, "window_ns"), ==, 5000);
    g_assert_cmpint(scene_ms(point, "measured_ns"), ==, 100);
    g_assert_cmpfloat(member_real(point, "mmu"), ==, 0.9);
}

static void test_worst_window(void)
{
    g_autoptr(json_t) json =
        json_at_window((struct scene){"             pp          ",
                                      {"wawwwwwwwwwaamcaaaaaawwww", "wwwwwwwwwwwwwWWssssww"}},
                       100, 0, false);
    const json_t *worst = scene_at(json, "mmu/curves/name=runtime/points/0/worst/0");
    g_assert_cmpint(scene_ms(worst, "start_ns"), ==, 110);
    g_assert_cmpint(scene_ms(worst, "kinds/kind=assist/ns"), ==, 40);
    g_assert_cmpint(scene_ms(worst, "kinds/kind=sweep/ns"), ==, 20);
    g_assert_cmpint(scene_ms(worst, "kinds/kind=stw/ns"), ==, 20);
    g_assert_cmpstr(member_text(scene_at(worst, "symbols/0"), "symbol"), ==, "allocate");
    g_assert_cmpint(scene_ms(worst, "symbols/symbol=grow/ns"), ==, 20);
    g_assert_nonnull(scene_at(worst, "symbols/symbol=compact"));
    g_assert_cmpint(scene_ms(json, "mmu/curves/name=runtime/points/0/worst/1/end_ns"), ==, 100);
}

// Samples show 50 ms of assists, of which 1,000 probed rows hold 40.
static void test_probe_edges(void)
{
    const struct scene scene = {
        "",
        {"waaaaawwww"},
        "UPDATE coverage SET evidence = 'exact' WHERE source = 'assist';"
        "UPDATE sample SET time_ns = time_ns - 25000 WHERE time_ns < 50000000;"
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 1000) "
        "INSERT INTO stall SELECT 1, 'assist', 10005000 + i * 50000, 10045000 + i * 50000, NULL "
        "FROM n;"};
    g_autoptr(json_t) json = json_at_window(scene, 100, 0, false);
    g_assert_cmpint(scene_ms(json, "stalls/assist/total_ns"), ==, 50);
}

// A flight recording, which has lost its first 100 ms and keeps what a trigger said.
static void test_expired_detail(void)
{
    const struct scene scene = {
        NULL,
        {"          wwwww"},
        "INSERT INTO expiry VALUES (1, 0, 100000000); UPDATE thread SET start_ns = 0;"
        "UPDATE process SET cpu_ns = 150000000;"
        "INSERT INTO coverage (source, evidence, start_ns) VALUES ('thread-times', 'sampled', 0);"
        "INSERT INTO thread_time VALUES (1, 90000000, 150000000, 60000000, 0, NULL);"
        "INSERT INTO note (time_ns, process_id, kind, text)"
        "  VALUES (120000000, NULL, 'info', 'It held.');"};
    g_autoptr(Recording) recording = load(scene);
    g_autoptr(json_t) json = sections_json(recording, &ANALYSIS_DEFAULTS, NULL);
    g_assert_cmpint(scene_ms(json, "recording/cpu_ns"), ==, 50);
    g_assert_cmpint(scene_ms(json, "recording/sampled_ns"), ==, 50);
    g_assert_cmpint(json_array_size(scene_at(json, "recording/warnings")), ==, 0);
    g_assert_cmpint(json_array_size(scene_at(json, "recording/detail")), ==, 1);
    g_assert_cmpint(scene_ms(json, "recording/detail/0/start_ns"), ==, 100);
    g_assert_cmpint(scene_ms(json, "recording/notes/0/time_ns"), ==, 120);
    const json_t *points = scene_at(json, "mmu/curves/name=effective/points");
    g_assert_cmpint(scene_ms(json_array_get(points, json_array_size(points) - 1), "window_ns"), ==,
                    50);
}

static const struct {
    struct scene scene;
    const char *codes;
    // Members or figures of the first: shares in percent, and times in ms.
    const char *want;
} findings_cases[] = {
    {{"", {"wwwwwwwwww", "w........w"}}, ""},
    {{"  ppp     ", {"wwmmcwwwww"}},
     "pause",
     "symbols/0/symbol=mark symbols/0/share=68 total_ns=30 starved_ns=null"},
    {{" sssssp pp ", {"wxxxxxmwmmw", "QQQQQwWwWWw"}},
     "straggler.asleep pause",
     "tid=101 stack/0=rt.poll culprits/0/state=asleep"},
    {{" sssssp ", {"w.....mw", "v----vWv"}}, "straggler.runnable", "in_sync=true stack=null"},
    // A pause counts only for what lack of CPU does not explain.
    {{" pppppppp ", {"wm-----mmw"}}, "runqueue.pause pause", "count=1 total_ns=50"},
    {{" pppppp ", {"wxxxxxxw", "W^^^^^mW"}}, "runqueue.pause pause", "count=1 total_ns=50"},
    {{" pppppp ", {"wmmmmmmw", "vx----xv"}}, "pause", "symbols/0/symbol=mark starved_ns=null"},
    {{" pppppp ", {"wDDDDDDw", "vv-v-vvv"}}, "pause", "symbols/0/symbol=rt.sleep starved_ns=null"},
    {{" pppppp ",
      {"w------w"},
      "INSERT INTO throttle VALUES (1, 0, 75000000, 60000000, 40000000, 100000000);"},
     "throttle.pause"},
    // Threads that are throttled together hold the pause up once.
    {{" pppppppppp ",
      {"w----------w", "v----------v"},
      "INSERT INTO throttle VALUES (1, 0, 115000000, 40000000, NULL, NULL);"},
     "runqueue.pause"},
    {{" sssssp ", {"w.....mw"}}, "straggler.unnamed", "tid=null why=null"},
    {{"", {"wwaaaawwsss"}}, "assist sweep", "site=allocate site_share=100 evidence=sampled"},
    {{"", {"wwwwwwwwwwwwwwwwwwwwswwwwwwwwwwwwwwwwwww"}}, "sweep", "longest_ns=10"},
    {{"", {"wwaaaawwww"}, "INSERT INTO advice VALUES ('rt', 'assist', 'Tune');"},
     "assist",
     "advice=Tune"},
    {{"", {"wwffffffww"}}, "fault", "site=touch"},
    {{"", {"wwffffwwww"}}, ""},
    {{"", {"ww---ww---ww"}}, "runqueue", "share=50 stack=null"},
    {{"", {"....^^^w.......^^^w"}}, "runqueue", "asleep_ns=110"},
    // Short waits are felt if they come at every wake-up, and not if they come now and then.
    {{"", {IDLE_400_MS IDLE_400_MS}, SERVING("3000")}, "runqueue"},
    {{"", {IDLE_400_MS IDLE_400_MS}, SERVING("450")}, ""},
    {{"", {IDLE_400_MS IDLE_400_MS}, SERVING("iif(i % 10, 100, 4000)")}, ""},
    {{"", {IDLE_400_MS}, POLLED(2, 6)}, ""},
    {{"", {IDLE_400_MS}, POLLED(10, 10)}, "runqueue", "share=50"},
    // The recorder is no rival.
    {{"", {"ww---ww---ww"}, RECORDER_USED(55)}, ""},
    {{"", {"ww---ww---ww"}, RECORDER_USED(2)}, "runqueue"},
    {{"", {"ww....wwww", ".........."}, FROZEN(1, 20, 60) FROZEN(2, 20, 60)},
     "frozen",
     "all_threads=true total_ns=40 share=40"},
    {{"", {"ww....wwww", "wwwwwwwwww"}, FROZEN(1, 20, 60)},
     "frozen",
     "all_threads=false frozen_threads=1 threads=2"},
    {{"", {"ww....wwwwwwwwwwwwww"}, FROZEN(1, 20, 28)}, ""},
    // Waiting for a CPU in the middle of an assist is not the assist's doing.
    {{"",
      {"wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww-----wwwwwwwww"},
      PROBED_ASSIST(442, 508) "INSERT INTO stall VALUES (1, 'assist', 0, 8000000, NULL);"},
     ""},
    // Nor is the time that it takes to wake anyone's.
    {{"",
      {"...................."},
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 900) "
      "INSERT INTO switch SELECT i * 200000 + column1, 1, column2 FROM n, "
      "(VALUES (0, 4), (100000, 1), (150000, 3));"},
     ""},
    {{NULL,
      {"wyyyyyypww", "QQQQQQwSww"},
      SAMPLED_PAUSES
      "DELETE FROM sample WHERE thread_id = 1 AND time_ns BETWEEN 12000000 AND 68000000;"},
     "straggler.asleep",
     "stack/0=rt.poll stack/1=query evidence=sampled"},
    {{NULL, {"wwpppwwwww"}, SAMPLED_PAUSES}, "pause", "symbols/0/symbol=mark symbols/0/share=100"},
    {{"", {"wwwwwwwwww", "I^^^^^^^iI"}}, ""},
    // Threads that only take turns on their CPUs miss nothing.
    {{"", {"wwwwww------", "wwwwwwwwwwww", "------wwwwww"}}, ""},
    {{"",
      {"ww------ww"},
      "INSERT INTO throttle VALUES (1, 0, 90000000, 60000000, 40000000, 100000000);"},
     "throttle",
     "quota_ns=40 period_ns=100"},
    // In a period whose quota ran out, a free CPU would have changed nothing.
    {{"",
      {"w--w--w--w---w"},
      "INSERT INTO throttle VALUES (1, 125000000, 135000000, 30000000, 40000000, 130000000);"},
     "throttle"},
    // With no switches, a cgroup's throttling counts for a process as far as that one queued.
    {{"", {".........."}, THROTTLED_WITH_NO_SWITCHES}, ""},
    {{"",
      {"www-----ww"},
      THROTTLED_WITH_NO_SWITCHES
      "INSERT INTO thread_time VALUES (1, 0, 100000000, 50000000, 50000000, NULL);"},
     "throttle",
     "total_ns=50"},
    // All of it counts if the polls missed the threads that ran.
    {{"", {"ww------ww"}, THROTTLED_WITH_NO_SWITCHES}, "throttle", "total_ns=60"},
    {{NULL, {"wwwwwwwwww"}, THREAD_PAUSE(1, 10, 70)}, "pause.thread", "tid=100"},
    // Threads' own pauses do not add up to wall time.
    {{NULL,
      {"wwwwwwwwwwwwwwwwwwww", "wwwwwwwwwwwwwwwwwwww"},
      THREAD_PAUSE(1, 10, 17) THREAD_PAUSE(2, 10, 17)},
     ""},
    {{NULL, {"wwwwwwwwww", "wwwwwwwwww"}, THREAD_PAUSE(1, 10, 70) THREAD_PAUSE(2, 10, 40)},
     "pause.threads",
     "share=60 tid=null"},
    // A sample of sweeping just after a pause does not stand for the pause.
    {{" ppp      ",
      {"wmmmwwwwww"},
      "UPDATE sample SET stack_id = " SCENE_STACK("s") " WHERE time_ns = 40999999;"},
     "pause"},
    // At a low rate, one sample is no sign of a long stall, pause or sync phase. Five are.
    {{"", {"wwwwwwwwwwwwwwwwwwwwswwwwwwwwwwwwwwwwwww"}, AT_100_HZ}, ""},
    {{NULL, {"wwwwwwwwwwwwwwwwwwwwpwwwwwwwwwwwwwwwwwww"}, AT_100_HZ SAMPLED_PAUSES}, ""},
    {{NULL, {"wwwwwwwwwwwwwwwwwwwwywwwwwwwwwwwwwwwwwww"}, AT_100_HZ SAMPLED_PAUSES}, ""},
    {{NULL, {"wyyyyyww"}, AT_100_HZ SAMPLED_PAUSES}, "straggler.unnamed", "why=sampled"},
    {{" sssssp ", {"w.....mw"}, "UPDATE coverage SET end_ns = 5000000 WHERE source = 'switches';"},
     "straggler.unnamed",
     "why=shed"},
    // What a straggler was doing is unknown, so there is no advice on its code.
    {{" sssssp ",
      {"w.....mw", "........"},
      "DELETE FROM switch WHERE thread_id = 2;"
      "INSERT INTO sample VALUES (59000000, 2, 3, 1, NULL, NULL, 0);"},
     "straggler",
     "culprits/0/state=null advice=null"},
};

// `pair` is "path=value".
static void assert_figure(const json_t *finding, const char *pair)
{
    g_autofree char *path = g_strndup(pair, strcspn(pair, "="));
    const json_t *value = scene_at(finding, path);
    value = value ? value : scene_at(scene_at(finding, "figures"), path);
    g_autofree char *got = json_is_string(value) ? g_strdup(json_string_value(value))
                           : json_is_real(value)
                               ? g_strdup_printf("%.0f", 100 * json_real_value(value))
                           : json_is_integer(value) && g_str_has_suffix(path, "_ns")
                               ? g_strdup_printf("%.0f", json_number_value(value) / NS_PER_MS)
                               : json_dumps(value, JSON_ENCODE_ANY);
    g_test_message("%s", path);
    g_assert_cmpstr(got, ==, pair + strlen(path) + 1);
}

static void test_findings(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(findings_cases); i++) {
        g_test_message("case %zu", i);
        g_autoptr(json_t) json = json_at_window(findings_cases[i].scene, 100, 0, false);
        const json_t *findings = scene_at(json, "findings");
        g_autoptr(GString) codes = g_string_new(NULL);
        for (size_t j = 0; j < json_array_size(findings); j++)
            g_string_append_printf(codes, "%s%s", j ? " " : "",
                                   member_text(json_array_get(findings, j), "code"));
        g_assert_cmpstr(codes->str, ==, findings_cases[i].codes);
        g_auto(GStrv) pairs =
            g_strsplit(findings_cases[i].want ? findings_cases[i].want : "", " ", -1);
        for (char **pair = pairs; *pair; pair++)
            assert_figure(json_array_get(findings, 0), *pair);
    }
}

static void test_leading_process(void)
{
    // The second process has less CPU time, and the only finding.
    const struct scene scene = {
        "  ppp     ",
        {"..mmm.....", "wwwwwwwwww"},
        "INSERT INTO process (id, pid, start_ns) VALUES (2, 200, 0);"
        "UPDATE thread SET process_id = 2 WHERE id = 1; UPDATE pause SET process_id = 2;"
        "UPDATE coverage SET process_id = 2 WHERE source = 'pauses';"};
    g_autoptr(Recording) recording = load(scene);
    g_autoptr(json_t) all = sections_json(recording, &ANALYSIS_DEFAULTS, NULL);
    g_assert_cmpint(member_integer(scene_at(all, "recording"), "pid"), ==, 200);
    g_assert_cmpint(scene_ms(all, "hot/symbol=main/total_ns"), ==, 130);

    g_autoptr(json_t) one = sections_json(recording, &(struct analysis_options){.pid = 100}, NULL);
    g_assert_true(json_is_null(scene_at(one, "pauses")));
    g_assert_cmpint(scene_ms(one, "hot/symbol=main/total_ns"), ==, 100);
}

static void test_conditions(void)
{
    static const struct scene paused = {"  ppp     ", {"wwmmmwwwww"}};
    static const struct scene blind = {NULL, {"wwwwwwwwww"}, NO_COLLECTOR};
    static const struct scene unprobed = {NULL, {"wwaaawwwww"}};
    static const struct scene shed = {
        " p        ",
        {"wmwwwwwwww"},
        "UPDATE coverage SET end_ns = 30000000 WHERE source = 'pauses';"};
    static const struct {
        const struct scene *scene;
        const char *text;
        enum outcome want;
    } cases[] = {
        {&paused, "pause>29ms", OUTCOME_HOLDS},
        {&paused, "pause > 30ms", OUTCOME_CLEAR},
        {&paused, "pause>=30ms", OUTCOME_HOLDS},
        {&paused, "mmu(50ms)<0.5", OUTCOME_HOLDS},
        {&paused, "mmu(100ms)<50%", OUTCOME_CLEAR},
        {&paused, "mmu(10ms)<0.5", OUTCOME_UNDECIDED},
        {&paused, "mmu(10ms, stw)<0.5", OUTCOME_HOLDS},
        {&paused, "memory", OUTCOME_UNDECIDED},
        {&blind, "pause>1ms", OUTCOME_UNDECIDED},
        {&blind, "mmu(100ms)<0.5", OUTCOME_UNDECIDED},
        {&blind, "mmu(100ms,effective)<0.5", OUTCOME_CLEAR},
        {&unprobed, "mmu(100ms)<0.5", OUTCOME_UNDECIDED},
        {&unprobed, "mmu(100ms)<0.9", OUTCOME_HOLDS},
        {&shed, "pause>5ms", OUTCOME_HOLDS},
        {&shed, "pause>50ms", OUTCOME_UNDECIDED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Recording) recording = load(*cases[i].scene);
        g_autoptr(Condition) condition = condition_parse("--fail-if", cases[i].text, NULL);
        g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
        g_auto(Decision) decision = decision_for(service, condition);
        g_test_message("%s: %s", cases[i].text, decision.reason->code);
        g_assert_cmpint(decision.outcome, ==, cases[i].want);
        g_assert_cmpint(span_length(decision.where) > 0, ==, cases[i].want == OUTCOME_HOLDS);
    }

    static const char *const wrong[] = {"",
                                        "pause",
                                        "pause<5ms",
                                        "pause>5",
                                        "mmu()<0.5",
                                        "mmu(0)<0.5",
                                        "mmu(1s)<50",
                                        "mmu(1s)<nan",
                                        "mmu(1s,bogus)<0.5",
                                        "mmu(1s)>0.5",
                                        "convoy>20",
                                        "convoy>20%ok",
                                        "memory>1",
                                        "\xff",
                                        "mmu(,)<1"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(condition_parse("--fail-if", wrong[i], &error));
        g_assert_error(error, STALL_ERROR, STALL_ERROR_USAGE);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/verdict/curves", test_curves);
    g_test_add_func("/verdict/window-limits", test_window_limits);
    g_test_add_func("/verdict/worst-window", test_worst_window);
    g_test_add_func("/verdict/probe-edges", test_probe_edges);
    g_test_add_func("/verdict/expired-detail", test_expired_detail);
    g_test_add_func("/verdict/findings", test_findings);
    g_test_add_func("/verdict/leading-process", test_leading_process);
    g_test_add_func("/verdict/conditions", test_conditions);
    return g_test_run();
}
