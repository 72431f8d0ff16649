// Facts and their words: the catalog, its templates, figures, times of day, and the view.
#include "analyzers/catalog.h"
#include "analyzers/wording.h"
#include "tests/unit/scene.h"
#include "tools/render/fact_values.h"
#include "tools/render/view.h"

#define SECOND_PROCESS "INSERT INTO process (id, pid, name, start_ns) VALUES (2, 200, 'aide', 0);"
// A zone that needs no file: one hour east, and two from 02:00 on the last Sunday of March.
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"

static struct recording *load(const char *sql)
{
    return scene_load(&(struct scene){"", {"wwww"}, sql});
}

static bool is_balanced(const char *template)
{
    int brackets = 0, braces = 0;
    for (const char *c = template; c && *c; c++) {
        brackets += (*c == '[') - (*c == ']');
        braces += (*c == '{') - (*c == '}');
        if (brackets < 0 || braces < 0 || braces > 1 || (*c == '|' && brackets == 0))
            return false;
    }
    return brackets == 0 && braces == 0;
}

static void test_catalog(void)
{
    g_autoptr(GHashTable) codes = g_hash_table_new(g_str_hash, g_str_equal);
    const struct entry *const tables[] = {catalog_findings, catalog_spikes, catalog_causes,
                                          catalog_notices};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const struct entry *entry = tables[i]; entry->code; entry++) {
            g_test_message("%s", entry->code);
            g_assert_true(g_hash_table_add(codes, (void *)entry->code));
            g_assert_true(is_balanced(entry->headline) && is_balanced(entry->detail) &&
                          is_balanced(entry->advice));
            g_autofree char *topic = g_strndup(entry->code, strcspn(entry->code, "."));
            g_assert_true(entry->headline ||
                          (strchr(entry->code, '.') && g_hash_table_contains(codes, topic)));
        }
    }
}

static void test_each_finding_is_in_the_manual(void)
{
    g_autofree char *manual = NULL;
    g_assert_true(g_file_get_contents(g_test_get_filename(G_TEST_DIST, "docs", "json.md", NULL),
                                      &manual, NULL, NULL));
    for (const struct entry *entry = catalog_findings; entry->code; entry++) {
        g_autofree char *quoted = g_strdup_printf("`%s`", entry->code);
        g_test_message("%s", quoted);
        g_assert_nonnull(strstr(manual, quoted));
    }
}

static struct fact *thread_fact(int64_t tid, const char *state, int64_t count)
{
    return FACT("thread", figure_integer("tid", tid), figure_text("state", state),
                figure_stack("stack", 0), figure_count("count", count),
                figure_total("total_ns", 5 * NS_PER_MS));
}

static void test_choices(void)
{
    static const struct {
        int64_t tid;
        const char *state;
        int64_t count;
        const char *want;
    } cases[] = {
        {7, "asleep", 1, "Thread 7 was asleep, with no stack recorded (1 pause, 5.00 ms)."},
        {NONE, "running", 2, "A thread was running, with no stack recorded (2 pauses, 5.00 ms)."},
        {7, NULL, NONE, "Thread 7 stopped last, and what it was doing is unknown."},
        // A name is no template, and begins no line.
        {7, "[a|{tid}].\nb", NONE, "Thread 7 was [a|{tid}].\\x0ab, with no stack recorded."},
    };
    g_autoptr(Recording) recording = load(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Fact) fact = thread_fact(cases[i].tid, cases[i].state, cases[i].count);
        g_auto(Wording) wording = wording_of(recording, 1, fact);
        g_assert_cmpstr(wording.headline, ==, cases[i].want);
        g_assert_null(wording.detail);
    }
}

static struct finding straggler(const char *code, uint32_t process_id, int64_t count,
                                int64_t total_ms, int64_t longest_ms)
{
    GPtrArray *culprits = facts_of_one(thread_fact(process_id, "asleep", NONE));
    g_ptr_array_add(culprits, thread_fact(9, "running", NONE));
    struct fact *fact =
        FACT(code, figure_count("count", count), figure_total("total_ns", total_ms * NS_PER_MS),
             figure_share("share", total_ms, 100 * process_id),
             figure_duration("longest_ns", longest_ms * NS_PER_MS),
             figure_instant("longest_start_ns", process_id * NS_PER_S),
             figure_flag("began_before", false), figure_flag("goes_on", false),
             figure_flag("in_sync", true), figure_facts("culprits", culprits),
             figure_total("spin_ns", process_id == 1 ? NS_PER_MS : NONE));
    return (struct finding){
        fact, process_id,
        g_array_append_vals(g_array_new(false, false, sizeof process_id), &process_id, 1),
        .evidence = process_id == 1 ? EVIDENCE_SAMPLED : EVIDENCE_EXACT,
        .cost_ns = total_ms * NS_PER_MS};
}

