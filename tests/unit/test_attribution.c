#include "tests/unit/scene.h"

#define STOP(thread, ns) "INSERT INTO sample VALUES (" #ns ", " #thread ", 3, 1, NULL, NULL, 0);"
#define FROZEN(thread, from, to)                                                                   \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('freezes', 'sampled', 0);"          \
    "INSERT INTO stall VALUES (" #thread ", 'frozen', " #from "000000, " #to "000000, NULL);"
#define NO_SAMPLE_AT(thread, ms)                                                                   \
    "DELETE FROM sample WHERE event_id = 1 AND thread_id = " #thread                               \
    " AND time_ns / 1000000 = " #ms ";"
#define NO_WAKEUPS "DELETE FROM coverage WHERE source = 'wakeups';"

// clang-format off
static const struct {
    const char *why;
    struct scene scene;
    const char *want; // tid, state and the program's own function; NULL for no straggler
} stragglers[] = {
    {"busy",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "wwwWWWWWWWWWWWW^wwww",
      "vvvvvvvvvvvvWWW^vvvv"}}, "102 running other_work"},
    {"asleep since before the pause",
     {"  ssssssssssppp     ",
     {"wwxxxxxxxxxxmmmwwwww",
      "wQQQQQQQQQQwWWW^wwww"}}, "101 asleep query"},
    {"preempted",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "ww---------wWWW^wwww"}}, "101 runnable work"},
    {"spinning once stopped",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "wwwxxxxxxxxxxxxwwwww",
      "vvvvvvvvvvvxxxxvvvvv"}}, "102 running other_work"},
    {"a timer that woke last",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "wQQQQQQQQQwWWWW^wwww",
      "TTTTTTTTTTTwTTTTTwTT"}}, "101 asleep query"},
    {"a timer with no stacks",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "wwwwwwwwwww....^wwww",
      "...w...w...w...w...w"}}, "101 running work"},
    {"a thread that never stops",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "wQQQQQQQQQwWWWW^wwww",
      "vvvvvvvvvvvvvvvvvvvv"}}, "101 asleep query"},
    {"a thread that went to sleep for good",
     {"  ssssssssssppp                          ",
     {"ww..........mmmwwwwwwwwwwwwwwwwwwwwwwwwww",
      "vvvvvvvvvvvvTTTTTTTTTTTTTTTTTTTTTTTTTTTTT"}}, NULL},
    {"unless its frame marks a stop",
     {"  ssssssssssppp                          ",
     {"ww..........mmmwwwwwwwwwwwwwwwwwwwwwwwwww",
      "vvvvvvvvvvvvSSSSSSSSSSSSSSSSSSSSSSSSSSSSS"}}, "101 running other_work"},
    {"only sleepers and early stoppers",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "wwwWWWWWWWWWWWW^wwww",
      "TTTTTTTTTTTTTTTTTTTT"}}, NULL},
    {"the one that asked had no CPU",
     {"  ssssssssssppp     ",
     {"www--------wmmmwwwww",
      "wwwWWWWWWWWWWWW^wwww"}}, "100 runnable work"},
    {"probes outweigh guesses",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "wQQQQQQQQQwxmmmwwwww",
      "vvvvvvvvvvvvWWW^vvvv"}, STOP(2, 10500000)}, "101 asleep query"},
    {"a parked worker that woke late",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "wQQQQQQQQQwxmmmwwwww",
      "SSSSSSSSSSSwSSSSSSSS"}, STOP(2, 10500000) STOP(3, 11500000)}, "101 asleep query"},
    {"a foreign call that was merely preempted",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "vvvvvvvvvvv-----vvvv"}}, NULL},
    {"one that returned while the one that asked had no CPU",
     {"  ssssssssssppp     ",
     {"www--------wmmmwwwww",
      "vvvvvvvvvvvWWWW^vvvv"}}, "100 runnable work"},
    {"one that a probe did not see stop, beside one that it did",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "wwwwWWWWWWWWWWW^wwww",
      "vvvvvvvvvvWWWWW^vvvv"}, STOP(2, 3500000)}, NULL},
    {"one that waited for the runtime to let it back in",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "IIIIIIIIIIIwSSSSwwww"}, STOP(2, 11500000)}, NULL},
    {"one that stopped last while the one that asked had no CPU",
     {"  ssssssssssppp     ",
     {"www--------wmmmwwwww",
      "wQQQQQQQQQQwSSSSwwww"}, STOP(2, 11500000)}, "100 runnable work"},
    {"one that ran on while the one that asked spun, and lost its CPU",
     {"  ssssssssssppp     ",
     {"wwx--------xmmmwwwww",
      "vvvvvvvvvvvvSSSSvvvv"}, STOP(2, 11500000)}, "101 running other_work"},
    {"one that was born as the sync ended",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "           vSSSSvvvv"}, STOP(2, 11500000)}, NULL},
    {"a sync that is under half of its pause",
     {"  ssssssssssppppppppppppp     ",
     {"ww..........mmmmmmmmmmmmmwwwww",
      "vvvvvvvvvvvvSSSSSSSSSSSSSSvvvv"}}, NULL},
    {"unless the work lacked a CPU",
     {"  ssssssssssppppppppppppp     ",
     {"ww..........m-----------mwwwww",
      "vvvvvvvvvvvvSSSSSSSSSSSSSSvvvv"}}, "101 running other_work"},
    {"a slow timer with no stacks",
     {"  ssssssssssppp         ",
     {"ww..........mmmwwwwwwwww",
      "w.........w.........wwww"}}, NULL},
    {"a parked worker that the last arrival woke, and that slept again later",
     {"  ssssssssssssssssssssppp     ",
     {"wwWWWWWWWWWWWWWWWWWW^^mmmwwwww",
      "vvvvvvvvvvvvvvvvvvvvWWWWW^vvvv",
      "wwwwwwwwwwwwwwWWWWWW^wWWW^wwww"}, NO_SAMPLE_AT(3, 21)}, "101 running other_work"},
    {"the same with no stacks of sleeps",
     {"  ssssssssssssssssssssppp     ",
     {"ww..................^^mmmwwwww",
      "vvvvvvvvvvvvvvvvvvvv.....^vvvv",
      "wwwwwwwwwwwwww......^w...^wwww"}, NO_SAMPLE_AT(3, 21) SCENE_WOKEN(1, 20, 2), true},
     "101 running other_work"},
    {"and with no waker either",
     {"  ssssssssssssssssssssppp     ",
     {"ww..................^^mmmwwwww",
      "vvvvvvvvvvvvvvvvvvvv.....^vvvv",
      "wwwwwwwwwwwwww......^w...^wwww"}, NO_SAMPLE_AT(3, 21)}, NULL},
    {"nor wake-ups",
     {"  ssssssssssssssssssssppp     ",
     {"ww....................mmmwwwww",
      "vvvvvvvvvvvvvvvvvvvv......vvvv",
      "wwwwwwwwwwwwww.......w....wwww"}, NO_SAMPLE_AT(3, 21) NO_WAKEUPS}, NULL},
    {"the waker, of two that stopped together",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "wQQQQQQQQQQwWWW^wwww",
      "vvvvvvvvvvvvWWW^vvvv"}, SCENE_WOKEN(1, 12, 2), true}, "101 asleep query"},
    {"a waker that had parked long before",
     {"  ssssssssssppp     ",
     {"ww..........mmmwwwww",
      "wwwWWWWWWWWwWWW^wwww"}, SCENE_WOKEN(1, 12, 2), true}, NULL},
    {"a waker that came before the last arrival, while the collector had no CPU",
     {"  ssssssssssssssssssssppp     ",
     {"wwWWWWWWWWWWWWWWW^^^^^mmmwwwww",
      "vvvvvvvvvvvvvvvvvWWWWWWWW^vvvv",
      "wQQQQQQQQQQQQQQQQQQQwWWWW^wwww"}, SCENE_WOKEN(1, 17, 2), true}, NULL},
    {"one that arrived while the woken collector had no CPU",
     {"  ssssssssssssssssssssppp     ",
     {"wwWWWWWWWWWWWWWWW^^^^^mmmwwwww",
      "vvvvvvvvvvvvvvvvvWWWWWWWW^vvvv",
      "wQQQQQQQQQQQQQQQQQQQwWWWW^wwww"}}, "102 asleep query"},
    {"a thread that takes no part, and slept just afterwards",
     {"            ssssssssssssssssssssppp     ",
     {"wwwwwwwwwwwwWWWWWWWWWWWWWWWWWW^^mmmwwwww",
      "wwwwwwwwwwwQQQQQQQQQQQQQQQQQQwWWWWW^wwww",
      "vTTTTTvvvvvvvvvvvvvvvvvvvvvvvvvTTTTTTvvv"}}, "101 asleep query"},
    {"the collector waited on after the only one that is seen to stop",
     {"  ssssssssssssssssssssppp     ",
     {"wwWWWWWWWWWWWWWWWWWWWWmmmwwwww",
      "vvvvvvvvvvvvvvWWWWWWWWWWW^vvvv"}}, NULL},
    {"a sync that only a freeze made long",
     {"  ssssssssssssppp     ",
     {"wwWWWWWWWWWWWWmmmwwwww",
      "wwwTTTTTTTTTTwWWW^wwww"}, FROZEN(1, 3, 13) FROZEN(2, 3, 13)}, NULL},
    {"a short sync",
     {"  ssssppp     ",
     {"ww....mmmwwwww",
      "vvvvvvWWW^vvvv"}}, NULL},
};

