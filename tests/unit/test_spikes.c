// Spikes, their causes and their findings, on scenes of a server whose loop waits in Q.
#include "analyzers/spikes/requests.h"
#include "tests/unit/scene.h"

// 300 ms of quick turns, before and after the trouble.
#define CALM "60(4Q1w)"
#define LOOP(trouble) CALM "3Q1w" trouble "1w" CALM "4Q"

// The loop's sleeps at home are in epoll_wait, and packets end them.
#define SERVER                                                                                     \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('wakers', 'exact', 0),"             \
    "  ('turns', 'exact', 0);"                                                                     \
    "INSERT INTO outsider VALUES (1, 900, 'hog', NULL, 0);"                                        \
    "INSERT INTO resource VALUES (1, 'listener', '[::]:80'), (2, 'disk', '/log'),"                 \
    "  (3, 'pipe', NULL), (4, 'peer', '10.0.0.1:5432'), (5, 'timer', NULL), (6, 'child', NULL),"   \
    "  (7, 'kernel-lock', 'mmap_lock'), (8, 'client', NULL);"                                      \
    "UPDATE long_wait SET syscall = 'epoll_wait', ended_by = 'interrupt' WHERE stack_id "          \
    "= " SCENE_STACK("Q") ";"
#define SLEEPS(letter, how) "UPDATE long_wait SET " how " WHERE stack_id = " SCENE_STACK(letter) ";"
#define ON(resource) SLEEPS("D", "resource_id = " #resource ", ended_by = 'interrupt'")
#define BEHIND_HOG                                                                                 \
    "UPDATE long_wait SET ended_by = 'task', by_outsider_id = 1 WHERE state = 'runnable';"
#define QUEUE SLEEPS("Q", "syscall = 'futex', address = 64, ended_by = 'task', by_outsider_id = 1")
#define HANDED_OVER SLEEPS("W", "syscall = 'futex', ended_by = 'task', by_thread_id = 2")
#define GO "INSERT INTO processors VALUES (1, 0, 2, 'runtime');"
#define THROTTLED                                                                                  \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('throttle', 'sampled', 0);"         \
    "INSERT INTO throttle VALUES (1, 304e6, 505e6, 192e6, 2e6, 50e6);"

#define ANSWERED(count, us)                                                                        \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('requests', 'exact', 0);"           \
    "INSERT INTO histogram SELECT 'requests', NULL, NULL, 1, 0, max(end_ns), " #us "000, " #us     \
    "999, " #count ", NULL FROM thread;"
#define QUICK ANSWERED(1000, 200)
#define ROW(values)                                                                                \
    "INSERT INTO request (process_id, listener_id, connection, start_ns, read_ns, end_ns, "        \
    "reader_id, sender_id, outcome, quick_before) VALUES (1, 1, " values ");"
