// Homes, duties, blocked time and long turns, on scenes.
#include "analyzers/spikes/turns.h"
#include "analyzers/timeline/timeline.h"
#include "tests/unit/scene.h"

#define STACK(letter) SCENE_STACK(letter)
// The sleeps at a letter's stack are in `call`, on a resource.
#define ON(letter, call, kind, name)                                                               \
    "INSERT INTO resource (kind, name) VALUES ('" kind "', " name ");"                             \
    "UPDATE long_wait SET syscall = '" call "', resource_id = last_insert_rowid()"                 \
    " WHERE stack_id = " STACK(letter) ";"
#define ENDED(letter, by)                                                                          \
    "UPDATE long_wait SET ended_by = '" by "' WHERE stack_id = " STACK(letter) ";"
#define AWAKE(from, to)                                                                            \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('turns', 'exact', 0);"              \
    "INSERT INTO turn VALUES (1, " #from "000000, " #to "000000);"

// 200 ms of each.
#define CALM "1o19(4E1h4E1o)4E1h3E1o"
#define SATURATED "20(3h2o1e2h2o)"
#define POOLED "1j19(9P1j)8P1j"
#define TICKING "1j19(9J1j)8J1j"

#define POOL_IS_THE_RUNTIMES                                                                       \
    "UPDATE symbol SET name = 'rt.jit.' || name WHERE name IN ('worker', 'job', 'take');"
#define B_IS_COMPILED                                                                              \
    "INSERT INTO module (id, kind, path) VALUES (9, 'jit', '[jit]');"                              \
    "UPDATE frame SET module_id = 9 WHERE id = " STACK("b") ";"

enum engines {
    SWITCHES = 1,
    ROWS = 2,
    TOTALS = 4,
    WAITS = ROWS | TOTALS,
    BOTH = SWITCHES | ROWS,
    ALL = 7
};

struct example {
    const char *why;
    enum engines engines;
    const char *threads[3], *sql;
    // Each thread's duty; then its long turns, in milliseconds; then its blocked time, by `on`.
    const char *want;
};

static int rounded_ms(int64_t time_ns, int grain_ms)
{
    return (int)((time_ns / NS_PER_MS + grain_ms / 2) / grain_ms * grain_ms);
}

static char *describe(const struct scene *scene, int grain_ms)
{
    static const char *const duties[] = {"none", "background", "loop", "worker"};
    g_autoptr(Recording) recording = scene_load(scene);
    g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
    GString *text = g_string_new(NULL);
    for (uint32_t id = 1; id < recording->thread_count; id++)
        g_string_append_printf(text, "%s ", duties[habit_of(service->subject, id)->duty]);
    const GArray *turns = turns_of(service->subject)->list;
    for (guint i = 0; i < turns->len; i++) {
        const struct turn *turn = &g_array_index(turns, struct turn, i);
        g_string_append_printf(text, "%d+%d ", rounded_ms(turn->start_ns, grain_ms),
                               rounded_ms(turn->end_ns - turn->start_ns, grain_ms));
    }
    g_autoptr(json_t) result = scene_json(scene, NULL);
    const json_t *waits = scene_at(result, "waits");
    for (size_t i = 0; json_is_false(json_object_get(json_array_get(waits, i), "idle")); i++)
        g_string_append_printf(text, "%s=%d ", scene_text(json_array_get(waits, i), "on"),
                               (int)scene_ms(json_array_get(waits, i), "ns"));
    return g_strchomp(g_string_free(text, false));
}

static void check(const struct example *examples, size_t count, int grain_ms)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        for (enum engines engine = SWITCHES; engine <= TOTALS; engine *= 2) {
            if (!(example->engines & engine))
                continue;
            g_test_message("%s, engine %d", example->why, engine);
            struct scene scene = {.sql = example->sql,
                                  .long_waits = engine != SWITCHES,
                                  .threshold_ms = engine == TOTALS ? 10 : 0};
            memcpy(scene.threads, example->threads, sizeof example->threads);
            g_autofree char *got = describe(&scene, grain_ms);
            if (!g_str_equal(got, example->want)) {
                g_test_message("got '%s', not '%s'", got, example->want);
                g_test_fail();
            }
        }
    }
}

