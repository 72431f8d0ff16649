// Lanes and verdicts from long waits and totals, and waits that are still going on.
#include "analyzers/timeline/timeline.h"
#include "schema/db.h"
#include "schema/expirer.h"
#include "schema/reader.h"
#include "tests/unit/helpers.h"
#include "tests/unit/scene.h"

#define MS(n) #n "000000"
#define OPEN(from, seen)                                                                           \
    "UPDATE long_wait SET ended_by = 'nothing', end_ns = " MS(seen) " WHERE start_ns = " MS(       \
        from) ";"
#define EARLY_ROW(from, seen)                                                                      \
    "INSERT INTO long_wait (thread_id, start_ns, end_ns, state, ended_by, syscall)"                \
    " VALUES (1, " MS(from) ", " MS(seen) ", 'asleep', 'nothing', 'read');"
#define LOSS(from, to) "INSERT INTO loss VALUES ('long-waits', " MS(from) ", " MS(to) ", 1);"
#define NO_TOTALS "DELETE FROM thread_time;"
#define NO_SAMPLES "DELETE FROM sample;"
#define W_IS_A_LOCK                                                                                \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('locks', 'sampled', 0);"            \
    "UPDATE sample SET wait = 3, address = 64 WHERE stack_id = " SCENE_STACK(                      \
        "W") ";"                                                                                   \
             "UPDATE long_wait SET address = 64 WHERE stack_id = " SCENE_STACK("W") ";"
#define QUEUED_BEHIND(column, id)                                                                  \
    "INSERT INTO outsider (id, name, is_recorder) VALUES (1, 'hog', 0), (2, 'stallscope', 1);"     \
    "UPDATE long_wait SET ended_by = 'task', " column " = " #id " WHERE state = 'runnable';"

// The first thread in the middle of each millisecond: a letter for its kind, ~ where that is only
// estimated, and ? where nothing is known.
static char *draw(const struct recording *recording)
{
    static const char letters[KIND_COUNT + 1] = "PZTRFASGBXLbw.";
    g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
    const struct lane *lane = &timeline_of(service->subject)->lanes[0];
    GString *line = g_string_new(NULL);
    for (int64_t ns = recording->range.start_ns + NS_PER_MS / 2; ns < recording->range.end_ns;
         ns += NS_PER_MS) {
        const struct segment *segment = lane_segment(lane, lane_seek(lane, ns), ns + 1);
        g_string_append_c(line, !segment ? '?' : segment->estimated ? '~' : letters[segment->kind]);
    }
    return g_string_free(line, false);
}