static void test_advice_of_a_runtime(void)
{
    static const struct {
        const char *code, *rows, *want; // NULL for none of the rows' advice
    } cases[] = {
        {"straggler.asleep", "('rt', 'straggler', 'A'), ('rt', 'straggler.asleep', 'B')", "B"},
        {"straggler.asleep", "('native', 'straggler.asleep', 'A'), ('rt', 'straggler', 'B')", "B"},
        {"straggler.asleep", "('native', 'straggler', 'A')", "A"},
        {"straggler.asleep", "('other', 'straggler', 'A')"},
        // Advice on stragglers in general would blame code that is not at fault, or not known.
        {"straggler.runnable", "('rt', 'straggler', 'A')"},
        {"straggler", "('rt', 'straggler', 'A')"},
        {"straggler.runnable", "('rt', 'straggler.runnable', '{count} [A')", "{count} [A"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("case %zu", i);
        g_autofree char *sql = g_strconcat("INSERT INTO advice VALUES ", cases[i].rows, NULL);
        g_autoptr(Recording) recording = load(sql);
        struct finding finding = straggler(cases[i].code, 1, 1, 9, 9);
        g_auto(Wording) wording = wording_of_finding(recording, &finding);
        if (cases[i].want)
            g_assert_cmpstr(wording.advice, ==, cases[i].want);
        else
            g_assert_cmpstr(wording.advice, !=, "A");
        finding_clear(&finding);
    }
}

static void test_subject_and_merging(void)
{
    g_autoptr(Recording) alone = load(NULL);
    g_autoptr(Recording) several = load(SECOND_PROCESS);
    struct finding finding = straggler("straggler", 1, 5, 50, 12),
                   other = straggler("straggler", 2, 1, 40, 40);
    g_auto(Wording) plain = wording_of_finding(alone, &finding);
    g_auto(Wording) named = wording_of_finding(several, &finding);
    g_autofree char *want = g_strconcat("demo (pid 100): ", plain.headline, NULL);
    g_assert_cmpstr(named.headline, ==, want);
    g_auto(GStrv) lines = g_strsplit(named.detail, "\n", -1);
    g_assert_cmpint(g_strv_length(lines), ==, 3);

    // The other has the longest pause, though it costs less.
    finding_merge(&finding, &other);
    finding_clear(&other);
    g_autoptr(json_t) json = value_finding(several, &finding);
    finding_clear(&finding);
    g_assert_true(g_str_has_prefix(member_text(json, "headline"), "aide (2 processes): "));
    g_assert_cmpint(member_integer(json, "pid"), ==, 200);
    g_assert_cmpint(json_array_size(scene_at(json, "pids")), ==, 2);
    g_assert_cmpstr(member_text(json, "evidence"), ==, "sampled");
    const json_t *figures = scene_at(json, "figures");
    g_assert_cmpint(member_integer(figures, "count"), ==, 6);
    g_assert_cmpint(scene_ms(figures, "total_ns"), ==, 90);
    g_assert_cmpfloat_with_epsilon(member_real(figures, "share"), 90.0 / 300, 1e-9);
    g_assert_cmpint(scene_ms(figures, "longest_ns"), ==, 40);
    g_assert_cmpint(scene_ms(figures, "longest_start_ns"), ==, 2000);
    g_assert_cmpint(scene_ms(figures, "spin_ns"), ==, 1);
    g_assert_cmpint(member_integer(scene_at(figures, "culprits/0"), "tid"), ==, 2);
}

static void test_a_notice_is_told_once(void)
{
    g_autoptr(GArray) notices = notices_new();
    for (int i = 0; i < 2; i++) {
        notices_add(notices, 1, FACT("blocking"));
        notices_add(notices, 1, FACT("freezes.gap", figure_total("total_ns", 1)));
        notices_add(notices, 1, FACT("freezes.gap", figure_total("total_ns", 2)));
        notices_add(notices, 1,
                    FACT("reasons", figure_facts("reasons", facts_of_one(FACT("reason.writes")))));
        notices_add(notices, 1,
                    FACT("reasons", figure_facts("reasons", facts_of_one(FACT("reason.faults")))));
    }
    g_assert_cmpint(notices->len, ==, 5);
}

static void test_figures(void)
{
    static const struct {
        enum measure_unit unit;
        double value;
        const char *want;
    } cases[] = {
        {UNIT_NS, 0, "0 ms"},
        {UNIT_NS, 850, "850 ns"},
        {UNIT_NS, 62240000, "62.2 ms"},
        {UNIT_NS, 12250000, "12.3 ms"},
        {UNIT_NS, 999600000, "1.00 s"},
        {UNIT_NS, 720e9, "12.0 min"},
        {UNIT_NS, -1.5e9, "-1.50 s"},
        {UNIT_NS, 3.6e15, "1000 h"},
        {UNIT_SHARE, 0, "0%"},
        {UNIT_SHARE, 1e-5, "<0.1%"},
        {UNIT_SHARE, 0.004, "0.4%"},
        {UNIT_SHARE, 0.314, "31%"},
        {UNIT_SHARE, 0.997, "99.7%"},
        {UNIT_SHARE, 0.99999, "99.9%"},
        {UNIT_SHARE, 1, "100%"},
        {UNIT_CPUS, 1, "1.00 CPUs"},
        {UNIT_PER_S, 12, "12/s"},
        {UNIT_PER_S, 12040, "12.0k/s"},
        {UNIT_BYTES_PER_S, 8.1e9, "8.10 GB/s"},
        {UNIT_NUMBER, 0, "0"},
        {UNIT_NUMBER, 150, "150"},
        {UNIT_NUMBER, 1.5, "1.50"},
        {UNIT_NUMBER, 0.0042, "0.0042"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_assert_cmpstr(words_measure(cases[i].unit, cases[i].value).text, ==, cases[i].want);
    g_assert_cmpstr(words_window(1500 * NS_PER_MS).text, ==, "1.5s");
    g_assert_cmpstr(words_window(1000 * NS_PER_S).text, ==, "1000s");
    g_assert_cmpstr(words_window(600 * NS_PER_S).text, ==, "10min");
}

static int64_t wall_ns(const char *text)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
    return g_date_time_to_unix(time) * NS_PER_S + g_date_time_get_microsecond(time) * NS_PER_US;
}

static void test_instants(void)
{
    static const struct {
        const char *start; // NULL for no wall time
        int64_t length_s, at_us;
        const char *want;
    } cases[] = {
        {NULL, 60, 1250000, "1.250 s"},
        {NULL, 60, 12410000, "12.41 s"},
        {"2026-01-05T13:03:02.500Z", 60, 4750999, "14:03:07.250"},
        {"2026-07-05T13:03:02Z", 60, 0, "15:03:02.000"},
        {"2026-01-05T22:59:59Z", 60, 2000000, "00:00:01.000"},
        // A time of day would mean two instants, or lie after a change of the clocks.
        {"2026-01-05T13:03:02Z", 86400, 0, "2026-01-05T14:03:02.000+01:00"},
        {"2026-10-25T00:30:00Z", 7200, 0, "2026-10-25T02:30:00.000+02:00"},
        {"2026-10-25T00:30:00Z", 7200, 3600000000, "2026-10-25T02:30:00.000+01:00"},
    };
    const int64_t origin_ns = 77 * NS_PER_S;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct words_clock clock =
            words_clock(origin_ns, cases[i].start ? wall_ns(cases[i].start) : NONE,
                        cases[i].length_s * NS_PER_S);
        g_assert_cmpstr(words_instant(clock, origin_ns + cases[i].at_us * NS_PER_US).text, ==,
                        cases[i].want);
    }
    g_assert_cmpint(
        words_since_midnight_ns(words_clock(origin_ns, wall_ns("2026-01-05T23:00:01.5Z"), 1)), ==,
        1500 * NS_PER_MS);
}

static void test_titles(void)
{
    static const struct {
        const char *changes, *want;
    } cases[] = {
        {"{}", "api (pid 41, go), 14:03:02 to 14:03:33 (30.0 s) on 2 processors"},
        {"{\"start_ns\": 5000000100, \"end_ns\": 5100000100}",
         "api (pid 41, go), 14:03:07.500 to 14:03:07.601 (100 ms) on 2 processors"},
        {"{\"pid_count\": 19, \"service\": {\"name\": \"pg\"}}",
         "pg (19 processes), 14:03:02 to 14:03:33 (30.0 s)"},
        {"{\"wall_ns\": null, \"pid\": null, \"start_ns\": 2000000000}",
         "api (go), 28.0 s from 2.000 s on 2 processors"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) recording =
            json_loads("{\"name\": \"api\", \"pid\": 41, \"runtime\": \"go\", \"processors\": 2, "
                       "\"origin_ns\": 0,"
                       "\"start_ns\": 0, \"end_ns\": 30000000000, \"length_ns\": 30000000000}",
                       0, NULL);
        json_object_set_new(recording, "wall_ns",
                            json_integer(wall_ns("2026-01-05T13:03:02.500Z")));
        json_object_update_new(recording, json_loads(cases[i].changes, 0, NULL));
        g_auto(Title) title = view_title(recording);
        g_autofree char *got = g_strconcat(title.who, ", ", title.when, NULL);
        g_assert_cmpstr(got, ==, cases[i].want);
    }
}

// "role" for each block, with the number of its lines, and "@" if it has a place.
static void test_blocks(void)
{
    static const struct {
        struct scene scene;
        size_t findings, rows;
        const char *want;
    } cases[] = {
        // Pauses come with their reason, and the rest in one line.
        {{NULL, {"wwwaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaw"}}, 9, 9, "finding2@ scope1 scope1"},
        {{NULL, {"wwwaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaw"}}, 0, 9, "finding0@ scope1 scope1"},
        {{"",
          {"wwwwwwwwww"},
          "INSERT INTO loss (source, start_ns, end_ns, count) VALUES ('locks', 0, 1, 5);"},
         9,
         1,
         "unknown0 scope1 scope1 scope1 scope1 scope1 warning1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) document = scene_json(&cases[i].scene, NULL);
        g_autoptr(json_t) blocks =
            view_verdict(document, (struct view_limits){cases[i].findings, cases[i].rows});
        g_autoptr(GString) got = g_string_new(NULL);
        for (size_t j = 0; j < json_array_size(blocks); j++) {
            const json_t *block = json_array_get(blocks, j);
            g_string_append_printf(got, "%s%s%zu%s", j ? " " : "", member_text(block, "role"),
                                   json_array_size(scene_at(block, "lines")),
                                   scene_at(block, "place") ? "@" : "");
        }
        g_assert_cmpstr(got->str, ==, cases[i].want);
    }
}

static void test_a_gap_in_one_process_names_it(void)
{
    g_autoptr(json_t) recording = json_loads(
        "{\"pid_count\": 2, \"examined\": [\"a\"], \"unexamined\": ["
        "{\"code\": \"a.x\", \"what\": \"a\", \"why\": \"X.\", \"name\": \"java\", \"pid\": 12},"
        "{\"code\": \"b.x\", \"what\": \"b\", \"why\": \"X.\", \"name\": \"java\", \"pid\": 12},"
        "{\"code\": \"c.y\", \"what\": \"c\", \"why\": \"Y.\"}]}",
        0, NULL);
    g_autoptr(json_t) gaps = view_gaps(recording);
    g_assert_cmpstr(scene_text(gaps, "0"), ==, "a of java (pid 12), b. X.");
    g_assert_cmpstr(scene_text(gaps, "1"), ==, "c. Y.");
}

// A flame graph is cut at both ends of each place to which the page links.
static void test_slices_end_at_the_places(void)
{
    static const struct scene scene = {"   ppppppppppppp      ppp              ",
                                       {"wwwmmmmmmmmmmmmmwwwwwwmmmwwwwwwwwwwwwww"}};
    static const char *const places[] = {"findings/0", "pauses/list/1",
                                         "mmu/curves/0/points/6/worst/0"};
    g_autoptr(Recording) recording = scene_load(&scene);
    g_autoptr(json_t) json =
        sections_json(recording, &ANALYSIS_DEFAULTS, "findings,pauses,mmu,flames");
    const json_t *edges = scene_at(json, "flames/edges_ns");
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        const json_t *place = scene_at(json, places[i]);
        int found = 0;
        for (size_t j = 0; j < json_array_size(edges); j++)
            found += json_equal(json_array_get(edges, j), scene_at(place, "start_ns")) +
                     json_equal(json_array_get(edges, j), scene_at(place, "end_ns"));
        g_assert_cmpint(found, ==, 2);
    }
}

int main(int argc, char **argv)
{
    g_setenv("TZ", ZONE, true);
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/wording/catalog", test_catalog);
    g_test_add_func("/wording/each-finding-is-in-the-manual", test_each_finding_is_in_the_manual);
    g_test_add_func("/wording/choices", test_choices);
    g_test_add_func("/wording/advice-of-a-runtime", test_advice_of_a_runtime);
    g_test_add_func("/wording/subject-and-merging", test_subject_and_merging);
    g_test_add_func("/wording/a-notice-is-told-once", test_a_notice_is_told_once);
    g_test_add_func("/wording/figures", test_figures);
    g_test_add_func("/wording/instants", test_instants);
    g_test_add_func("/wording/titles", test_titles);
    g_test_add_func("/wording/blocks", test_blocks);
    g_test_add_func("/wording/a-gap-in-one-process-names-it", test_a_gap_in_one_process_names_it);
    g_test_add_func("/wording/slices-end-at-the-places", test_slices_end_at_the_places);
    return g_test_run();
}