static void test_homes(void)
{
    static const struct example examples[] = {
        {"a loop at home is idle, however long", ALL, {CALM "900E1h" CALM}, NULL, "loop"},
        {"a disk is never home", ALL, {CALM "50K" CALM}, NULL, "loop 200+50 disk=50"},
        {"nor is a poll inside a handler", ALL, {CALM "900N" CALM}, NULL, "loop 200+900 poll=900"},
        {"even where the loop never sleeps",
         ALL,
         {SATURATED "90N" SATURATED},
         NULL,
         "loop 200+90 poll=90"},
        {"one poll serves for clients and for locks",
         BOTH,
         {"30(1E1h7L1o)"},
         NULL,
         "loop poll=210"},
        {"a thread that is stuck throughout is judged by the others",
         BOTH,
         {CALM "30L" CALM, "430L"},
         NULL,
         "loop none 200+30 poll=460"},
        {"one that only serves a slow request has their home",
         ROWS,
         {CALM CALM, "100 1h200L1o98."},
         ENDED("L", "timer") "INSERT INTO request (start_ns, end_ns, sender_id, outcome) VALUES "
                             "(100000000, 302000000, 2, 'answered');",
         "loop loop 100+200 timer=200"},
        {"a sleep in a handler", ALL, {CALM "300Z" CALM}, NULL, "loop 200+300 timer=300"},
        {"two sleeps that nothing tells apart are both home",
         BOTH,
         {"1h9(40Z1h10Y49h)40Z60h"},
         NULL,
         "loop"},
        {"a read from a client is home",
         WAITS,
         {"1h500R1h500R1h"},
         ON("R", "recvfrom", "client", "'127.0.0.1:80'"),
         "loop"},
        {"a read from a peer is not",
         WAITS,
         {CALM "300R" CALM},
         ON("R", "recvfrom", "peer", "'127.0.0.1:5432'"),
         "loop 200+300 127.0.0.1:5432=300"},
        {"a lock that its like hands over is not a source of clients",
         ROWS,
         {"20(9R1h)50P1h20(9R1h)", "45(9R1h)1h"},
         ON("R", "recvfrom", "client", "NULL") "UPDATE long_wait SET ended_by = 'task', "
                                               "by_thread_id = 2 WHERE stack_id = " STACK("P") ";",
         "loop loop 200+50 futex=50"},
        {"a queue between two clients is",
         ROWS,
         {"20(9R1h)50P1h20(9R1h)"},
         ON("R", "recvfrom", "client", "NULL"),
         "worker"},
    };
    check(examples, G_N_ELEMENTS(examples), 10);
}

static void test_roles(void)
{
    static const struct example examples[] = {
        {"a pool's futex is home, and another is not",
         ALL,
         {POOLED "80C" POOLED, POOLED "80P" POOLED},
         NULL,
         "worker worker 200+80 futex=80"},
        {"a worker that is seldom needed is one of its crew",
         BOTH,
         {POOLED POOLED, "400P"},
         NULL,
         "worker worker"},
        {"threads that take turns at a poll are workers",
         BOTH,
         {"20(9G1j9P1j)", "20(9P1j9G1j)"},
         NULL,
         "worker worker"},
        {"a pipe may feed it",
         ROWS,
         {"20(9R1h)40Z20(1h9R)"},
         ON("R", "read", "pipe", "NULL"),
         "loop 200+40 timer=40"},
        {"so may a fast timer", ALL, {TICKING "40K" TICKING}, NULL, "loop 200+40 disk=40"},
        {"but not beside a server",
         BOTH,
         {CALM CALM "40E", TICKING "40K" TICKING},
         NULL,
         "loop background disk=40"},
        {"a runtime's compiler is nobody's wait, however busy",
         BOTH,
         {POOLED "90j" POOLED, "20w"},
         POOL_IS_THE_RUNTIMES,
         "background none"},
        {"even if all the code that it compiled is the runtime's library",
         BOTH,
         {POOLED "90j" POOLED, "20b"},
         POOL_IS_THE_RUNTIMES B_IS_COMPILED,
         "background none"},
        {"a periodic job is nobody's wait",
         ALL,
         {"4(200J20j)300K4(20j200J)"},
         NULL,
         "background disk=300"},
        {"nor is a poll that only times out",
         ROWS,
         {"12(130E1h)100K1o30E"},
         ENDED("E", "timer"),
         "background disk=100"},
        {"nor a queue that does little of the work",
         BOTH,
         {"60(2E8h)", "10(49P1j)50K1j49P"},
         NULL,
         "loop background disk=50"},
        {"one wake-up from outside shows that a poll is served",
         WAITS,
         {"900E1h80K1o900E"},
         ENDED("E", "interrupt"),
         "loop 900+80 disk=80"},
        {"a batch job has no home", ALL, {"300w40K300v"}, NULL, "none disk=40"},
    };
    check(examples, G_N_ELEMENTS(examples), 10);
}