static const struct {
    const char *why;
    struct scene scene;
    const char *want; // self times in ms, greatest first
} divisions[] = {
    {"one worker",
     {" pppppppppp ",
     {"wmmmmmmmcccw"}}, "mark 7, compact 3"},
    {"a spinner gets nothing",
     {" pppppppppp ",
     {"wmmmmmmmcccw",
      "wxxxxxxxxxxw"}}, "mark 7, compact 3"},
    {"nor does a thread that never stops",
     {" pppppppppp           ",
     {"wmmmmmmmcccwwwwwwwwwww",
      "vvvvvvvvvvvvvvvvvvvvvv"}}, "mark 7, compact 3"},
    {"even in a function that it is in at no other time",
     {" pppppppppp           ",
     {"wmmmmmmmcccwwwwwwwwwww",
      "wwvvvvvvvvwwwwwwwwwwww"}}, "mark 7, compact 3"},
    {"nor one that was busy as the pause began, until it first rests",
     {" pppppppppp ",
     {"wWWWWWWWWWWw",
      "wvvvvvvSSSSw",
      ".mmmmmmmccc."}}, "mark 7, compact 3"},
    {"nor one that was let go before the end",
     {" pppppppppp    ",
     {"wmmmmmmmcccwwww",
      "wSSSSSSSvvvwwww"}}, "mark 7, compact 3"},
    {"nor one on its way out of an idle function",
     {" pppppppppp           ",
     {"wmmmmmmmcccwwwwwwwwwww",
      "KKKKKKKKKKkKwwwwwwwwww"},
      "INSERT INTO frame_rule VALUES ('rt', 'idle', 'handle', NULL);"}, "mark 7, compact 3"},
    {"nor generated code",
     {" pppppppppp ",
     {"wmmmmmmmcccw",
      "..vvvvvv...."},
      "INSERT INTO module (id, kind, path) VALUES (1, 'jit', '[jit]');"
      "UPDATE frame SET module_id = 1 WHERE id = " SCENE_STACK("v")}, "mark 7, compact 3"},
    {"but one that turns to a function in pause after pause, and never else, is at work",
     {"   p     p     p     p     p     p   ",
     {"wwwWwwwwwWwwwwwWwwwwwWwwwwwWwwwwwWwww",
      "vvvmvvvvvmvvvvvmvvvvvmvvvvvmvvvvvmvvv"}}, "mark 6"},
    {"unless it has so many functions that one of them may well do so by luck",
     {"   p           p           p         ",
     {"wwwmwwwwwwwwwwwmwwwwwwwwwwwmwwwwwwwww",
      "hkovjwhkojwhkojvwhkojwhkojwvhkojwhkoj"}}, "mark 3"},
    {"a freeze is not the collector's doing",
     {" pppppppppppppp ",
     {"wmmmDDDDDDDDDDmw"}, FROZEN(1, 4, 14)}, "[frozen] 10, mark 4"},
    {"shared at each instant",
     {" pppppppppppp ",
     {"wmmmmmmmmmmmmw",
      "Wccccccccccccw"},
      "DELETE FROM sample WHERE thread_id = 2 AND time_ns BETWEEN 9000000 AND 13000000;"
      "INSERT INTO switch VALUES (9000000, 2, 3), (13000000, 2, 1);"}, "mark 8, compact 4"},
    {"the one that began it only waits",
     {" pppppppppp ",
     {"wWWWWWWWWWWw",
      ".mmmmmmmccc."}}, "mark 7, compact 3"},
    {"a worker asleep, beside a spinner",
     {" pppppppppp ",
     {"wmmmDDDDDDmw",
      "wxxxxxxxxxxw"}}, "rt.sleep 6, mark 4"},
    {"a worker preempted",
     {" pppppppppp ",
     {"wmm----mcccw"}}, "mark 7, compact 3"},
    {"sync goes to the straggler",
     {" ssssssssssppp  ",
     {"wxxxxxxxxxxmmmww",
      "QQQQQQQQQQwWWW^w"}}, "rt.poll 10, mark 3"},
    {"but not to the code of a runnable one",
     {" ssssssssssppp  ",
     {"w..........mmmww",
      "v---------vWWW^w"}}, "[waiting for a CPU] 10, mark 3"},
    {"short pauses are pooled",
     {" pp pp pp pp ",
     {"wmmwmcwmmwmcw",
      "wxxwxxwxxwxxw"},
      "DELETE FROM sample WHERE time_ns BETWEEN 7000000 AND 12000000;"}, "mark 6, compact 2"},
    {"without the samples of our own probes",
     {" pppp pppp ",
     {"wummmwummcw"}}, "mark 7, compact 1"},
    {"by cause",
     {" pp pp ppp ",
     {"wmmwmmwcccw"},
      "UPDATE pause SET cause = iif(start_ns < 7000000, 'young', 'old');"
      "DELETE FROM sample WHERE time_ns BETWEEN 1000000 AND 5000000;"}, "mark 4, compact 3"},
    {"sleep in short pauses",
     {" pppp pppp ",
     {"wmDDDwmDDDw"}}, "rt.sleep 6, mark 2"},
    {"no evidence",
     {" pp pppppppppppp ",
     {"wmmwmmmmmmmmmmmmw"}, "DELETE FROM sample;"}, "[unattributed] 14"},
};
// clang-format on

