#include "analyzers/spikes/path.h"

#include "analyzers/pauses/attribution.h"
#include "analyzers/service.h"
#include "schema/reader.h"
#include "tests/unit/scene.h"

#define ENDED(thread, ms, by) SCENE_WAIT(thread, ms, "ended_by = '" by "'")
#define OUTSIDER(thread, ms, name)                                                                 \
    "INSERT INTO outsider VALUES (1, 7, '" name                                                    \
    "', NULL, 0);" SCENE_WAIT(thread, ms, "ended_by = 'task', by_outsider_id = 1")
#define ON(thread, ms, kind)                                                                       \
    "INSERT INTO resource (id, kind) VALUES (1, '" kind                                            \
    "');" SCENE_WAIT(thread, ms, "resource_id = 1")
#define ONE_WORD "UPDATE long_wait SET address = 4096 WHERE stack_id = " SCENE_STACK("W") ";"
#define OWNED(thread, ms, by) SCENE_WAIT(thread, ms, "ended_by = 'nothing', by_thread_id = " #by)
// Each thread's sleep in W is for a mutex of its own.
#define MUTEXES                                                                                    \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('locks', 'sampled', 0);"            \
    "UPDATE sample SET wait = 3, address = 8 * thread_id WHERE stack_id = " SCENE_STACK(           \
        "W") ";"                                                                                   \
             "UPDATE long_wait SET address = 8 * thread_id WHERE stack_id = " SCENE_STACK("W") ";"
#define OWN_PROCESS(thread)                                                                        \
    "INSERT INTO process (id, pid, name, start_ns) VALUES (2, 200, 'other', 0);"                   \
    "UPDATE thread SET process_id = 2 WHERE id = " #thread ";"

static const char end_marks[] = {
    [PATH_END_UNKNOWN] = '?',    [PATH_END_CODE] = 'c',    [PATH_END_PAUSE] = 'p',
    [PATH_END_FREEZE] = 'f',     [PATH_END_RIVAL] = 'r',   [PATH_END_QUOTA] = 'q',
    [PATH_END_TIMER] = 't',      [PATH_END_DEVICE] = 'd',  [PATH_END_OUTSIDER] = 'o',
    [PATH_END_IDLE_WAKER] = 'i', [PATH_END_NOT_YET] = 'n', [PATH_END_CYCLE] = '@'};

static struct span in_ms(int64_t start_ms, int64_t end_ms)
{
    return (struct span){start_ms * NS_PER_MS, end_ms * NS_PER_MS};
}

// Checks what holds for every path, and draws it as a scene is: a line of its threads, a slash, and
// a line of its ends. Where nothing is known, the end is a space.
static char *draw(struct analysis *analysis, uint32_t thread_id, struct span span)
{
    g_autoptr(Path) path = path_of(analysis, thread_id, span);
    g_autoptr(Tally) charges = tally_new();
    g_autoptr(GString) ends = g_string_new("/");
    GString *threads = g_string_new(NULL);
    int64_t done_ns = span.start_ns;
    for (guint i = 0; i < path->steps->len; i++) {
        const struct path_step *step = &g_array_index(path->steps, struct path_step, i);
        g_assert_cmpint(step->start_ns, ==, done_ns);
        g_assert_cmpint(step->end_ns, >, done_ns);
        done_ns = step->end_ns;
        path_step_charge(analysis, step, charges);
        uint32_t waiter_id = step->thread_id;
        for (const struct path_link *link = step->link; link; link = link->from) {
            g_assert_true(step->end == PATH_END_PAUSE || link->waker_id == waiter_id);
            g_assert_true(link->start_ns <= step->start_ns && step->end_ns <= link->end_ns);
            waiter_id = link->thread_id;
        }
        g_assert_true(step->end == PATH_END_PAUSE || waiter_id == thread_id);
        while (span.start_ns + (int64_t)threads->len * NS_PER_MS + NS_PER_MS / 2 < done_ns) {
            g_string_append_c(threads, (char)('0' + step->thread_id));
            g_string_append_c(ends, step->state == PATH_UNATTRIBUTED ? ' ' : end_marks[step->end]);
        }
    }
    g_assert_cmpint(done_ns, ==, span.end_ns);
    g_assert_cmpint(tally_total(charges), ==, span_length(span));
    return g_string_free(g_string_append(threads, ends->str), false);
}

