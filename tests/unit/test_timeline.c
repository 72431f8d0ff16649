#include "analyzers/tally.h"
#include "analyzers/timeline/timeline.h"
#include "analyzers/timeline/waiting.h"
#include "tests/unit/scene.h"

#define UNCOVER(source) "DELETE FROM coverage WHERE source = '" source "';"
#define STALL(kind, from, to)                                                                      \
    "INSERT INTO stall VALUES (1, '" kind "', " #from "000000, " #to "000000, NULL);"

// The first thread's kind in the middle of each millisecond; ? where nothing is known.
static char *draw(const struct scene *scene)
{
    static const char letters[KIND_COUNT + 1] = "PZTRFASGBXLbw.";
    g_autoptr(Recording) recording = scene_load(scene);
    g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
    const struct timeline *timeline = timeline_of(service->subject);
    g_autoptr(GArray) segments = g_array_new(false, false, sizeof(struct segment));
    lane_segments(&timeline->lanes[0], timeline->span, segments);

    char *line = g_strnfill(span_length(timeline->span) / NS_PER_MS, '?');
    for (guint i = 0; i < segments->len; i++) {
        const struct segment *segment = &g_array_index(segments, struct segment, i);
        g_assert_cmpint(segment->start_ns, <, segment->end_ns);
        if (i > 0)
            g_assert_cmpint(segment[-1].end_ns, <=, segment->start_ns);
        for (int64_t ms = 0; line[ms]; ms++)
            if (span_contains(segment_span(segment), ms * NS_PER_MS + NS_PER_MS / 2))
                line[ms] = letters[segment->kind];
    }
    return line;
}

