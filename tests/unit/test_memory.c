// The memory verdict, steal, phases and the default load, on made-up series with seeded noise.
#include "schema/reader.h"
#include "schema/series_names.h"
#include "tests/unit/helpers.h"
#include "tests/unit/scene.h"

#include <math.h>

#define PERIOD_NS (100 * NS_PER_MS)
enum { READINGS = 200, SEEDS = 10 };

// A level in calm time and in the episode; for a counter, a rate for each second. A series with
// both at 0 is left out.
typedef double levels[2];

struct story {
    const char *why;
    const char *verdict, *source, *finding; // as expected; the last is NULL for none
    levels latency, control, own, reads, writes, sum, steal, cpu, system, busy, faults;
    int first, end;  // the episode's readings; 0 for 80 to 130
    int thinned;     // so many readings have expired, and are one a second
    const char *sql; // changes
};

static struct span episode_of(const struct story *story)
{
    return (struct span){(story->end ? story->first : 80) * PERIOD_NS,
                         (story->end ? story->end : 130) * PERIOD_NS};
}

static void add_series(GString *sql, const struct story *story, GRand *random, const char *name,
                       const char *unit, const levels level)
{
    if (level[0] == 0 && level[1] == 0)
        return;
    bool gauge = g_str_has_prefix(name, "canary"), is_time = !gauge && g_str_equal(unit, "ns");
    g_string_append_printf(
        sql, "INSERT INTO series (name, kind, unit, scale) VALUES ('%s', '%s', '%s', %s);", name,
        gauge ? "gauge" : "counter", unit, is_time ? "1e9" : "1");
    double total = 0;
    for (int i = gauge, merged = 0; i <= READINGS; i++) {
        double value = level[span_contains(episode_of(story), i * PERIOD_NS - 1)] *
                       (1 + 0.07 * gaussian(random));
        value *= gauge && g_rand_int_range(random, 0, 50) == 0 ? 2 : 1; // a stray reading
        total += gauge ? value : value / 10;
        merged++;
        if (i < story->thinned && i % 10)
            continue;
        g_string_append_printf(sql,
                               "INSERT INTO reading SELECT max(id), %" G_GINT64_FORMAT
                               ", %f, NULL, NULL FROM series;",
                               i * PERIOD_NS, gauge ? total / merged : total);
        total = gauge ? 0 : total;
        merged = 0;
    }
}

static json_t *analyze(const struct story *story, guint32 seed, struct span range)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GString) sql =
        g_string_new("INSERT INTO process (id, pid, start_ns) VALUES (1, 100, 0);");
    add_series(sql, story, random, SERIES_CANARY_LATENCY, "ns", story->latency);
    add_series(sql, story, random, SERIES_CANARY_CONTROL, "ns",
               story->control[0] ? story->control : (levels){1, 1});
    add_series(sql, story, random, SERIES_TARGET_DRAM, "bytes", story->own);
    add_series(sql, story, random, SERIES_DRAM_READ, "bytes", story->reads);
    add_series(sql, story, random, SERIES_DRAM_WRITE, "bytes", story->writes);
    add_series(sql, story, random, SERIES_DRAM_SUM, "bytes", story->sum);
    add_series(sql, story, random, SERIES_MACHINE_STEAL, "ns", story->steal);
    add_series(sql, story, random, SERIES_TARGET_CPU, "ns",
               story->cpu[0] ? story->cpu : (levels){2, 2});
    add_series(sql, story, random, SERIES_MACHINE_BUSY, "ns",
               story->busy[0] ? story->busy : (levels){2.2, 2.2});
    add_series(sql, story, random, SERIES_TARGET_SYSTEM, "ns", story->system);
    add_series(sql, story, random, SERIES_TARGET_FAULTS, "events",
               story->faults[0] ? story->faults : (levels){100, 100});
    if (story->thinned)
        g_string_append_printf(sql, "INSERT INTO expiry VALUES (1, 0, %" G_GINT64_FORMAT ");",
                               story->thinned * PERIOD_NS);
    g_string_append(sql, story->sql ? story->sql : "");

    g_autoptr(GError) error = NULL;
    g_autoptr(Reader) reader = reader_from_sql(READINGS * PERIOD_NS, sql->str, &error);
    g_assert_no_error(error);
    g_autoptr(Recording) recording = reader_load(reader, range, &error);
    g_assert_no_error(error);
    return sections_json(recording, &ANALYSIS_DEFAULTS, NULL);
}