static void test_stragglers(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(stragglers); i++) {
        g_test_message("%s", stragglers[i].why);
        g_autoptr(json_t) json = scene_json(&stragglers[i].scene, NULL);
        const json_t *straggler = scene_at(json, "pauses/list/0/straggler");
        const json_t *stack = json_object_get(straggler, "stack");
        g_autofree char *got = NULL;
        if (!json_is_null(straggler))
            got = g_strdup_printf(
                "%" G_GINT64_FORMAT " %s %s", member_integer(straggler, "tid"),
                member_text(straggler, "state"),
                json_string_value(json_array_get(stack, json_array_size(stack) - 2)));
        g_assert_cmpstr(got, ==, stragglers[i].want);
    }
}

// The second thread stops at 13 ms, and the third, which the pause waits for, at 32 ms.
static void test_range_that_cuts_a_sync(void)
{
    // clang-format off
    const struct scene scene = {"  ssssssssssssssssssssssssssssssppp   ",
                               {"ww..............................mmmwww",
                                "wwwwwwwwwwwwwSSSSSSSSSSSSSSSSSSSSSSSww",
                                "vvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvSSSSvv"}};
    // clang-format on
    static const struct {
        struct span ms;
        int64_t tid;
        const char *path, *want; // in the first finding
    } ranges[] = {
        {{0, 18}, NONE, "figures/why", "range"},
        {{0, 33}, 102, "stack/0", "other_work"},
        {{18, 38}, 102, "stack/0", "other_work"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        struct span ms = ranges[i].ms;
        g_autoptr(Recording) recording =
            scene_load_range(&scene, (struct span){ms.start_ns * NS_PER_MS, ms.end_ns * NS_PER_MS});
        g_autoptr(json_t) json = sections_json(recording, &ANALYSIS_DEFAULTS, NULL);
        g_assert_cmpint(member_integer(scene_at(json, "pauses/list/0/straggler"), "tid"), ==,
                        ranges[i].tid);
        g_assert_cmpstr(scene_text(scene_at(json, "findings/0"), ranges[i].path), ==,
                        ranges[i].want);
    }
}

#define LOST(source, from_ms, to_ms)                                                               \
    "INSERT INTO loss (source, count, start_ns, end_ns) VALUES "                                   \
    "('" source "', 1, " #from_ms "000000, " #to_ms "000000);"

// The probes are on throughout, and the stacks of `p` and `y` lie inside a pause.
static void test_pauses_with_no_row(void)
{
    // clang-format off
    static const struct {
        const char *why;
        struct scene scene;
        const char *want; // the evidence; then the longest pause's span in ms, with < and > for open ends
    } cases[] = {
        {"throughout",    {"", {"pppppppppppppppppppp"}}, "lower-bound <0 20>"},
        {"at the start",  {"", {"ppppppppppppwwwwwwww"}}, "lower-bound <0 12"},
        {"at the end",    {"", {"wwwwwwwwyyyyyyyyyyyy"}}, "lower-bound 9 20>"},
        {"missed",        {"", {"wwwwppppppppppppwwww"}}, "lower-bound 5 16"},
        {"samples stop for a moment",
                          {"", {"60p"}, LOST("samples", 35, 45)}, "lower-bound <0 60>"},
        {"samples stop for most of it",
                          {"", {"60p"}, LOST("samples", 14, 48)}, "lower-bound <0 14"},
        {"probes stop as well",
                          {"", {"60p"}, LOST("samples", 35, 45) LOST("pauses", 35, 45)},
                          "lower-bound <0 35"},
        {"too short",     {"", {"wwwwwwwwwwwwwwwwpppp"}}, "exact"},
        {"brief, after a sleep with no stack",
                          {"", {"..............pppwww"}}, "exact"},
        {"brief, before a sleep with no stack",
                          {"", {"wwwppp..............."}}, "exact"},
        {"beside a row",  {"     ppppp          ",
                          {"wppppppppppppppppppppppppw"}}, "exact 5 10"},
        {"preempted after a row",
                          {" ppp                ",
                          {"wpppp---------------"}}, "exact 1 4"},
        {"shorter than a whole one",
                          {"              pppppppppppppppp ",
                          {"ppppppppppppwwmmmmmmmmmmmmmmmmw"}}, "sampled 14 30"},
        {"of one thread", {"", {"mmmmmmmmmmmmmmmmmmmm"},
                           "UPDATE coverage SET source = 'thread-pauses' WHERE source = 'pauses';"
                           "INSERT INTO frame_rule VALUES ('rt', 'in-pause', 'collect', NULL);"},
                          "lower-bound <0 20>"},
        {"an exception",  {"", {"mmmmmmmmmmmmmmmmmmmm"},
                           "INSERT INTO frame_rule VALUES ('rt', 'in-pause', 'collect', NULL),"
                           "  ('rt', 'no-pause', 'mark', NULL);"}, "exact"},
        {"left unfinished by the recorder",
                          {"     sssssssssssssss",
                          {"wwwwwWWWWWWWWWWWWWWW"}}, "lower-bound 5 20>"},
    };
    // clang-format on
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autoptr(json_t) json = scene_json(&cases[i].scene, NULL);
        g_autoptr(GString) got = g_string_new(scene_text(json, "pauses/evidence"));
        const json_t *pause = scene_at(json, "pauses/list/0");
        if (pause)
            g_string_append_printf(got, " %s%" G_GINT64_FORMAT " %" G_GINT64_FORMAT "%s",
                                   json_is_true(scene_at(pause, "began_before")) ? "<" : "",
                                   scene_ms(pause, "start_ns"), scene_ms(pause, "end_ns"),
                                   json_is_true(scene_at(pause, "goes_on")) ? ">" : "");
        g_assert_cmpstr(got->str, ==, cases[i].want);
    }
}