// In milliseconds.
#define REQUEST(connection, thread, start, read, end, quick)                                       \
    ROW(#connection ", " #start "000000, " #read "000000, " #end "000000, " #thread ", " #thread   \
                    ", 'answered', " #quick)
#define VICTIM(connection, start, end) REQUEST(connection, 1, start, end, end, 50)
#define UNREAD(connection, start, end)                                                             \
    ROW(#connection ", " #start "000000, NULL, " #end "000000, NULL, NULL, 'waiting', 50")

// A gap in the answer of thread 1 to a request that came at `start`, and had a send at `replied`.
#define GAP_OF(weight, quick, start, replied, number, from, to)                                    \
    "INSERT INTO resumption VALUES (1, 1, 9, " #start "e6, " #start "e6, " #replied "e6, " #from   \
    "e6, " #to "e6, 1, 1, " #number ", " #weight ", " #quick ");"
#define GAP(number, from, to) GAP_OF(1, 0, 303, 304, number, from, to)
// The loop is a thread that serves one client.
#define OF_ONE_CLIENT SLEEPS("Q", "syscall = 'recvfrom', resource_id = 8")
#define NAPS SLEEPS("T", "syscall = 'nanosleep', resource_id = 5, ended_by = 'timer'")
#define AWAITS SLEEPS("W", "syscall = 'futex', resource_id = 5, ended_by = 'timer'")

struct story {
    const char *why;
    const char *threads[4], *sql;
    const char *findings; // their codes, in order
    const char *spikes;   // length in ms, evidence and requests of each
    const char *words;    // a pattern for the first finding's summary
    const char *pauses;
};

static json_t *result_of(const struct story *story)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *sql = g_strconcat(SERVER, story->sql, NULL);
    g_autofree char *pauses = story->pauses ? scene_expand(story->pauses) : NULL;
    struct scene scene = {pauses, .sql = sql, .long_waits = true};
    for (size_t i = 0; i < G_N_ELEMENTS(story->threads) && story->threads[i]; i++) {
        g_ptr_array_add(lines, scene_expand(story->threads[i]));
        scene.threads[i] = lines->pdata[i];
    }
    return scene_json(&scene, NULL);
}

static void assert_path_adds_up(const json_t *spike)
{
    const json_t *path = json_object_get(spike, "path");
    int64_t at_ns = member_integer(spike, "start_ns");
    for (size_t i = 0; i < json_array_size(path); i++) {
        g_assert_cmpint(member_integer(json_array_get(path, i), "start_ns"), ==, at_ns);
        at_ns = member_integer(json_array_get(path, i), "end_ns");
    }
    g_assert_cmpint(at_ns, ==, member_integer(spike, "end_ns"));
}

static void check(const void *data)
{
    const struct story *story = data;
    g_autoptr(json_t) result = result_of(story);
    g_autoptr(GString) codes = g_string_new(NULL), spikes = g_string_new(NULL);
    const json_t *list = json_object_get(result, "findings");
    for (size_t i = 0; i < json_array_size(list); i++)
        g_string_append_printf(codes, "%s%s", i ? " " : "",
                               member_text(json_array_get(list, i), "code"));
    list = json_object_get(result, "spikes");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *spike = json_array_get(list, i);
        int64_t requests = member_integer(spike, "requests");
        g_string_append_printf(spikes, "%s%d %s", i ? ", " : "",
                               (int)(scene_ms(spike, "end_ns") - scene_ms(spike, "start_ns")),
                               member_text(spike, "evidence"));
        if (requests != NONE)
            g_string_append_printf(spikes, " %d", (int)requests);
        assert_path_adds_up(spike);
    }
    const char *summary = scene_text(result, "findings/0/summary");
    g_test_message("%s", summary ? summary : "no finding");
    g_assert_cmpstr(codes->str, ==, story->findings);
    g_assert_cmpstr(spikes->str, ==, story->spikes);
    if (story->words)
        g_assert_true(summary && g_pattern_match_simple(story->words, summary));
}

// The trouble of a LOOP begins at 304 ms.
#define FELT QUICK VICTIM(1, 305, 504) VICTIM(2, 350, 504)