static void test_turns(void)
{
    static const struct example examples[] = {
        {"a long run between two sleeps",
         SWITCHES | ROWS,
         {CALM "4E70k5E" CALM},
         NULL,
         "loop 204+70"},
        {"under totals its row dates it",
         TOTALS,
         {CALM "4E30k3-37k5E" CALM},
         AWAKE(204, 274),
         "loop 204+70"},
        {"a saturated loop has no long turn", ALL, {CALM SATURATED SATURATED CALM}, NULL, "loop"},
        {"but one among its short ones shows",
         ALL,
         {SATURATED "120k" SATURATED},
         NULL,
         "loop 200+120"},
        {"a change in its mix of work is none",
         ALL,
         {SATURATED SATURATED SATURATED "8(45k1e)" SATURATED},
         NULL,
         "loop"},
        {"a slow turn in the usual function",
         BOTH,
         {"40(4E1h)4E200h40(4E1h)"},
         NULL,
         "loop 204+200"},
        {"is not told from a busy spell under load",
         BOTH,
         {"40(1E4h)1E200h40(1E4h)"},
         NULL,
         "loop"},
        {"waits for a CPU do not chain short turns", BOTH, {CALM "10(6-1h1o)" CALM}, NULL, "loop"},
        {"a long one is a turn", ALL, {CALM "4E40^5E" CALM}, NULL, "loop 204+40"},
        {"a turn may run, and block twice",
         BOTH,
         {CALM "4E30k20K1k25Z" CALM},
         NULL,
         "loop 204+77 timer=25 disk=20"},
        {"or retry", BOTH, {CALM "4E10(1h8Z)" CALM}, NULL, "loop 204+91 timer=80"},
        {"but what each turn does once is not done twice",
         BOTH,
         {"30(4E1h1K1o)4E1h3(30K1o)30(4E1h1K1o)"},
         NULL,
         "loop 214+31 246+30 277+31 disk=150"},
        {"short sleeps that have no rows add up",
         TOTALS,
         {CALM "4E60(1k2R)" CALM},
         NULL,
         "loop 204+179 socket=120"},
        {"nor is what a saturated loop does in each",
         BOTH,
         {CALM CALM "10(1h5K1o5K1h5K)" CALM CALM},
         NULL,
         "loop disk=150"},
        {"stacks that are cut short do not break a run",
         BOTH,
         {SATURATED "40(2k1u)1k" SATURATED},
         "UPDATE stack SET mark = 1 WHERE id = " STACK("u") ";",
         "loop 200+121"},
        {"nor do those at its ends make its function seem common",
         BOTH,
         {SATURATED "20u15(1k1u)1k20u" SATURATED},
         "UPDATE stack SET mark = 1 WHERE id = " STACK("u") ";",
         "loop 220+31"},
        {"the work that piled up is no part of it",
         BOTH,
         {"40(4E1h)150Z60h40(4E1h)"},
         NULL,
         "loop 199+151 timer=150"},
        {"a freeze is no turn",
         BOTH,
         {CALM "90K" CALM},
         "INSERT INTO stall VALUES (1, 'frozen', 200000000, 290000000, NULL);",
         "loop"},
        {"nor is a shutdown", BOTH, {CALM "4E90k", "400."}, NULL, "loop none"},
    };
    check(examples, G_N_ELEMENTS(examples), 1);
}

static void test_blocked_time_is_reported(void)
{
    const struct scene scene = {.threads = {CALM "30K" CALM "50K" CALM},
                                .sql = ON("K", "fdatasync", "disk", "'/data/log'"),
                                .long_waits = true};
    g_autoptr(json_t) result = scene_json(&scene, NULL);
    g_assert_cmpint(scene_ms(result, "stalls/blocked/total_ns"), ==, 80);
    g_assert_cmpint(scene_ms(result, "stalls/blocked/longest_ns"), ==, 50);
    g_assert_cmpstr(scene_text(result, "waits/0/file"), ==, "/data/log");
    g_assert_cmpint(json_integer_value(scene_at(result, "waits/0/count")), ==, 2);
    g_assert_cmpint(scene_ms(result, "waits/0/longest_ns"), ==, 50);
    g_assert_cmpint(scene_ms(result, "waits/0/longest_start_ns"), ==, 430);
    // It comes first, though there is more of the other.
    g_assert_true(json_is_true(scene_at(result, "waits/1/idle")));
    g_assert_cmpint(scene_ms(result, "waits/1/ns"), ==, 477);
}

static void test_hot_functions_have_callers(void)
{
    g_autoptr(json_t) result = scene_json(&(struct scene){.threads = {"30m10p20a"}}, NULL);
    g_assert_cmpstr(scene_text(result, "hot/symbol=mark/callers/0/symbol"), ==, "collect");
    g_assert_cmpfloat(json_real_value(scene_at(result, "hot/symbol=mark/callers/0/share")), ==,
                      0.75);
    // The runtime's own frames are passed over.
    g_assert_cmpstr(scene_text(result, "hot/symbol=rt.assist/callers/0/symbol"), ==, "allocate");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/turns/homes", test_homes);
    g_test_add_func("/turns/roles", test_roles);
    g_test_add_func("/turns/turns", test_turns);
    g_test_add_func("/turns/blocked", test_blocked_time_is_reported);
    g_test_add_func("/turns/callers", test_hot_functions_have_callers);
    return g_test_run();
}