static void test_frozen_pause_is_only_a_freeze(void)
{
    g_autoptr(json_t) json = scene_json(
        &(struct scene){" pppppppppppppppppppppp ", {"wmDDDDDDDDDDDDDDDDDDDDmw"}, FROZEN(1, 2, 22)},
        NULL);
    g_assert_cmpuint(json_array_size(scene_at(json, "findings")), ==, 1);
    g_assert_cmpstr(scene_text(json, "findings/0/kind"), ==, "frozen");
}

static void test_divisions(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(divisions); i++) {
        g_test_message("%s", divisions[i].why);
        // A moment goes to the nearest sample, so each is moved to the middle of its millisecond.
        struct scene scene = divisions[i].scene;
        g_autofree char *sql = g_strconcat(
            "UPDATE sample SET time_ns = time_ns - 499999 WHERE event_id = 1;", scene.sql, NULL);
        scene.sql = sql;
        g_autoptr(json_t) json = scene_json(&scene, NULL);
        const json_t *symbols = scene_at(json, "pauses/symbols");
        g_autoptr(GString) got = g_string_new(NULL);
        int64_t sum_ns = 0;
        for (size_t j = 0; j < json_array_size(symbols); j++) {
            const json_t *entry = json_array_get(symbols, j);
            sum_ns += member_integer(entry, "self_ns");
            if (scene_ms(entry, "self_ns") > 0)
                g_string_append_printf(got, "%s%s %" G_GINT64_FORMAT, j ? ", " : "",
                                       member_text(entry, "symbol"), scene_ms(entry, "self_ns"));
        }
        g_assert_cmpstr(got->str, ==, divisions[i].want);
        g_assert_cmpint(sum_ns, ==, member_integer(scene_at(json, "pauses"), "total_ns"));
    }
}