static void assert_edges(const json_t *episode, struct span want)
{
    g_assert_cmpint(llabs(member_integer(episode, "start_ns") - want.start_ns), <=, 2 * PERIOD_NS);
    g_assert_cmpint(llabs(member_integer(episode, "end_ns") - want.end_ns), <=, 2 * PERIOD_NS);
}

#define SLOW .latency = {120, 300}
#define KERNEL_SAMPLED                                                                             \
    "INSERT INTO coverage (source, evidence, start_ns, end_ns) VALUES ('kernel-samples', "         \
    "'sampled', 0, 20e9)"
#define NO_PREFETCHES                                                                              \
    "INSERT INTO note (kind, text, code) VALUES ('limit', '', 'memory.no-prefetches')"
#define UNPROVEN "INSERT INTO note (kind, text, code) VALUES ('limit', '', 'memory.unproven')"
#define SILENT(series)                                                                             \
    "INSERT INTO series VALUES (20, NULL, '" series "', 'more', 'counter', 'bytes', 64);"          \
    "INSERT INTO reading SELECT 20, time_ns, 0, time_ns, time_ns FROM reading WHERE series_id = 1"
static const struct story stories[] = {
    {"self", "self", "uncore", "memory", SLOW, .own = {2e9, 40e9}, .reads = {5e9, 46e9},
     .writes = {2e9, 30e9}},
    {"neighbour", "neighbour", "uncore", "memory", SLOW, .own = {4e9, 2e9}, .reads = {6e9, 50e9},
     .writes = {2e9, 9e9}},
    {"both", "both", "uncore", "memory", SLOW, .own = {2e9, 22e9}, .reads = {5e9, 50e9},
     .writes = {2e9, 9e9}},
    {"the program's prefetches would look like a neighbour", "slow", "uncore", "memory", SLOW,
     .own = {4e9, 2e9}, .reads = {6e9, 50e9}, .writes = {2e9, 9e9}, .sql = NO_PREFETCHES},
    {"or like both", "slow", "uncore", "memory", SLOW, .own = {2e9, 22e9}, .reads = {5e9, 50e9},
     .writes = {2e9, 9e9}, .sql = NO_PREFETCHES},
    {"by the core too", "slow", "core", "memory", SLOW, .own = {4e9, 2e9}, .sql = NO_PREFETCHES},
    {"but a part is enough to blame", "self", "uncore", "memory", SLOW, .own = {2e9, 40e9},
     .reads = {5e9, 46e9}, .writes = {2e9, 30e9}, .sql = NO_PREFETCHES},
    {"an unproven counter blames nobody", "slow", "uncore", "memory", SLOW, .own = {2e9, 40e9},
     .reads = {5e9, 46e9}, .writes = {2e9, 30e9}, .sql = UNPROVEN},
    {"and acquits nobody", "slow", "core", "memory", SLOW, .own = {4e9, 2e9}, .sql = UNPROVEN},
    {"nor does one of which a part never counts", "slow", "core", "memory", SLOW, .own = {4e9, 2e9},
     .sql = SILENT("target.dram")},
    {"a socket that never counts would swell the program's share", "slow", "uncore", "memory", SLOW,
     .own = {2e9, 40e9}, .reads = {5e9, 46e9}, .writes = {2e9, 30e9}, .sql = SILENT("dram.read")},
    {"writes alone have no owner", "slow", "uncore", "memory", SLOW, .own = {2e9, 2e9},
     .reads = {5e9, 5e9}, .writes = {2e9, 50e9}},
    {"slow with no more traffic", "slow", "uncore", "memory", SLOW, .own = {2e9, 2e9},
     .reads = {5e9, 5e9}, .writes = {2e9, 2e9}},
    {"half of a sum may be all", "slow", "uncore", "memory", SLOW, .own = {2e9, 27e9},
     .sum = {5e9, 55e9}},
    {"none of a sum", "neighbour", "uncore", "memory", SLOW, .own = {2e9, 2e9}, .sum = {5e9, 55e9}},
    {"controllers alone", "slow", "uncore", "memory", SLOW, .reads = {5e9, 50e9},
     .writes = {2e9, 9e9}},
    {"self, by the core", "self", "core", "memory", SLOW, .own = {2e9, 40e9}},
    {"neighbour, by the core", "neighbour", "core", "memory", SLOW, .own = {4e9, 2e9}},
    {"by the core, the zeroing of fresh pages is unseen", "slow", "core", "memory", SLOW,
     .own = {2e9, 2e9}, .faults = {100, 500000}},
    {"and so it is in a sum", "slow", "uncore", "memory", SLOW, .own = {2e9, 2e9},
     .sum = {5e9, 55e9}, .faults = {100, 500000}},
    {"an ordinary user's counter misses the kernel's copies", "slow", "core", "memory", SLOW,
     .own = {2e9, 2e9}, .system = {0.1, 1.5}},
    {"which do not matter if they are steady", "neighbour", "core", "memory", SLOW,
     .own = {2e9, 2e9}, .system = {0.5, 0.5}},
    {"and root's does not", "neighbour", "core", "memory", SLOW, .own = {2e9, 2e9},
     .system = {0.1, 1.5}, .sql = KERNEL_SAMPLED},
    {"the canary alone", "slow", "canary", "memory", SLOW, .faults = {100, 500000}},
    {"for most of the time", "slow", "canary", "memory", SLOW, .first = 40, .end = 200},
    {"from the start", "slow", "canary", "memory", SLOW, .first = 0, .end = 60},
    {"in expired time", "self", "core", "memory", SLOW, .own = {2e9, 40e9}, .thinned = 170},
    {"across the end of expired time", "slow", "canary", "memory", SLOW, .thinned = 100},
    {"too short to be a finding", "slow", "canary", NULL, SLOW, .first = 80, .end = 95},
    {"while the program slept", "slow", "canary", NULL, SLOW, .cpu = {0.01, 0.01}},
    {"a counter that never counts", "slow", "canary", "memory", SLOW, .own = {1, 1},
     .sql = "UPDATE reading SET value = 0, enabled_ns = time_ns, running_ns = time_ns WHERE "
            "series_id = 3"},
    {"steal alone", "quiet", "canary", "steal", .latency = {120, 240}, .control = {1, 2},
     .steal = {0.02, 2}},
    {"a slower CPU does not make the other time slow", "quiet", "canary", NULL,
     .latency = {120, 130}, .control = {1, 2}},
    {"noise alone", "quiet", "uncore", NULL, .latency = {120, 120}, .own = {2e9, 2e9},
     .reads = {5e9, 5e9}, .writes = {2e9, 2e9}, .steal = {0.2, 0.2}},
    {"a host that wanders", "quiet", "canary", NULL, .latency = {120, 140}},
    {"traffic that slows nothing", "quiet", "core", NULL, .latency = {120, 120},
     .own = {2e9, 40e9}},
    {"steal on an idle machine", "quiet", "canary", NULL, .latency = {120, 120},
     .steal = {0.1, 0.1}, .cpu = {0.1, 0.1}, .busy = {0.1, 0.1}},
    {"slow throughout", "unknown", "canary", NULL, .latency = {900, 900}},
    {"under three times as slow throughout", "unknown", "canary", NULL, .latency = {300, 300}},
    {"normal for a large server", "quiet", "canary", NULL, .latency = {175, 175}},
    {"slow but for a moment", "unknown", "canary", NULL, SLOW, .first = 3, .end = 200},
    {"slow but for a second or so", "slow", "canary", "memory", SLOW, .first = 15, .end = 200},
    {"normal, but for a faster while", "unknown", "canary", NULL, .latency = {90, 180}, .first = 15,
     .end = 200},
    {"in bursts too short for episodes", "unknown", "canary", NULL, .latency = {120, 120},
     .sql = "UPDATE reading SET value = 4 * value WHERE series_id = 1 AND time_ns / 100000000 % 10 "
            "< 4"},
    {"slower still for a while", "slow", "canary", "memory", .latency = {300, 750}},
    {"no canary", "unknown", "core", NULL, .own = {2e9, 40e9}},
    {"nothing", "unknown", "none", NULL},
};