// clang-format off
static const struct {
    const char *why;
    struct scene scene;
    const char *threads, *ends; // of the first thread's path
} cases[] = {
    {"a waker that ran, waited for a CPU and slept on a timer",
     {NULL, {"wwWWWWWWWWWWww",
             "vvvv---TTTvvvv"},
      SCENE_WOKEN(1, 12, 2) OUTSIDER(2, 7, "hog") ENDED(2, 10, "timer")},
             "11222222222211",
             "ccccrrrtttcccc"},
    {"the owners of the GIL, by their samples",
     {NULL, {"vvWWWWWWWWvv",
             "wwwwww......",
             "......wwwwww"},
      "INSERT INTO coverage (source, evidence, start_ns) VALUES ('locks', 'sampled', 0);"
      "UPDATE sample SET wait = 7, address = 4096 WHERE stack_id = " SCENE_STACK("W") ";"
      "UPDATE sample SET wait = 0, address = 4096, time_ns = time_ns - 500000"
      "  WHERE stack_id = " SCENE_STACK("w") ";"},
             "112222333311",
             "cccccccccccc"},
    {"a waker in another process",
     {NULL, {"wwWWWWww",
             "vvvvvvvv"}, SCENE_WOKEN(1, 6, 2) OWN_PROCESS(2)},
             "11222211",
             "cccccccc"},
    {"an interrupt that landed on a busy thread",
     {NULL, {"wwQQQQww",
             "vvvvvvvv"}, ENDED(1, 6, "interrupt")},
             "11111111",
             "ccddddcc"},
    {"even if the row names that thread",
     {NULL, {"wwQQQQww",
             "vvvvvvvv"}, SCENE_WOKEN(1, 6, 2) ENDED(1, 6, "timer")},
             "11111111",
             "ccttttcc"},
    {"a process outside",
     {NULL, {"wwQQQQww"}, OUTSIDER(1, 6, "psql")},
             "11111111",
             "ccoooocc"},
    {"a kernel worker",
     {NULL, {"wwQQQQww"}, OUTSIDER(1, 6, "kworker/u8:1")},
             "11111111",
             "ccddddcc"},
    {"a thread that passed on the disk's answer",
     {NULL, {"wwDDDDww",
             "vvvvvvvv"}, SCENE_WOKEN(1, 6, 2) ON(1, 6, "disk")},
             "11111111",
             "ccddddcc"},
    {"a queue in which each wakes the next",
     {NULL, {"wwwWWWWWWWWWww",
             "wwWWWWWWWWwwww",
             "wWWWWWWWwwwwww",
             "TTTTTTvvvvvvvv"},
      SCENE_WOKEN(1, 12, 2) SCENE_WOKEN(2, 10, 3) SCENE_WOKEN(3, 8, 4) ENDED(4, 6, "timer")},
             "11144444332211",
             "ccctttcccccccc"},
    {"a waker that jumped the queue after the long holder had let go",
     {NULL, {"wwwWWWWWWWWWww",
             "wwWWWWWWwwwwww",
             "wwwwwwwwwwwwww",
             "TTTTTTvvvvvvvv"},
      ONE_WORD SCENE_WOKEN(1, 12, 3) SCENE_WOKEN(2, 8, 4) ENDED(4, 6, "timer")},
             "11144444333311",
             "ccctttcccccccc"},
    {"its twin, whose other waiter has the same address in another process",
     {NULL, {"wwwWWWWWWWWWww",
             "wwWWWWWWwwwwww",
             "wwwwwwwwwwwwww",
             "TTTTTTvvvvvvvv"},
      ONE_WORD OWN_PROCESS(2) SCENE_WOKEN(1, 12, 3) SCENE_WOKEN(2, 8, 4)},
             "11133333333311",
             "cccccccccccccc"},
    {"a timeout after which the wait went on",
     {NULL, {"wwWWWW-wWWWWww",
             "vvvvvvvvvvvvvv"}, ENDED(1, 6, "timer") SCENE_WOKEN(1, 12, 2)},
             "11222211222211",
             "cccccc?ccccccc"},
    {"one after which the thread waited for something else",
     {NULL, {"wwTTTT-wWWWWww",
             "vvvvvvvvvvvvvv"}, ENDED(1, 6, "timer") SCENE_WOKEN(1, 12, 2)},
             "11111111222211",
             "cctttt?ccccccc"},
    {"a waker that was born during the wait",
     {NULL, {"wwWWWWWWww",
             "     vvv"}, SCENE_WOKEN(1, 8, 2)},
             "1111122211",
             "cc???ccccc"},
    {"a waker that went to sleep before its wake-up had arrived",
     {NULL, {"wwWWWWWWwwww",
             "vvvvvvvQQQvv"}, SCENE_WOKEN(1, 8, 2) SCENE_WOKEN(2, 10, 1)},
             "112222211111",
             "ccccccc?cccc"},
    {"a cycle of wakers, which is no deadlock",
     {NULL, {"wwWWWWww",
             "vQQQQQvv",
             "vvvTTTvv"}, SCENE_WOKEN(1, 6, 2) SCENE_WOKEN(2, 6, 3) SCENE_WOKEN(3, 6, 1)},
             "11333311",
             "ccc???cc"},
    {"a wait that has not ended",
     {NULL, {"wwWWWWWW",
             "vvvvvvvv"}, ENDED(1, 8, "nothing")},
             "11111111",
             "ccnnnnnn"},
    {"one for a mutex that names its owner",
     {NULL, {"wwWWWWWW",
             "vvvvQQQQ"}, MUTEXES OWNED(1, 8, 2) ENDED(2, 8, "nothing")},
             "11222222",
             "ccccnnnn"},
    {"a word that is no lock's, and has no owner",
     {NULL, {"wwWWWWWW",
             "vvvvQQQQ"}, OWNED(1, 8, 2)},
             "11111111",
             "ccnnnnnn"},
    {"an owner that has let go since",
     {NULL, {"wwWWWWWW",
             "vvvvvvvv",
             "wWWWWwww"}, MUTEXES ONE_WORD OWNED(1, 8, 2) SCENE_WOKEN(3, 5, 2)},
             "11222111",
             "cccccnnn"},
    {"a deadlock",
     {NULL, {"wwWWWWWW",
             "vvvvWWWW"}, MUTEXES OWNED(1, 8, 2) OWNED(2, 8, 1)},
             "11222222",
             "cccc@@@@"},
    {"a waker that was frozen",
     {NULL, {"wwWWWWWWww",
             "vvv...vvvv"},
      SCENE_WOKEN(1, 8, 2)
      "INSERT INTO coverage (source, evidence, start_ns) VALUES ('freezes', 'exact', 0);"
      "INSERT INTO stall (thread_id, kind, start_ns, end_ns) VALUES (2, 'frozen', 3000000, 6000000);"},
             "1122222211",
             "cccfffcccc"},
    {"a pause",
     {       "   pppp   ",
            {"wwwmmmmwww",
             "vvvSSSSvvv"}},
             "1111111111",
             "cccppppccc"},
    {"a thread before its birth",
     {NULL, {"   www",
             "vvvvvv"}},
             "111111",
             "   ccc"},
};
// clang-format on