static const struct story stories[] = {
    // Each cause.
    {"code",
     {LOOP("100m100c")},
     FELT,
     "blocked.code",
     "199 requests 2",
     "1 spike kept 2 requests waiting for 199 ms *Thread 100 was running in collect < main.*"},
    {"disk",
     {LOOP("200D")},
     ON(2) FELT,
     "blocked.disk",
     "199 requests 2",
     "*waiting for the disk (/log) in rt.sleep < flush < collect*"},
    {"pipe", {LOOP("200D")}, ON(3) FELT, "blocked.pipe", "199 requests 2"},
    {"peer", {LOOP("200D")}, ON(4) FELT, "blocked.peer", "199 requests 2", "*peer 10.0.0.1:5432*"},
    {"timer", {LOOP("200D")}, ON(5) FELT, "blocked.timer", "199 requests 2"},
    {"child", {LOOP("200D")}, ON(6) FELT, "blocked.child", "199 requests 2"},
    {"kernel-lock",
     {LOOP("200D")},
     ON(7) FELT,
     "blocked.kernel-lock",
     "199 requests 2",
     "*mmap_lock*"},
    {"no-cause-has-most",
     {LOOP("70D1w69T60m")},
     ON(2) SLEEPS("T", "resource_id = 4") FELT,
     "blocked.unknown",
     "199 requests 2"},
    {"a-cpu-that-the-host-took",
     {LOOP("200m")},
     "DELETE FROM sample WHERE time_ns BETWEEN 306e6 AND 503e6;" FELT,
     "blocked.unknown",
     "199 requests 2"},
    {"the-waiters-tell-more-than-the-holder",
     {LOOP("210T"), CALM "13Q1w195W1w" CALM "9Q"},
     SLEEPS("T", "resource_id = 5, ended_by = 'timer'") SLEEPS(
         "W",
         "syscall = 'futex', ended_by = 'task', by_thread_id = 1") "UPDATE long_wait SET end_ns = "
                                                                   "508e6 WHERE resource_id = "
                                                                   "5;" QUICK REQUEST(1, 1, 304,
                                                                                      304, 514, 0)
                                                                       REQUEST(2, 2, 314, 314, 510,
                                                                               50),
     "blocked.lock",
     "210 requests 2",
     "*blocked in rt.wait < checkpoint*for thread 100, which was asleep on a timer in *tick*"},
    {"a-holder's-own-slow-request-is-no-wait-for-the-lock",
     {CALM "3Q1w210T1w" LOOP("300T"), CALM "13Q1w195W1w" CALM CALM CALM "9Q"},
     SLEEPS("T", "resource_id = 5, ended_by = 'timer'")
         SLEEPS("W", "syscall = 'futex', ended_by = 'task', by_thread_id = 1")
             SCENE_WAIT(1, 514, "end_ns = 508e6") QUICK REQUEST(1, 1, 304, 304, 514, 0)
                 REQUEST(2, 2, 314, 314, 510, 50) REQUEST(1, 1, 819, 819, 1119, 50),
     "blocked.lock blocked.timer",
     "300 requests 1, 210 requests 2",
     "*1 spike*210 ms*blocked in rt.wait < checkpoint*"},
    {"a-long-request-does-not-absorb-the-waits-for-another-that-does-the-same",
     {LOOP("900T"), CALM "103Q1w210T1w" CALM CALM CALM "9Q",
      CALM "113Q1w195W1w" CALM CALM CALM "9Q"},
     NAPS SLEEPS("W", "syscall = 'futex', ended_by = 'task', by_thread_id = 2")
         SCENE_WAIT(2, 614, "end_ns = 608e6") QUICK REQUEST(1, 1, 304, 304, 1204, 50)
             REQUEST(3, 3, 414, 414, 610, 50),
     "blocked.timer blocked.lock",
     "900 requests 1, 196 requests 1"},
    {"nor-a-wait-of-unknown-cause",
     {LOOP("900T"), CALM "113Q1w195W1w" CALM CALM CALM "9Q"},
     NAPS QUICK REQUEST(1, 1, 304, 304, 1204, 50) REQUEST(3, 2, 414, 414, 610, 50),
     "blocked.timer blocked.unknown",
     "900 requests 1, 196 requests 1"},
    {"nor-one-that-ends-shortly-before-it",
     {LOOP("900T"), CALM CALM CALM "153Q1w59W1w" CALM "9Q"},
     NAPS QUICK REQUEST(1, 1, 304, 304, 1204, 50) REQUEST(3, 2, 1054, 1054, 1114, 50),
     "blocked.timer blocked.unknown",
     "900 requests 1, 60 requests 1"},
    {"a-request-that-still-waited-when-last-seen-did-not-end-early",
     {LOOP("900T")},
     NAPS QUICK REQUEST(1, 1, 304, 304, 1204, 50)
         ROW("2, 400e6, 401e6, 700e6, NULL, NULL, 'waiting', 50"),
     "blocked.timer",
     "900 requests 2"},
    {"nor-another-stall-however-many-are-held-up",
     {LOOP("900T"), CALM "113Q1w195D1w" CALM CALM CALM "9Q"},
     NAPS ON(2) QUICK REQUEST(
         3, 2, 414, 414, 610,
         50) "WITH RECURSIVE n(i) AS (SELECT 10 UNION SELECT i + 1 FROM n LIMIT 40) "
             "INSERT INTO request (process_id, listener_id, connection, start_ns, read_ns, end_ns, "
             "reader_id, sender_id, outcome) SELECT 1, 1, i, 304e6, 1204e6, 1204e6, 1, 1, "
             "'answered' FROM n;",
     "blocked.timer blocked.disk",
     "900 requests 40, 196 requests 1",
     "*Thread 100 was asleep on a timer*"},
    {"a-client's-thread-holds-a-lock-while-idle",
     {LOOP("200W"), CALM "203Q1w" CALM "5Q"},
     HANDED_OVER FELT,
     "blocked.lock",
     "199 requests 2",
     "*for thread 101, which was idle*"},
    {"a-pool's-worker-does-not",
     {LOOP("200W"), "60(4P1j)203P1j60(4P1j)5P"},
     HANDED_OVER SLEEPS(
         "P", "syscall = 'futex', address = 64, ended_by = 'task', by_outsider_id = 1") FELT,
     "blocked.unknown",
     "199 requests 2"},
    {"one-short-spike-does-not-speak-for-a-long-one",
     {LOOP("30W1w" CALM "3Q1w200W"), CALM "33Q1w" CALM "206Q" CALM},
     SLEEPS("W", "syscall = 'futex'") SCENE_WOKEN(1, 334, 2) QUICK VICTIM(1, 304, 334)
         VICTIM(1, 639, 839),
     "blocked.unknown",
     "200 requests 1, 30 requests 1"},
    {"generated-code-leaves-by-a-stub",
     {LOOP("200X")},
     "INSERT INTO module (id, path, kind) VALUES (9, '[jit]', 'jit');"
     "UPDATE symbol SET module_id = 9 WHERE name = 'script';" SLEEPS("X", "resource_id = 6") FELT,
     "blocked.child",
     "199 requests 2",
     "*in rt.spawn < ... < script*"},
    {"starved-pool",
     {LOOP("200D"), LOOP("200D")},
     QUEUE ON(4) QUICK REQUEST(1, 1, 304, 304, 505, 0) REQUEST(2, 2, 304, 304, 505, 0)
         VICTIM(3, 310, 505),
     "blocked.pool",
     "201 requests 3",
     "*All 2 workers*10.0.0.1:5432*"},
    {"one-slow-worker",
     {LOOP("200D"), CALM CALM "41(4Q1w)4Q"},
     QUEUE ON(4) QUICK REQUEST(1, 1, 304, 304, 505, 0),
     "blocked.peer",
     "201 requests 1"},

    // One finding for each cause, and one for each stall.
    {"one-cause",
     {LOOP("50D1w" CALM "3Q1w80D")},
     ON(3) QUICK VICTIM(1, 304, 354) VICTIM(1, 659, 739),
     "blocked.pipe",
     "80 requests 1, 50 requests 1",
     "2 spikes kept 2 requests waiting, for 130 ms in all*"},
    {"ranked-by-waiting",
     {LOOP("50D1w" CALM "3Q1w80m")},
     ON(3) QUICK VICTIM(1, 304, 354) VICTIM(2, 305, 354) VICTIM(1, 659, 739),
     "blocked.pipe blocked.code",
     "80 requests 1, 50 requests 2"},
    {"unfelt-comes-last",
     {LOOP("50D1w" CALM "3Q1w300T")},
     ON(3) SLEEPS("T", "resource_id = 5") QUICK VICTIM(1, 304, 354),
     "blocked.pipe blocked.timer",
     "302 turns 0, 50 requests 1"},
    {"a-pause-tells-it",
     {LOOP("200m")},
     FELT,
     "pause",
     "200 pause 2",
     "*1 spike kept 2 requests waiting*",
     "304 200p"},
    {"rivals",
     {LOOP("45^1w4Q40^")},
     BEHIND_HOG QUICK VICTIM(1, 304, 349) VICTIM(1, 354, 394),
     "runqueue",
     "45 requests 1, 40 requests 1",
     "*hog*"},
    {"faults", {"100(3Q2w1f)"}, "", "fault", ""},
    {"faults-that-no-request-felt", {"100(3Q2w1f)"}, QUICK, "", ""},
    {"a-hiccup-is-listed-only",
     {LOOP("25^")},
     BEHIND_HOG QUICK VICTIM(1, 304, 329),
     "",
     "25 requests 1"},
    {"a-brief-fault-of-its-own",
     {LOOP("25D")},
     ON(5) QUICK VICTIM(1, 304, 329),
     "blocked.timer",
     "25 requests 1"},

    // The evidence.
    {"turns", {LOOP("200D")}, ON(3), "blocked.pipe", "202 turns", "1 spike kept work waiting*"},
    {"the-client-tells-the-length",
     {LOOP("200D")},
     ON(3) QUICK VICTIM(1, 420, 504),
     "blocked.pipe",
     "84 requests 1"},
    {"a-hang",
     {CALM "3Q1w900D"},
     ON(3) QUICK UNREAD(1, 310, 1204) UNREAD(2, 700, 1204),
     "blocked.pipe",
     "894 requests 2",
     "*had not ended*"},
    {"its-own-median",
     {LOOP("900D")},
     ON(3) ANSWERED(1000, 450000) VICTIM(1, 305, 1204),
     "blocked.pipe",
     "899 requests 1"},
    {"an-asynchronous-handler",
     {LOOP("1w")},
     QUICK REQUEST(1, 1, 100, 100, 400, 50),
     "blocked.unknown",
     "300 requests 1"},
    {"has-a-hint-from-a-sleep-that-coincides-and-none-from-a-longer-one",
     {LOOP("401w"), LOOP("401D"), LOOP("70w200T131w")},
     ON(3) SLEEPS("T", "resource_id = 5, ended_by = 'timer'")
         GO QUICK REQUEST(1, 1, 374, 374, 574, 50),
     "blocked.unknown",
     "200 requests 1",
     "*meanwhile*timer*"},
    {"does-not-hide-a-stall-inside-it",
     {LOOP("60D")},
     ON(3) QUICK REQUEST(1, 1, 100, 100, 600, 50) VICTIM(2, 305, 364),
     "blocked.unknown blocked.pipe",
     "500 requests 1, 59 requests 1"},
    {"a-goroutine-is-not-its-thread",
     {LOOP("200m")},
     GO QUICK REQUEST(1, 1, 304, 304, 505, 50),
     "blocked.unknown",
     "201 requests 1"},
    {"a-quota-holds-up-a-goroutine-whose-last-thread-slept",
     {LOOP("200Q"), LOOP("4(48-2w)")},
     GO QUICK THROTTLED REQUEST(1, 1, 304, 304, 505, 50),
     "throttle",
     "201 requests 1"},
    {"and-does-not-if-another-thread-runs-meanwhile",
     {LOOP("200Q"), LOOP("4(48-2w)"), LOOP("200v")},
     GO QUICK THROTTLED REQUEST(1, 1, 304, 304, 505, 50),
     "blocked.unknown throttle",
     "201 requests 1"},
    {"a-quota-holds-up-one-whose-connection-has-been-slow",
     {LOOP("200Q"), LOOP("4(48-2w)")},
     GO QUICK THROTTLED REQUEST(1, 1, 304, 304, 505, 0),
     "throttle",
     "201 requests 1"},
    {"a-long-poll-outlasts-a-quota",
     {LOOP("200Q"), LOOP("4(48-2w)")},
     GO QUICK THROTTLED REQUEST(1, 1, 304, 304, 605, 0),
     "throttle",
     ""},
    {"goroutines-of-new-connections",
     {LOOP("1w")},
     GO QUICK REQUEST(1, 1, 100, 100, 300, 0) REQUEST(2, 1, 150, 150, 300, 0)
         REQUEST(3, 1, 200, 200, 301, 0),
     "blocked.unknown",
     "200 requests 3"},

    // Gaps between an answer's sends.
    {"work-between-sends",
     {LOOP("200m")},
     QUICK GAP(1, 304, 504),
     "blocked.code",
     "201 requests 1"},
    {"a-slow-beginning-is-the-same-request",
     {LOOP("200m")},
     QUICK REQUEST(9, 1, 303, 303, 404, 0) GAP_OF(1, 0, 303, 404, 1, 404, 504),
     "blocked.code",
     "201 requests 1"},
    {"a-nap-between-sends",
     {LOOP("200T")},
     OF_ONE_CLIENT NAPS QUICK GAP(1, 304, 504),
     "blocked.timer",
     "201 requests 1"},
    {"a-push-after-it-adds-nothing",
     {LOOP("200m")},
     QUICK GAP(1, 304, 504) GAP(2, 504, 600),
     "blocked.code",
     "201 requests 1"},
    {"a-condition-on-a-quick-connection",
     {LOOP("200W")},
     OF_ONE_CLIENT AWAITS QUICK GAP_OF(1, 50, 303, 304, 1, 304, 504),
     "blocked.timer",
     "201 requests 1"},
    {"the-next-answer-is-no-pace",
     {LOOP("100T1w100T")},
     OF_ONE_CLIENT NAPS QUICK GAP(1, 304, 404) REQUEST(9, 1, 404, 404, 405, 0),
     "blocked.timer",
     "101 requests 1"},
    {"a-push", {LOOP("1w")}, QUICK GAP(1, 304, 504), "", ""},
    {"a-dense-stream-does-not-lengthen-a-stall",
     {LOOP("200m")},
     QUICK VICTIM(1, 305, 504) GAP_OF(1, 0, 170, 170, 1, 304, 504),
     "blocked.code",
     "199 requests 1"},
    {"a-push-does-not-lengthen-a-stall",
     {LOOP("200m")},
     QUICK VICTIM(1, 305, 504) GAP(1, 304, 650),
     "blocked.code",
     "199 requests 1"},
    {"answers-that-all-take-so-long",
     {LOOP("60m")},
     QUICK GAP(1, 304, 364) GAP_OF(900, 0, 100, 100, 1, 100, 160),
     "",
     ""},

    // No spike.
    {"a-paced-answer",
     {LOOP("100T1w100T")},
     OF_ONE_CLIENT NAPS QUICK REQUEST(9, 1, 303, 303, 304, 0) GAP(1, 304, 404) GAP(2, 404, 505),
     "",
     ""},
    {"long-polls",
     {LOOP("1w")},
     QUICK REQUEST(1, 1, 10, 10, 300, 0) REQUEST(1, 1, 301, 301, 600, 1)
         REQUEST(2, 1, 10, 10, 300, 0) REQUEST(3, 1, 10, 10, 300, 0),
     "",
     ""},
    {"a-long-poll-does-not-lengthen-a-stall",
     {LOOP("60D")},
     ON(3) QUICK REQUEST(1, 1, 10, 10, 600, 0) VICTIM(2, 305, 364),
     "blocked.pipe",
     "59 requests 1"},
    {"half-a-request",
     {LOOP("1w")},
     QUICK ROW("1, 10e6, 10e6, 600e6, 1, NULL, 'waiting', 50"),
     "",
     ""},
    {"a-slow-client", {LOOP("200D")}, ON(8), "", ""},
    {"a-saturated-loop", {"1Q600w"}, ANSWERED(1000, 15000) VICTIM(1, 100, 140), "", ""},
    {"a-background-thread",
     {LOOP("200w"), LOOP("200D")},
     ON(2) ANSWERED(1000, 200) "DELETE FROM sample WHERE time_ns BETWEEN 304e6 AND 505e6;",
     "",
     ""},
    {"a-stray-request-to-another-thread-does-not-hide-a-loop",
     {LOOP("200D"), LOOP("8w192Q")},
     ON(4) ANSWERED(1, 9000) REQUEST(1, 2, 303, 303, 312, 0),
     "blocked.peer",
     "202 turns"},
    {"a-batch-job", {"300w200D300v"}, ON(2), "", ""},
};