static void test_lanes(void)
{
    static const struct {
        const char *why, *thread, *sql;
        int threshold_ms, from_ms;
        const char *want;
    } cases[] = {
        {"every wait", "ww--ww..^^ww", "", 0, 0, "wwRRww..RRww"},
        {"needs no totals between two", "..ww--ww..", NO_TOTALS NO_SAMPLES, 0, 0, "..wwRRww.."},
        {"but does before the first", "ww..", NO_TOTALS NO_SAMPLES, 0, 0, "??.."},
        {"a threshold is not every wait", "...w.w-w...", NO_TOTALS NO_SAMPLES, 3, 0, "...?????..."},
        {"totals fill the rest", "...w.w-w...", "", 3, 0, "...~~~~~..."},
        {"and may show one run", "...wwwww---", "", 3, 0, "...wwwwwRRR"},
        {"a lost row is no run", "..w......w..",
         "DELETE FROM long_wait WHERE start_ns = " MS(3) ";" NO_TOTALS NO_SAMPLES LOSS(8, 9), 0, 0,
         "..????????.."},
        {"nor is the time before the threshold fell", "...w.ww.w.",
         NO_TOTALS NO_SAMPLES "DELETE FROM long_wait WHERE start_ns = " MS(
             4) ";"
                "INSERT INTO coverage (source, evidence, start_ns, end_ns, threshold_ns)"
                " VALUES ('long-waits', 'exact', 0, " MS(6) ", " MS(2) ");",
         0, 0, "...????.w."},
        {"a wait that goes on", "ww........", OPEN(2, 4), 3, 0, "ww........"},
        {"from before the range", "ww........", OPEN(2, 4), 3, 6, "...."},
        {"but not across a loss", "ww........", OPEN(2, 4) NO_TOTALS LOSS(6, 7), 3, 0,
         "ww....????"},
        {"nor one before the range", "ww........", OPEN(2, 4) NO_TOTALS LOSS(5, 6), 3, 7, "???"},
        {"a later row supersedes it", "ww....wwww", EARLY_ROW(2, 4), 3, 0, "ww....wwww"},
        {"also before the range", "ww....wwww", EARLY_ROW(2, 4) NO_TOTALS, 3, 7, "www"},
        {"a futex word stands in for a stack", "wWWwWWw",
         W_IS_A_LOCK
         "DELETE FROM sample WHERE time_ns = " MS(4) "; UPDATE long_wait SET stack_id = NULL;",
         0, 0, "wLLwLLw"},
        {"a kernel's lock is no idleness", "ww....ww",
         "INSERT INTO lock_wait (source, process_id, thread_id, start_ns, end_ns, weight_ns, "
         "holder_evidence)"
         " VALUES ('kernel-locks', 1, 1, " MS(2) ", " MS(6) ", " MS(4) ", 'none');",
         0, 0, "wwLLLLww"},
        {"throttling", "w-w------ww-w",
         "INSERT INTO throttle VALUES (1, 0, 10000000, 12000000, 50000000, 100000000);", 0, 0,
         "wRwTTTTTTwwRw"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autoptr(Recording) recording = scene_load_range(
            &(struct scene){NULL, {cases[i].thread}, cases[i].sql, true, cases[i].threshold_ms},
            (struct span){cases[i].from_ms * NS_PER_MS, INT64_MAX});
        g_autofree char *got = draw(recording);
        g_assert_cmpstr(got, ==, cases[i].want);
    }
}

static void test_segments_lead_to_their_rows(void)
{
    g_autoptr(Recording) recording = scene_load(
        &(struct scene){"  pp", {"wQQQQQw.ww"}, "UPDATE long_wait SET syscall = 'poll';", true, 3});
    g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
    g_autoptr(GArray) segments = segments_new();
    lane_segments(&timeline_of(service->subject)->lanes[0], SPAN_ALL, segments);
    int64_t polled_ns = 0;
    for (guint i = 0; i < segments->len; i++) {
        const struct segment *segment = &g_array_index(segments, struct segment, i);
        const struct long_wait *wait = segment_wait(recording, segment);
        polled_ns +=
            wait && g_str_equal(wait->syscall, "poll") ? segment->end_ns - segment->start_ns : 0;
    }
    g_assert_cmpint(polled_ns, ==, 3 * NS_PER_MS);
}

static json_t *result_of(const char *const threads[3], const char *sql, int threshold_ms)
{
    const struct scene scene = {
        NULL, {threads[0], threads[1], threads[2]}, sql, true, threshold_ms};
    return scene_json(&scene, NULL);
}

// Three threads sleep on a lock, wait for a CPU as they wake, and are preempted as they work. No
// wait has a row.
static void test_a_preemption_is_no_wait_for_a_lock(void)
{
    const char *line = "30(1w8W1^2w3-2w)", *threads[] = {line, line, line};
    g_autoptr(json_t) told = result_of(threads, W_IS_A_LOCK, 10);
    g_autoptr(json_t) untold =
        result_of(threads, W_IS_A_LOCK "UPDATE thread_time SET preempted_ns = NULL;", 10);
    g_assert_cmpint(scene_ms(told, "convoys/0/woken_ns"), >, 0);
    g_assert_cmpfloat_with_epsilon(scene_ms(told, "convoys/0/woken_ns"),
                                   scene_ms(untold, "convoys/0/woken_ns") / 4.0, 2);
    g_assert_cmpint(scene_ms(told, "stalls/runqueue/total_ns"), ==, 3 * 30 * 4);
}

static void test_totals_add_up(void)
{
    for (int threshold_ms = 0; threshold_ms <= 10; threshold_ms++) {
        g_autoptr(json_t) json =
            result_of((const char *[3]){"20(2w1-1a3Q2^1w6-1w8T)"}, NULL, threshold_ms);
        g_assert_cmpint(scene_ms(json, "stalls/runqueue/total_ns"), ==, 20 * 9);
        g_assert_cmpint(scene_ms(json, "stalls/assist/total_ns"), ==, 20);
        g_assert_cmpfloat_with_epsilon(scene_ms(json, "waits/0/ns"), 20 * 8, 20);
        g_assert_cmpint(scene_ms(json, "waits/0/ns") + scene_ms(json, "waits/1/ns"), ==, 20 * 11);
        g_assert_cmpstr(scene_text(json, "stalls/runqueue/evidence"), ==,
                        threshold_ms ? "sampled" : "exact");
        // No length is made up.
        g_assert_cmpint(scene_ms(json, "stalls/runqueue/longest_ns"), ==,
                        threshold_ms <= 6 ? 6 : 0);
    }
}

static void test_effective_curve(void)
{
    static const struct {
        const char *why, *threads[3];
        double want;
    } cases[] = {
        {"three threads keep two CPUs busy", {"100(4w2-)", "100(2-4w)", "100(2w2-2w)"}, 1},
        {"sleep is no loss", {"60(2w1-7.)"}, 0.9},
        {"half of one CPU", {"100(3w3-)"}, 0.5},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autoptr(json_t) json = result_of(cases[i].threads, NULL, 10);
        const json_t *first = scene_at(json, "mmu/curves/name=effective/points/0");
        // The totals are for 60 ms each.
        g_assert_cmpint(scene_ms(first, "window_ns"), ==, 100);
        g_assert_cmpfloat_with_epsilon(json_number_value(scene_at(first, "mmu")), cases[i].want,
                                       0.02);
    }
}

// Twenty sleeps of the second thread on the lock, of 10 microseconds each, from 60 ms on.
#define TINY_SLEEPS                                                                                \
    "CREATE TEMP TABLE tiny AS WITH RECURSIVE n(ns) AS (SELECT 60000000 UNION ALL"                 \
    "  SELECT ns + 20000 FROM n LIMIT 20) SELECT ns, stack_id, address FROM n,"                    \
    "  (SELECT * FROM sample WHERE wait = 3 LIMIT 1);"                                             \
    "INSERT INTO long_wait (thread_id, start_ns, end_ns, state, stack_id, ended_by)"               \
    "  SELECT 2, ns, ns + 10000, 'asleep', stack_id, 'unknown' FROM tiny;"                         \
    "INSERT INTO sample SELECT ns, 2, event.id, 1, stack_id, address, 3 FROM tiny, event"          \
    "  WHERE kind = 'switch';"

static void test_verdicts(void)
{
    static const struct {
        const char *why, *threads[3], *sql;
        int threshold_ms;
        const char *code, *rival;
    } cases[] = {
        {"a stranger had the CPU",
         {"20(5w15-)"},
         QUEUED_BEHIND("by_outsider_id", 1),
         10,
         "runqueue",
         "hog"},
        {"the recorder had it", {"20(5w15-)"}, QUEUED_BEHIND("by_outsider_id", 2), 10},
        {"a sibling had it", {"20(5w15-)", "400."}, QUEUED_BEHIND("by_thread_id", 2), 10},
        {"someone had it, in turns too short for rows", {"100(3w3-)"}, NULL, 10, "runqueue"},
        {"threads that outnumber the CPUs", {"100(4w2-)", "100(2-4w)", "100(2w2-2w)"}, NULL, 10},
        {"short waits between sleeps", {"100(1w1^4.)"}, NULL, 10},
        {"a convoy of short sleeps",
         {"50(2w4W)", "50(2W2w2W)", "50(4W2w)"},
         W_IS_A_LOCK,
         10,
         "convoy"},
        {"a few samples of a lock, each for much sleep",
         {"2(1w1W)10(1w9.)2(1w1W)10(1w9.)", "5(1w9.)2(1w1W)15(1w9.)"},
         W_IS_A_LOCK "UPDATE sample SET weight = " MS(30) " WHERE wait = 3;",
         10},
        {"which rows for a moment's tiny sleeps do not make more",
         {"30(2w4W)", "30(2W2w2W)", "30(4W2w)"},
         W_IS_A_LOCK
         "DELETE FROM sample WHERE wait = 3 AND time_ns / 1000000 % 60 <> 27 - 2 * (thread_id = 2);"
         "UPDATE sample SET weight = " MS(40) " WHERE wait = 3;" TINY_SLEEPS,
         10},
        {"a quota that runs out briefly",
         {"20(16w4-)"},
         "INSERT INTO coverage (source, evidence, start_ns) VALUES ('throttle', 'sampled', 0);"
         "INSERT INTO throttle SELECT 1, time_ns - " MS(5) ", time_ns + " MS(5) ", " MS(4) ", " MS(
             16) ", " MS(20) " FROM sample WHERE time_ns % " MS(20) " = 999999;",
         10,
         "throttle"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autoptr(json_t) json = result_of(cases[i].threads, cases[i].sql, cases[i].threshold_ms);
        g_assert_cmpstr(scene_text(json, "findings/0/code"), ==, cases[i].code);
        g_assert_cmpstr(scene_text(json, "findings/0/figures/rival"), ==, cases[i].rival);
        g_assert_true(!scene_at(json, "convoys/0") ||
                      json_is_null(scene_at(json, "convoys/0/waits")));
    }
}

// The late thread parks for less than the threshold, and a timer wakes as it does.
static void test_the_waker_is_the_straggler(void)
{
    struct scene scene = {"  ssssssssssssssssssssppp   ",
                          {
                              "wwWWWWWWWWWWWWWWWWWWWWmmmwww",
                              "QQQQQQQQQQQQQQQQQQQQQwWWWwww",
                              "TTTTTTTTTTTTTTTTTTTTTv.......",
                          },
                          NULL,
                          true,
                          5};
    g_autoptr(json_t) unnamed = scene_json(&scene, NULL);
    g_assert_cmpstr(scene_text(unnamed, "findings/0/figures/why"), ==, "totals");
    scene.sql = "UPDATE long_wait SET ended_by = 'task', by_thread_id = 2 WHERE thread_id = 1;";
    g_autoptr(json_t) named = scene_json(&scene, NULL);
    g_assert_cmpstr(scene_text(named, "findings/0/code"), ==, "straggler.asleep");
    g_assert_cmpint(member_integer(scene_at(named, "findings/0"), "tid"), ==, 101);
}

// Thread 1 sleeps on, 2 woke and 3 may have, unseen. The wait of 4 ends after the cuts.
static void test_expiry_keeps_waits_that_go_on(void)
{
    const char *path = scratch_path("out.db");
    g_autoptr(Writer) writer = writer_create(path, "record", false, NULL);
    writer_header(writer)->start_ns = 0;
    writer_header(writer)->end_ns = 1000;
    g_assert_true(writer_publish(writer, NULL));
    g_assert_true(db_exec(
        writer_db(writer), NULL,
        "INSERT INTO process (id, start_ns) VALUES (1, 0);"
        "INSERT INTO thread (id, process_id, start_ns) VALUES (1, 1, 0), (2, 1, 0), (3, 1, 0), (4, "
        "1, 0);"
        "INSERT INTO event VALUES (1, 'switch', 'cs', 'events');"
        "INSERT INTO coverage (source, evidence, start_ns) VALUES ('long-waits', 'exact', 0);"
        "INSERT INTO loss VALUES ('long-waits', 30, 40, 1);"
        "INSERT INTO long_wait (thread_id, start_ns, end_ns, state, ended_by) VALUES"
        "  (3, 10, 20, 'asleep', 'nothing'), (1, 50, 60, 'asleep', 'nothing'),"
        "  (2, 50, 60, 'asleep', 'nothing'), (2, 50, 90, 'asleep', 'task'), (4, 70, 800, 'asleep', "
        "'task');"
        "INSERT INTO sample SELECT start_ns, thread_id, 1, 1, NULL, 64, 3 FROM long_wait"));
    struct expirer *expirer = expirer_new(writer);
    for (int64_t cut_ns = 200; cut_ns <= 600; cut_ns += 200)
        g_assert_true(expirer_cut(expirer, cut_ns, NULL));
    expirer_free(expirer);

    g_autoptr(Reader) reader = reader_open(path, NULL);
    for (int64_t from_ns = 600; from_ns <= 700; from_ns += 100) {
        g_autoptr(Recording) recording = reader_load(reader, (struct span){from_ns, 1000}, NULL);
        g_assert_cmpuint(recording->long_wait_count, ==, 2);
        g_assert_cmpuint(recording->long_waits[0].thread_id, ==, 1);
        g_assert_cmpint(recording->long_waits[0].end_ns, ==, 1000);
        g_assert_cmpint(recording->long_waits[1].end_ns, ==, 800);
        g_assert_cmpuint(recording->sample_count, ==, 2);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_set_nonfatal_assertions();
    g_test_add_func("/long-waits/lanes", test_lanes);
    g_test_add_func("/long-waits/rows", test_segments_lead_to_their_rows);
    g_test_add_func("/long-waits/totals", test_totals_add_up);
    g_test_add_func("/long-waits/preempted", test_a_preemption_is_no_wait_for_a_lock);
    g_test_add_func("/long-waits/effective", test_effective_curve);
    g_test_add_func("/long-waits/verdicts", test_verdicts);
    g_test_add_func("/long-waits/waker", test_the_waker_is_the_straggler);
    g_test_add_func("/long-waits/expiry", test_expiry_keeps_waits_that_go_on);
    return g_test_run();
}