static void test_cases(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct scene scene = cases[i].scene;
        scene.long_waits = true;
        g_autoptr(Recording) recording = scene_load(&scene);
        g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
        g_autofree char *got = draw(service->subject, 1, recording->range);
        g_autofree char *want = g_strjoin("/", cases[i].threads, cases[i].ends, NULL);
        if (!g_str_equal(got, want)) {
            g_test_message("%s: %s, not %s", cases[i].why, got, want);
            g_test_fail();
        }
    }
}

// The first thread waits from 200 to 230 ms, until the second wakes it.
static void test_wakers_with_a_home(void)
{
    static const struct {
        const char *why, *waker, *colleague, *threads, *ends;
    } homes[] = {
        {"idle until its own work came", "40(4E1h)28E2h40(4E1h)", NULL, "28a2b", "28i2c"},
        {"blocked in the middle of its work", "40(4E1h)28Z2h40(4E1h)", NULL, "30b", "28t2c"},
        {"busy with a transaction of several requests", "40(4E1h)27k1E2h40(4E1h)", NULL, "27b1a2b",
         "27c1i2c"},
        {"a worker that had been busy with another job", "20(9P1j)27j1P2j20(9P1j)", "43(9P1j)",
         "28a2b", "28i2c"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(homes); i++) {
        g_test_message("%s", homes[i].why);
        g_autoptr(Recording) recording = scene_load(&(struct scene){
            NULL,
            {"200w30W200w", homes[i].waker, homes[i].colleague},
            "UPDATE long_wait SET ended_by = 'interrupt';"
            "UPDATE long_wait SET address = 64, ended_by = 'task', by_thread_id = 1 WHERE stack_id "
            "= " SCENE_STACK(
                "P") ";"
                     "UPDATE long_wait SET ended_by = 'timer' WHERE stack_id = " SCENE_STACK(
                         "Z") ";" SCENE_WOKEN(1, 230, 2),
            true});
        g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
        g_autofree char *got = draw(service->subject, 1, in_ms(200, 230));
        g_autofree char *threads = scene_expand(homes[i].threads),
                        *ends = scene_expand(homes[i].ends);
        g_autofree char *want =
            g_strjoin("/", g_strdelimit(g_strdelimit(threads, "a", '1'), "b", '2'), ends, NULL);
        g_assert_cmpstr(got, ==, want);
    }
}

static const char *site_of(const struct recording *recording, uint32_t stack_id)
{
    return recording->symbols[stack_site(recording, stack_id)].name;
}

static void test_chain_and_stacks(void)
{
    const struct scene scene = {NULL,
                                {"wWWWWWWWWWWWww", "vQQQQQQQQQQvvv", "mmmcmmm--cvvvv"},
                                SCENE_WOKEN(1, 12, 2) SCENE_WOKEN(2, 11, 3) OUTSIDER(3, 9, "hog")
                                    SCENE_WAIT(1, 12, "by_stack_id = " SCENE_STACK("v")),
                                true};
    g_autoptr(Recording) recording = scene_load(&scene);
    g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
    g_autoptr(Path) path = path_of(service->subject, 1, in_ms(1, 9));
    g_assert_cmpuint(path->steps->len, ==, 2);
    const struct path_step *steps = (const struct path_step *)path->steps->data;
    g_assert_cmpstr(site_of(recording, steps[0].stack_id), ==, "mark");
    g_assert_cmpstr(steps[1].on, ==, "hog");
    g_assert_cmpstr(site_of(recording, steps[0].link->stack_id), ==, "query");
    const struct path_link *first = path_first_link(&steps[0]);
    g_assert_cmpstr(site_of(recording, first->stack_id), ==, "checkpoint");
    g_assert_cmpstr(site_of(recording, first->waker_stack_id), ==, "other_work");

    g_autoptr(Tally) charges = tally_new();
    path_step_charge(service->subject, &steps[0], charges);
    path_step_charge(service->subject, &steps[1], charges);
    g_assert_cmpint(tally_get(charges, steps[0].stack_id), ==, 5 * NS_PER_MS);
    g_assert_cmpint(tally_get(charges, CHARGE_STARVED), ==, 2 * NS_PER_MS);
}

// The reference looks at one instant at a time, and searches every row each time.

static const struct long_wait *wait_at(const struct recording *recording, uint32_t thread_id,
                                       int64_t time_ns)
{
    for (size_t i = 0; i < recording->long_wait_count; i++) {
        const struct long_wait *wait = &recording->long_waits[i];
        if (wait->thread_id == thread_id && wait->start_ns <= time_ns && time_ns < wait->end_ns)
            return wait;
    }
    return NULL;
}

static const struct long_wait *slow_release(const struct recording *recording,
                                            const struct long_wait *sleep, int64_t time_ns)
{
    const struct long_wait *first = sleep, *next;
    for (int64_t at_ns = sleep->end_ns + NS_PER_MS;
         sleep->address && first->ended_by == ENDED_BY_TIMER &&
         (next = wait_at(recording, sleep->thread_id, at_ns)) && next->address == sleep->address;
         at_ns = next->end_ns + NS_PER_MS)
        first = next;
    for (size_t i = 0; sleep->address && i < recording->long_wait_count; i++) {
        const struct long_wait *wait = &recording->long_waits[i];
        if (wait->address == sleep->address && wait->ended_by == ENDED_BY_TASK &&
            wait->by_thread_id != sleep->thread_id && wait->end_ns > time_ns &&
            wait->end_ns < first->end_ns)
            first = wait;
    }
    return first;
}

// Returns the end's mark.
static char slow_step(const struct recording *recording, uint32_t *thread_id, int64_t time_ns)
{
    uint32_t seen = 0, waiter_id = 0;
    for (int64_t released_ns = INT64_MAX;;) {
        const struct long_wait *wait = wait_at(recording, *thread_id, time_ns);
        if (!wait)
            return 'c';
        if (wait->end_ns > released_ns) {
            *thread_id = waiter_id;
            return '?';
        }
        if (wait->state == OFF_CPU_RUNNABLE)
            return '?';
        const struct long_wait *release = slow_release(recording, wait, time_ns);
        if (release->ended_by != ENDED_BY_TASK)
            return release->ended_by == ENDED_BY_TIMER ? 't' : 'd';
        seen |= 1U << *thread_id;
        if (seen & 1U << release->by_thread_id)
            return '?';
        waiter_id = *thread_id;
        *thread_id = release->by_thread_id;
        released_ns = release->end_ns;
    }
}

// Each waiter's sleep is cut by a timeout, so that no link is half as long as the hold.
static void test_timeouts_do_not_break_a_hold(void)
{
    const struct scene scene = {NULL,
                                {"wWWWW-WWWWWWWWWWww", "wQQQQQQQQQ-QQQQvvv", "vTTTTTTTTTTTTvvvvv"},
                                ENDED(1, 5, "timer") ENDED(2, 10, "timer") ENDED(3, 13, "timer")
                                    SCENE_WOKEN(1, 16, 2) SCENE_WOKEN(2, 15, 3),
                                .long_waits = true};
    g_autoptr(Recording) recording = scene_load(&scene);
    g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
    g_autoptr(Path) path = path_of(service->subject, 1, recording->range);
    int64_t longest_ns = 0, unbroken_ns = 0;
    for (guint i = 0; i < path->links->len; i++) {
        const struct path_link *link = path->links->pdata[i];
        if (link->waker_id != 3)
            continue;
        longest_ns = MAX(longest_ns, link->end_ns - link->start_ns);
        unbroken_ns = MAX(unbroken_ns, link->unbroken_ns);
    }
    g_assert_cmpint(longest_ns, ==, 4 * NS_PER_MS);
    g_assert_cmpint(unbroken_ns, ==, 12 * NS_PER_MS);
}

enum { RANDOM_MS = 80, RANDOM_THREADS = 5 };

// Any thread may be said to end any sleep, so there are cycles too.
static char *random_line(GRand *random, int thread_id, GString *sql)
{
    GString *line = g_string_new("w");
    while (line->len < RANDOM_MS - 20) {
        char wait = g_rand_int_range(random, 0, 5) ? '.' : '-';
        for (int ms = g_rand_int_range(random, 1, 15); ms > 0; ms--)
            g_string_append_c(line, wait);
        int by = g_rand_int_range(random, -1, RANDOM_THREADS + 1);
        if (wait == '.')
            g_string_append_printf(sql,
                                   "UPDATE long_wait SET ended_by = '%s', by_thread_id = "
                                   "nullif(%d, 0), address = nullif(%d, 0)"
                                   " WHERE thread_id = %d AND end_ns = %zu000000;",
                                   by > 0    ? "task"
                                   : by == 0 ? "timer"
                                             : "interrupt",
                                   MAX(by, 0), 8 * g_rand_int_range(random, 0, 3), thread_id,
                                   line->len);
        for (int ms = g_rand_int_range(random, 1, 4); ms > 0; ms--)
            g_string_append_c(line, 'w');
    }
    while (line->len < RANDOM_MS)
        g_string_append_c(line, 'w');
    return g_string_free(line, false);
}

static void test_against_reference(void)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (guint32 seed = 0; seed < 100; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) sql = g_string_new(NULL);
        g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
        struct scene scene = {.long_waits = true};
        for (int i = 0; i < RANDOM_THREADS; i++) {
            g_ptr_array_add(lines, random_line(random, i + 1, sql));
            scene.threads[i] = lines->pdata[i];
        }
        scene.sql = sql->str;
        g_autoptr(Recording) recording = scene_load(&scene);
        g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
        for (uint32_t first_id = 1; first_id <= RANDOM_THREADS; first_id++) {
            int start_ms = g_rand_int_range(random, 0, 20), length_ms = RANDOM_MS - 20;
            char want[2 * RANDOM_MS] = "";
            want[length_ms] = '/';
            for (int ms = 0; ms < length_ms; ms++) {
                uint32_t thread_id = first_id;
                want[length_ms + 1 + ms] =
                    slow_step(recording, &thread_id, (start_ms + ms) * NS_PER_MS);
                want[ms] = (char)('0' + thread_id);
            }
            g_autofree char *got =
                draw(service->subject, first_id, in_ms(start_ms, start_ms + length_ms));
            g_assert_cmpstr(got, ==, want);
            g_string_append(all, got);
        }
    }
    for (const char *mark = "ctd?"; *mark; mark++)
        g_assert_nonnull(strchr(all->str, *mark));
}