// Each of 30 requests waits 15 ms for the lock, or for its own call.
static void test_steady(void)
{
    static const char rows[] =
        ANSWERED(30, 15000) "INSERT INTO request (process_id, listener_id, connection, start_ns, "
                            "read_ns, end_ns, reader_id, sender_id, outcome) SELECT 1, 1, 1, "
                            "start_ns, start_ns, end_ns, 1, 1, 'answered' FROM long_wait WHERE "
                            "stack_id = " SCENE_STACK("W") ";";
    g_autofree char *lock = g_strconcat(SLEEPS("W", "syscall = 'futex'"), rows, NULL);
    g_autofree char *call = g_strconcat(SLEEPS("W", "resource_id = 4"), rows, NULL);
    check(&(struct story){"",
                          {"30(4Q1w15W1w)4Q"},
                          lock,
                          "blocked.unknown",
                          "",
                          "Requests were steadily slow*asleep in rt.wait < checkpoint*"});
    check(&(struct story){"", {"30(4Q1w15W1w)4Q"}, call, "", ""});

    // A third of each on a lock is enough to be told, though not to be blamed.
    g_autofree char *mixed = g_strconcat(lock, "UPDATE request SET end_ns = end_ns + 10e6;", NULL);
    check(&(struct story){"",
                          {"30(4Q1w5W11w)4Q"},
                          mixed,
                          "blocked.unknown",
                          "",
                          "Requests were steadily slow*asleep in rt.wait < checkpoint*"});
    check(&(struct story){"", {"30(4Q1w2W14w)4Q"}, mixed, "", ""});

    // If that lock has a convoy, its finding tells of them. One of another lock does not.
    g_autofree char *convoy = g_strconcat(
        mixed,
        "DELETE FROM request WHERE end_ns - start_ns != 15e6;"
        "INSERT INTO coverage (source, evidence, start_ns) VALUES ('locks', 'sampled', 0);"
        "UPDATE long_wait SET syscall = 'futex', address = 4096 WHERE thread_id > 1;"
        "UPDATE sample SET address = 4096, wait = iif(stack_id = " SCENE_STACK(
            "v") ", 0, 3)"
                 " WHERE thread_id > 1;",
        NULL);
    check(&(struct story){"", {"30(4Q1w5W11w)4Q", "63(9W1v)", "4v62(9W1v)"}, convoy, "convoy", ""});
    check(&(struct story){
        "", {"30(4Q1w5W11w)4Q", "63(9D1v)", "4v62(9D1v)"}, convoy, "blocked.unknown convoy", ""});
}