static void check_story(const struct story *story, const json_t *document)
{
    g_assert_cmpstr(scene_text(document, "memory/verdict"), ==, story->verdict);
    g_assert_cmpstr(scene_text(document, "memory/source"), ==, story->source);
    g_assert_cmpstr(scene_text(document, "findings/0/kind"), ==, story->finding);
    g_assert_null(scene_at(document, "findings/1"));
    bool counted = g_str_equal(story->source, "core") || g_str_equal(story->source, "uncore");
    g_assert_cmpint(json_is_number(scene_at(document, "memory/bytes_per_s")), ==, counted);

    bool slow = !g_str_equal(story->verdict, "quiet") && !g_str_equal(story->verdict, "unknown");
    g_assert_cmpint(json_array_size(scene_at(document, "memory/episodes")), ==, slow);
    if (slow) {
        assert_edges(scene_at(document, "memory/episodes/0"), episode_of(story));
        g_assert_cmpstr(scene_text(document, "memory/episodes/0/verdict"), ==, story->verdict);
        g_assert_cmpfloat_with_epsilon(
            json_number_value(scene_at(document, "memory/episodes/0/latency_ratio")), 2.5, 0.3);
    }
    if (g_strcmp0(story->finding, "steal") == 0)
        assert_edges(scene_at(document, "memory/steal/episodes/0"), episode_of(story));
    if (story->finding && !counted)
        g_assert_null(scene_at(document, "findings/0/figures/reasons/code=reason.own-traffic"));
}