static const struct {
    const char *why;
    struct scene scene;
    const char *want;
} cases[] = {
    {"switches", {NULL, {"ww--ww..^^ww"}}, "wwRRww..RRww"},
    {"roles", {NULL, {"waassffbbiiw"}}, "wAASSFFBB..w"},
    {"a pause wins over all", {"  ppppp     ", {"waa-..^fwwww"}}, "wAPPPPPFwwww"},
    {"a sleep in a fault", {NULL, {"wfFFFfww"}}, "wFFFFFww"},
    {"a sample leaves a sleep alone", {NULL, {"aa...aa"}}, "AA...AA"},
    {"a sample stands for several short runs",
     {NULL,
      {"www.w.a.w"},
      "DELETE FROM sample WHERE time_ns BETWEEN 3000000 AND 6000000;"
      "UPDATE sample SET weight = 2000000 WHERE time_ns = 6999999;"},
     "www.A.A.w"},
    {"but not for long unsampled time",
     {NULL, {"wwwwwaw"}, "DELETE FROM sample WHERE time_ns BETWEEN 1000000 AND 5000000;"},
     "wwwwwAw"},
    {"probed rows replace roles",
     {NULL,
      {"aaaaaaww"},
      "UPDATE coverage SET evidence = 'exact' WHERE source = 'assist';" STALL("assist", 1, 3)},
     "wAAwwwww"},
    {"roles take over when a probe is shed",
     {NULL,
      {"aaaaaaww"},
      "INSERT INTO coverage (source, evidence, start_ns, end_ns) "
      "VALUES ('assist', 'exact', 0, 4000000);" STALL("assist", 1, 3)},
     "wAAwAAww"},
    {"preemption wins over an assist", {NULL, {"ww--ww"}, STALL("assist", 1, 5)}, "wARRAw"},
    {"spare marking is idle", {NULL, {"wwwwww"}, STALL("idle", 1, 5)}, "w....w"},
    {"a thread's own pause",
     {NULL,
      {"wwwwww"},
      "INSERT INTO pause (process_id, thread_id, scope, start_ns, end_ns) "
      "VALUES (1, 1, 'thread', 1000000, 3000000);"},
     "wGGwww"},
    {"sampled pauses",
     {NULL,
      {"wyyp-pww..pw"},
      "INSERT INTO coverage (source, evidence, start_ns) VALUES ('pauses', 'sampled', 0);"},
     "wPPPPPww..Pw"},
    {"no switches", {NULL, {"wa...fw"}, UNCOVER("switches")}, "wA???Fw"},
    {"a state does not outlive a loss",
     {NULL, {"w.........w"}, "INSERT INTO loss VALUES ('switches', 3000000, 5000000, 9);"},
     "w..???????w"},
    {"running since before the first switch",
     {NULL, {"www..w"}, "DELETE FROM switch WHERE time_ns = 0; DELETE FROM sample;"},
     "www..w"},
    {"asleep since before attach",
     {NULL,
      {"....ww"},
      "DELETE FROM switch WHERE time_ns = 0;"
      "INSERT INTO sample VALUES (1500000, 1, 4, 0, " SCENE_STACK("Q") ", NULL, 0);"},
     "....ww"},
    {"a wake-up of a running thread",
     {NULL, {"wwww.w"}, "INSERT INTO switch VALUES (1000000, 1, 4);"},
     "wwww.w"},
    {"wake-up delay from schedstat",
     {NULL,
      {"w--w......ww"},
      UNCOVER(
          "wakeups") "INSERT INTO thread_time VALUES (1, 0, 12000000, 4000000, 5000000, NULL);"},
     "wRRw...RRRww"},
    {"schedstat is not counted twice",
     {NULL,
      {"w--w.....^ww"},
      "INSERT INTO thread_time VALUES (1, 0, 12000000, 4000000, 5000000, NULL);"},
     "wRRw.....Rww"},
    {"a wake-up that the kernel did not report",
     {NULL,
      {"w..^w.....ww"},
      "INSERT INTO thread_time VALUES (1, 0, 12000000, 4000000, 4000000, NULL);"},
     "w..Rw..RRRww"},
    {"a freeze replaces a sleep of any kind",
     {NULL, {"wFFF..w"}, STALL("frozen", 2, 6)},
     "wFZZZZw"},
    {"but not time awake", {NULL, {"ww..^w"}, STALL("frozen", 1, 6)}, "wwZZRw"},
    {"a freeze with no switches",
     {NULL, {"w....aw"}, UNCOVER("switches") STALL("frozen", 1, 4)},
     "wZZZ?Aw"},
    {"a sleep since before attach does not borrow from the first sample",
     {NULL, {"......fw"}, "DELETE FROM switch WHERE time_ns = 0;"},
     "??????Fw"},
    {"nor does a sleep in which switches were lost",
     {NULL, {"w.......aw"}, "INSERT INTO loss VALUES ('switches', 3000000, 5000000, 9);"},
     "w..?????Aw"},
    {"throttling is the long wait",
     {NULL,
      {"w-w------ww-w"},
      "INSERT INTO throttle VALUES (1, 0, 10000000, 12000000, 50000000, 100000000);"},
     "wRwTTTTTTwwRw"},
    {"and no longer than the cgroup says",
     {NULL,
      {"w-w------ww-w"},
      "INSERT INTO throttle VALUES (1, 0, 10000000, 2000000, NULL, NULL);"},
     "wRwRRRRTTwwRw"},
};

static void test_kinds(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autofree char *got = draw(&cases[i].scene);
        g_assert_cmpstr(got, ==, cases[i].want);
    }
}