#define SLEEPS_ON_A_LOCK(letter)                                                                   \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('locks', 'sampled', 0);"            \
    "UPDATE sample SET address = 4096, wait = 3 WHERE stack_id = " SCENE_STACK(letter) ";"

// The last two threads queue for the lock that the second holds once, for 60 ms, against the loop.
static void test_a_long_hold_in_a_convoy(void)
{
    static const char rows[] =
        HANDED_OVER QUICK VICTIM(1, 304, 364) SLEEPS("W", "address = 4096") SLEEPS_ON_A_LOCK("W");
    struct story story = {
        "",
        {LOOP("60W"), "300P64m305P", "30(9W1v)66W30(9W1v)", "4v29(9W1v)76W29(9W1v)"},
        rows,
        "blocked.lock convoy.asleep",
        "60 requests 1"};
    check(&story);

    // With 16 victims, that hold is most of the waiting.
    static const char twice[] = "INSERT INTO request SELECT * FROM request;";
    g_autofree char *crowd = g_strconcat(rows, twice, twice, twice, twice, NULL);
    story.sql = crowd;
    story.findings = "blocked.lock";
    story.spikes = "60 requests 16";
    check(&story);
}

#define A_TASK_WAITS                                                                               \
    "INSERT INTO lock_wait VALUES ('runtime-locks', 1, NULL, 304e6, 504e6, 200e6, 4096, "          \
    "NULL, " SCENE_STACK("W") ", 1, NULL, 'waker');"