static void test_verdicts(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(stories); i++) {
        g_test_message("%s", stories[i].why);
        for (guint32 seed = 0; seed < SEEDS; seed++) {
            g_autoptr(json_t) document = analyze(&stories[i], seed, SPAN_ALL);
            check_story(&stories[i], document);
        }
    }
}

static void test_hints(void)
{
    static const struct {
        struct story story;
        const char *hints, *name;
    } cases[] = {
        {{SLOW, .faults = {100, 500000}}, "hint.own-faults"},
        {{SLOW, .busy = {2.2, 6}}, "hint.others-cpu hint.own-calm"},
        {{SLOW, .busy = {2.2, 6},
          .sql =
              "INSERT INTO series VALUES (20, NULL, 'other.cpu', 'backup', 'gauge', 'CPUs', 1);"
              "INSERT INTO reading SELECT 20, time_ns, 4 * (time_ns > 8e9), NULL, NULL FROM reading"
              " WHERE series_id = 1 AND time_ns BETWEEN 8e9 AND 13e9"},
         "hint.process hint.own-calm",
         "backup"},
        {{SLOW}, "hint.own-calm hint.machine-calm"},
        {{SLOW, .own = {2e9, 2e9}, .reads = {5e9, 5e9}, .writes = {2e9, 50e9}}, "hint.own-calm"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) document = analyze(&cases[i].story, 1, SPAN_ALL);
        const json_t *hints = scene_at(document, "findings/0/figures/hints");
        g_autoptr(GString) codes = g_string_new(NULL);
        for (size_t j = 0; j < json_array_size(hints); j++)
            g_string_append_printf(codes, "%s%s", j ? " " : "",
                                   member_text(json_array_get(hints, j), "code"));
        g_assert_cmpstr(codes->str, ==, cases[i].hints);
        g_assert_cmpstr(scene_text(hints, "0/name"), ==, cases[i].name);
    }
}

static void test_range_keeps_the_baseline(void)
{
    const struct story story = {SLOW};
    const struct span inside = {9 * NS_PER_S, 11 * NS_PER_S};
    g_autoptr(json_t) slow = analyze(&story, 1, inside);
    assert_edges(scene_at(slow, "memory/episodes/0"), inside);
    g_autoptr(json_t) calm = analyze(&story, 1, (struct span){15 * NS_PER_S, 16 * NS_PER_S});
    g_assert_cmpstr(scene_text(calm, "memory/verdict"), ==, "quiet");
}

static void test_worst_steal_comes_first(void)
{
    // One CPU is stolen from 1 s to 5 s, and two from 12 s to 19 s.
    const struct story story = {
        .sql = "INSERT INTO series VALUES (20, NULL, 'machine.steal', NULL, 'counter', 'ns', 1e9);"
               "INSERT INTO reading VALUES (20, 0, 0, NULL, NULL), (20, 1e9, 0, NULL, NULL),"
               " (20, 5e9, 4, NULL, NULL), (20, 12e9, 4, NULL, NULL), (20, 19e9, 18, NULL, NULL)"};
    g_autoptr(json_t) document = analyze(&story, 1, SPAN_ALL);
    assert_edges(scene_at(document, "memory/steal/episodes/0"),
                 (struct span){12 * NS_PER_S, 19 * NS_PER_S});
    assert_edges(scene_at(document, "memory/steal/episodes/1"),
                 (struct span){NS_PER_S, 5 * NS_PER_S});
}

static void test_multiplexing(void)
{
    // A second at half time, one never scheduled, one asleep, and one in full.
    const struct story story = {
        .sql =
            "INSERT INTO series VALUES (20, NULL, 'target.dram', 'fills', 'counter', 'bytes', 64);"
            "INSERT INTO reading VALUES (20, 0, 0, 0, 0), (20, 1e9, 5, 1e9, 5e8),"
            " (20, 2e9, 5, 2e9, 5e8), (20, 3e9, 5, 2e9, 5e8), (20, 4e9, 10, 3e9, 15e8)"};
    static const double want[] = {640, NAN, 0, 320};
    for (int second = 0; second < 4; second++) {
        g_autoptr(json_t) document =
            analyze(&story, 1, (struct span){second * NS_PER_S, (second + 1) * NS_PER_S});
        double got = member_real(scene_at(document, "memory"), "bytes_per_s");
        g_assert_true(isnan(want[second]) ? isnan(got) : fabs(got - want[second]) < 1e-6);
    }
}