// The thread is preempted at 1 ms and sleeps from 3 ms. The range begins at 6 ms.
static void test_state_before_the_range(void)
{
    static const struct {
        const char *why, *sql;
        int64_t runqueue_ms;
    } gaps[] = {
        {"is trusted", "DELETE FROM switch WHERE time_ns = 3000000;", 5},
        {"but not across a loss",
         "DELETE FROM switch WHERE time_ns = 3000000;"
         "INSERT INTO loss VALUES ('switches', 2000000, 4000000, 1);",
         0},
        {"nor across a time when switches were shed",
         "DELETE FROM switch WHERE time_ns = 3000000;"
         "UPDATE coverage SET end_ns = 2000000 WHERE source = 'switches';"
         "INSERT INTO coverage (source, evidence, start_ns) VALUES ('switches', 'exact', 4000000);",
         0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(gaps); i++) {
        g_test_message("%s", gaps[i].why);
        g_autoptr(Recording) recording =
            scene_load_range(&(struct scene){NULL, {"w--........w"}, gaps[i].sql},
                             (struct span){6 * NS_PER_MS, INT64_MAX});
        g_autoptr(json_t) json = sections_json(recording, &ANALYSIS_DEFAULTS, "stalls");
        g_assert_cmpint(scene_ms(json, "stalls/runqueue/total_ns"), ==, gaps[i].runqueue_ms);
    }
}

static void test_unknown_spinning_is_shown_by_its_commonest_stack(void)
{
    g_autoptr(Recording) recording =
        scene_load(&(struct scene){NULL, {"wwwwwv"}, "UPDATE sample SET wait = 5;"});
    g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
    struct share unknown = waiting_unknown(timeline_waiting(service->subject), service->subject);
    g_assert_cmpint(unknown.ns, ==, 6 * NS_PER_MS);
    g_assert_cmpstr(recording->symbols[stack_leaf(recording, unknown.id)].name, ==, "work");
}

static void test_stalls_by_site(void)
{
    g_autoptr(json_t) json =
        scene_json(&(struct scene){"        pp    ", {"aaassffwaawv--", "bbbbQQ^^^^wiii"}}, NULL);
    static const struct {
        const char *path;
        int64_t ms;
    } want[] = {
        {"stalls/assist/total_ns", 3},
        {"stalls/assist/sites/symbol=allocate/ns", 3},
        {"stalls/sweep/sites/symbol=grow/ns", 2},
        {"stalls/fault/sites/symbol=touch/ns", 2},
        {"stalls/background/sites/symbol=rt.worker/ns", 4},
        {"stalls/runqueue/total_ns", 4},
        {"stalls/runqueue/sites/symbol=query/ns", 2},
        {"stalls/runqueue/sites/symbol=other_work/ns", 2},
        {"stalls/idle/total_ns", 3},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(want); i++) {
        g_test_message("%s", want[i].path);
        g_assert_cmpint(scene_ms(json, want[i].path), ==, want[i].ms);
    }
    g_assert_null(scene_at(json, "stalls/throttle"));
}

static void test_profiles(void)
{
    g_autoptr(json_t) json = scene_json(&(struct scene){NULL, {"wwwrrQQQQwTTT", "QQQ^^m"}}, NULL);
    g_assert_cmpstr(member_text(scene_at(json, "hot/0"), "symbol"), ==, "work");
    g_assert_cmpint(scene_ms(json, "hot/0/self_ns"), ==, 4);
    g_assert_cmpint(scene_ms(json, "hot/symbol=recurse/total_ns"), ==, 2);
    g_assert_cmpint(scene_ms(json, "hot/symbol=main/total_ns"), ==, 7);
    g_assert_cmpstr(json_string_value(scene_at(json, "waits/0/stack/1")), ==, "query");
    g_assert_cmpint(scene_ms(json, "waits/0/ns"), ==, 7);
    g_assert_cmpint(scene_ms(json, "waits/1/ns"), ==, 3);
    g_assert_cmpint(member_integer(scene_at(json, "recording"), "samples"), ==, 7);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/timeline/kinds", test_kinds);
    g_test_add_func("/timeline/state-before-the-range", test_state_before_the_range);
    g_test_add_func("/timeline/unknown-spinning",
                    test_unknown_spinning_is_shown_by_its_commonest_stack);
    g_test_add_func("/timeline/stalls-by-site", test_stalls_by_site);
    g_test_add_func("/timeline/profiles", test_profiles);
    return g_test_run();
}