// A runtime's lock is never held from outside its process.
static void test_a_task_whose_holder_is_unknown(void)
{
    g_autoptr(json_t) result =
        result_of(&(struct story){"", {"670P"}, GO QUICK VICTIM(1, 304, 504) A_TASK_WAITS});
    g_assert_cmpstr(scene_text(result, "findings/0/code"), ==, "blocked.lock");
    g_assert_nonnull(strstr(scene_text(result, "findings/0/advice"), "--budget"));
}

// Only samples tell of sleeps this short, and they cannot tell one turn from many.
static void test_a_run_of_short_sleeps(void)
{
    g_autofree char *line = scene_expand("60(12Q1w)1w30(3D1m)1w60(12Q1w)12Q");
    struct scene scene = {
        NULL, {line}, SERVER SLEEPS_ON_A_LOCK("D"), .long_waits = true, .threshold_ms = 10};
    g_autoptr(json_t) unwatched = scene_json(&scene, NULL);
    g_assert_cmpuint(json_array_size(scene_at(unwatched, "spikes")), ==, 1);
    scene.sql = SERVER SLEEPS_ON_A_LOCK("D") QUICK REQUEST(1, 1, 100, 100, 110, 50);
    g_autoptr(json_t) watched = scene_json(&scene, NULL);
    g_assert_cmpuint(json_array_size(scene_at(watched, "spikes")), ==, 0);
}