static void test_summary(void)
{
    // The added rows lengthen the first pause, and lie inside the last.
    g_autoptr(json_t) json = scene_json(
        &(struct scene){
            " pp   p spppppppp ",
            {"wmmmwwmwxmmmmmmmmw", "wwwwwwwwwxxxwwwwww"},
            "INSERT INTO pause (process_id, thread_id, scope, start_ns, end_ns) VALUES "
            "(1, 2, 'process', 2000000, 4000000), (1, 2, 'process', 9000000, 10000000);"},
        NULL);
    const json_t *pauses = scene_at(json, "pauses");
    g_assert_cmpint(member_integer(pauses, "count"), ==, 3);
    g_assert_cmpint(scene_ms(pauses, "total_ns"), ==, 13);
    g_assert_cmpint(scene_ms(pauses, "max_ns"), ==, 9);
    g_assert_cmpint(scene_ms(pauses, "p50_ns"), ==, 3);
    g_assert_cmpint(scene_ms(pauses, "p99_ns"), ==, 9);
    g_assert_cmpint(scene_ms(pauses, "spin_ns"), ==, 4);
    g_assert_cmpint(scene_ms(pauses, "list/0/start_ns"), ==, 8);
    g_assert_cmpint(scene_ms(pauses, "list/0/sync_ns"), ==, 1);
    g_assert_cmpint(scene_ms(pauses, "symbols/symbol=collect/total_ns"), ==, 13);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/attribution/stragglers", test_stragglers);
    g_test_add_func("/attribution/range-that-cuts-a-sync", test_range_that_cuts_a_sync);
    g_test_add_func("/attribution/pauses-with-no-row", test_pauses_with_no_row);
    g_test_add_func("/attribution/frozen", test_frozen_pause_is_only_a_freeze);
    g_test_add_func("/attribution/divisions", test_divisions);
    g_test_add_func("/attribution/summary", test_summary);
    return g_test_run();
}