// In each round all the threads queue, and each wakes the next after a millisecond. Returns the
// effort for the last one's path through all of the rounds.
static size_t effort_in_a_queue(int threads, int rounds, bool shares_a_word)
{
    g_autofree char *sql = g_strdup_printf(
        "INSERT INTO process (id, pid, name, start_ns) VALUES (1, 100, 'demo', 0);"
        "INSERT INTO coverage (source, evidence, start_ns) VALUES ('long-waits', 'exact', 0);"
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %1$d)"
        " INSERT INTO thread (id, process_id, tid, start_ns) SELECT i, 1, 99 + i, 0 FROM n;"
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < %2$d)"
        " INSERT INTO long_wait (thread_id, start_ns, end_ns, state, address, ended_by,"
        "                        by_thread_id)"
        " SELECT id, i * (%1$d + 1) * 1000000, (i * (%1$d + 1) + id) * 1000000, 'asleep',"
        "        nullif(%3$d, 0), iif(id > 1, 'task', 'timer'), nullif(id - 1, 0) FROM n, thread;",
        threads, rounds, shares_a_word ? 4096 : 0);
    g_autoptr(GError) error = NULL;
    g_autoptr(Reader) reader = reader_from_sql(NS_PER_MS * rounds * (threads + 1), sql, &error);
    g_assert_no_error(error);
    g_autoptr(Recording) recording = reader_load(reader, SPAN_ALL, &error);
    g_assert_no_error(error);
    g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
    g_autoptr(Path) path = path_of(service->subject, threads, recording->range);
    g_assert_cmpuint(path->steps->len, >=, (size_t)threads * rounds);
    g_assert_cmpuint(g_array_index(path->steps, struct path_step, 0).thread_id, ==, 1);
    return path->effort;
}

static void test_ten_times_the_data(void)
{
    for (int shares_a_word = 0; shares_a_word <= 1; shares_a_word++) {
        size_t effort = effort_in_a_queue(50, 20, shares_a_word);
        g_assert_cmpuint(effort_in_a_queue(500, 20, shares_a_word), <=, 12 * effort);
        g_assert_cmpuint(effort_in_a_queue(50, 200, shares_a_word), <=, 12 * effort);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/path/cases", test_cases);
    g_test_add_func("/path/wakers-with-a-home", test_wakers_with_a_home);
    g_test_add_func("/path/chain-and-stacks", test_chain_and_stacks);
    g_test_add_func("/path/timeouts-do-not-break-a-hold", test_timeouts_do_not_break_a_hold);
    g_test_add_func("/path/against-reference", test_against_reference);
    g_test_add_func("/path/ten-times-the-data", test_ten_times_the_data);
    return g_test_run();
}