// A turn may still be a spike that nobody felt, but none of these is a slow request.
static void test_streams(void)
{
    static const struct story streams[] = {
        {"one that goes on", {LOOP("100T1w100T")}, OF_ONE_CLIENT NAPS QUICK GAP(1, 304, 404)},
        {"one whose beginning is lost", {LOOP("200m")}, QUICK GAP(2, 304, 504)},
        {"a long poll", {LOOP("200W")}, OF_ONE_CLIENT AWAITS QUICK GAP(1, 304, 504)},
        {"a slow client", {LOOP("200D")}, ON(8) QUICK GAP(1, 304, 504)},
        {"a goroutine's", {LOOP("200m")}, GO QUICK GAP(1, 304, 504)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++) {
        g_test_message("%s", streams[i].why);
        g_autoptr(json_t) result = result_of(&streams[i]);
        const json_t *requests = json_object_get(result, "requests");
        g_assert_cmpint(member_integer(requests, "max_ns"), <, NS_PER_MS);
        g_assert_cmpint(member_integer(requests, "resumed"), ==, 1);
    }
}

static void test_an_answer_counts_once(void)
{
    g_autoptr(json_t) result =
        result_of(&(struct story){"", {LOOP("200m")}, QUICK GAP_OF(20, 0, 303, 304, 1, 304, 504)});
    const json_t *requests = json_object_get(result, "requests");
    g_assert_cmpint(member_integer(requests, "count"), ==, 1000);
    g_assert_cmpint(member_integer(requests, "p50_ns"), <, NS_PER_MS);
    g_assert_cmpint(member_integer(requests, "p99_ns"), ==, 201 * NS_PER_MS);
    g_assert_cmpint(member_integer(requests, "resumed"), ==, 0);
}

// As `compare` reads each block of a run.
static void test_a_span_has_the_whole_answer(void)
{
    g_autofree char *line = scene_expand(LOOP("200m"));
    g_autoptr(Recording) recording = scene_load(&(struct scene){
        NULL, {line}, SERVER QUICK GAP_OF(20, 0, 303, 304, 1, 304, 504), .long_waits = true});
    g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
    struct latency latency =
        requests_latency(requests_of(service->subject), recording, recording->range);
    g_assert_cmpint(latency.count, ==, 1000);
    g_assert_cmpint(latency.p99_ns, ==, 201 * NS_PER_MS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_set_nonfatal_assertions();
    for (size_t i = 0; i < G_N_ELEMENTS(stories); i++) {
        g_autofree char *path = g_strconcat("/spikes/", stories[i].why, NULL);
        g_test_add_data_func(path, &stories[i], check);
    }
    g_test_add_func("/spikes/short-sleeps", test_a_run_of_short_sleeps);
    g_test_add_func("/spikes/hold-in-convoy", test_a_long_hold_in_a_convoy);
    g_test_add_func("/spikes/unknown-task-holder", test_a_task_whose_holder_is_unknown);
    g_test_add_func("/spikes/steady", test_steady);
    g_test_add_func("/spikes/streams", test_streams);
    g_test_add_func("/spikes/counted-once", test_an_answer_counts_once);
    g_test_add_func("/spikes/span", test_a_span_has_the_whole_answer);
    return g_test_run();
}