static void test_phases(void)
{
    static const struct {
        struct story story;
        size_t count;
        const char *moved;
    } cases[] = {
        {{"steady", .latency = {120, 120}}, 1},
        {{"a little more CPU", .cpu = {2, 2.4}}, 1},
        {{"only others are busier", .busy = {2.2, 6}}, 1},
        {{"a moment of slow memory", SLOW, .first = 80, .end = 95}, 1},
        {{"CPU doubles", .cpu = {1, 2}, .first = 100, .end = 200}, 2, "CPU"},
        {{"a second of faults", .faults = {100, 500000}, .first = 80, .end = 90}, 3, "page faults"},
        {{"slow memory", SLOW}, 3, "memory latency"},
        {{"in expired time", .cpu = {1, 2}, .first = 70, .end = 200, .thinned = 150}, 2, "CPU"},
        {{"steady through expiry", .latency = {120, 120}, .thinned = 150}, 1},
        {{"pauses, by the summaries", .first = 70, .end = 200, .thinned = 150,
          .sql = "INSERT INTO series VALUES (20, NULL, 'summary.stw', NULL, 'gauge', 'share', 1);"
                 "INSERT INTO reading SELECT 20, time_ns, 0.5 * (time_ns > 7e9), NULL, NULL "
                 "FROM reading WHERE series_id = 1 AND time_ns % 1000000000 = 0"},
         2,
         "time paused"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].story.why);
        for (guint32 seed = 0; seed < SEEDS; seed++) {
            g_autoptr(json_t) document = analyze(&cases[i].story, seed, SPAN_ALL);
            g_assert_cmpint(json_array_size(scene_at(document, "phases")), ==, cases[i].count);
            g_assert_cmpstr(scene_text(document, "phases/1/moved/0/name"), ==, cases[i].moved);
            if (cases[i].moved)
                assert_edges(scene_at(document, "phases/1"), episode_of(&cases[i].story));
        }
    }
}

// Both are SQL, in `i`, the reading's number.
static json_t *analyze_server(const char *connections, const char *cpus)
{
    g_autofree char *sql = g_strdup_printf(
        "DELETE FROM reading; DELETE FROM series;"
        "INSERT INTO series VALUES (1, NULL, 'target.connections', NULL, 'gauge', NULL, 1),"
        " (2, NULL, 'target.cpu', NULL, 'counter', 'ns', 1e8);"
        "WITH RECURSIVE n (i) AS (SELECT 0 UNION SELECT i + 1 FROM n WHERE i < 200)"
        " INSERT INTO reading SELECT 1, i * 100000000, %s, NULL, NULL FROM n UNION ALL"
        " SELECT 2, i * 100000000, sum(%s) OVER (ORDER BY i), NULL, NULL FROM n",
        connections, cpus);
    return analyze(&(struct story){.sql = sql}, 1, SPAN_ALL);
}

static void test_connections_as_load(void)
{
    static const struct {
        const char *why, *connections, *cpus;
        double low; // NAN for no knee
    } cases[] = {
        {"a knee", "i / 20", "iif(i < 140, 0.05 * (i / 20), 1.5)", 6},
        {"after a busy start", "i / 20", "iif(i < 20 OR i >= 140, 1.5, 0.05 * (i / 20))", 6},
        {"work begins when most are open", "min(i, 50)", "iif(i < 45, 0.01, 1)", NAN},
        {"a busy spell at one load", "20", "iif(i < 100, 0.1, 1)", NAN},
        {"too little CPU to matter", "i / 20", "iif(i < 140, 0.005 * (i / 20), 0.1)", NAN},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autoptr(json_t) document = analyze_server(cases[i].connections, cases[i].cpus);
        double low = member_real(scene_at(document, "knee"), "load_low");
        g_assert_true(isnan(cases[i].low) ? isnan(low) : low == cases[i].low);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/memory/verdicts", test_verdicts);
    g_test_add_func("/memory/hints", test_hints);
    g_test_add_func("/memory/range-keeps-the-baseline", test_range_keeps_the_baseline);
    g_test_add_func("/memory/worst-steal-comes-first", test_worst_steal_comes_first);
    g_test_add_func("/memory/multiplexing", test_multiplexing);
    g_test_add_func("/memory/phases", test_phases);
    g_test_add_func("/knee/connections-as-load", test_connections_as_load);
    return g_test_run();
}
