// What the writer puts, the reader gives back.
#include "schema/dictionary.h"
#include "schema/reader.h"
#include "tests/unit/helpers.h"

#include <sqlite3.h>

static struct recording *load_sql(const char *sql)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Reader) reader = reader_from_sql(1000, sql, &error);
    g_assert_no_error(error);
    return reader_load(reader, SPAN_ALL, NULL);
}

static struct recording *load_file(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Reader) reader = reader_open(path, &error);
    g_assert_no_error(error);
    return reader_load(reader, SPAN_ALL, NULL);
}

static void assert_stack(const struct recording *recording, uint32_t stack_id, const char *want)
{
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(uint32_t));
    recording_stack_symbols(recording, stack_id, symbols);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < symbols->len; i++)
        g_string_append_printf(text, "%s%s", i ? " < " : "",
                               recording->symbols[g_array_index(symbols, uint32_t, i)].name);
    g_assert_cmpstr(text->str, ==, want);
}

static void test_round_trip(void)
{
    const char *path = scratch_path("a.db");
    g_autoptr(Writer) writer = writer_create(path, "record", false, NULL);
    g_autoptr(Dictionary) dictionary = dictionary_new(writer);
    uint32_t module = dictionary_module(dictionary, MODULE_FILE, "/lib/libx.so", NULL, 0);
    uint32_t symbol = dictionary_symbol(dictionary, module, "a'\xff\"", NULL);
    bool is_new;
    uint32_t frames[] = {dictionary_frame(dictionary, module, 0x40, &is_new),
                         dictionary_named_frame(dictionary, module, symbol)};
    uint32_t whole = dictionary_stack(dictionary, frames, 2, STACK_WHOLE);
    g_assert_cmpuint(dictionary_stack(dictionary, frames, 2, STACK_WHOLE), ==, whole);
    uint32_t cut = dictionary_stack(dictionary, frames, 2, STACK_CUT);
    g_assert_cmpuint(cut, !=, whole);

    // More rows than one INSERT takes, and every seventh late.
    for (int64_t i = 0; i < 200; i++)
        writer_put(writer, TABLE_SAMPLE,
                   &(struct sample){i % 7 ? i : i - 50, 1, UINT64_MAX, 1, 1, cut, WAIT_SPIN});
    g_assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
    g_assert_true(writer_finish(writer, NULL));

    g_autoptr(Recording) recording = load_file(path);
    g_assert_cmpuint(recording->sample_count, ==, 200);
    for (size_t i = 1; i < 200; i++)
        g_assert_cmpint(recording->samples[i - 1].time_ns, <=, recording->samples[i].time_ns);
    const struct sample *sample = &recording->samples[0];
    g_assert_cmpuint(sample->address, ==, UINT64_MAX);
    g_assert_cmpint(sample->wait, ==, WAIT_SPIN);
    g_assert_cmpint(recording->stacks[sample->stack_id].mark, ==, STACK_CUT);
    assert_stack(recording, sample->stack_id, "libx.so+0x40 < a'\\xff\"");
}

static void test_blocked_writer(void)
{
    const char *path = scratch_path("a.db");
    g_autoptr(Writer) writer = writer_create(path, "record", false, NULL);
    g_assert_true(writer_publish(writer, NULL));
    sqlite3 *other = NULL;
    sqlite3_open(path, &other);
    sqlite3_exec(other, "BEGIN; SELECT * FROM recording", NULL, NULL, NULL);

    // Long rows, to pass the 64 MiB that may wait with few of them.
    const int64_t count = 1100;
    g_autofree char *cause = g_strnfill(65536, 'x');
    for (int64_t i = 0; i < count; i++)
        writer_put(writer, TABLE_PAUSE, &(struct pause){i, NONE, i + 1, 1, .cause = cause});
    g_autoptr(GError) error = NULL;
    g_assert_false(writer_commit(writer, &error));
    g_assert_error(error, STALL_ERROR, STALL_ERROR_BUSY);
    sqlite3_close(other);
    g_assert_true(writer_commit(writer, NULL));

    g_autoptr(Recording) recording = load_file(path);
    g_assert_cmpuint(recording->loss_count, ==, 1);
    g_assert_cmpint(recording->losses[0].start_ns, ==, recording->pause_count);
    g_assert_cmpint(recording->losses[0].count + recording->pause_count, ==, count);
}

static void test_sparse_ids_and_roles(void)
{
    g_autoptr(Recording) recording = load_sql(
        "INSERT INTO module VALUES (7, 'file', '/lib/libc.so.6', NULL), (9, 'file', '/app', NULL);"
        "INSERT INTO symbol VALUES (20, 7, 'read', NULL), (30, 9, 'read', NULL),"
        "  (40, 9, 'gc::sweep', '_Z5sweep');"
        "INSERT INTO frame VALUES (5, 7, 1), (6, 9, 2);"
        "INSERT INTO frame_name VALUES (4, 0, 20, NULL, NULL), (5, 0, 20, NULL, NULL),"
        "  (6, 1, 40, NULL, NULL), (6, 0, 30, NULL, NULL);"
        "INSERT INTO stack VALUES (100, NULL, 6, 0), (200, 100, 5, 0), (300, 300, 77, 0);"
        "INSERT INTO frame_rule VALUES ('native', 'runtime', NULL, 'libc.so*'),"
        "  ('x', 'sweep', '_Z5*', NULL);"
        "INSERT INTO sample VALUES (1, 1, 1, 1, 200, NULL, 0), (2, 1, 1, 1, 150, NULL, 0),"
        "  (3, 1, 1, 1, 300, NULL, 0);");
    assert_stack(recording, recording->samples[0].stack_id, "read < read < gc::sweep");
    assert_stack(recording, recording->samples[1].stack_id, "[unknown]"); // no such stack
    assert_stack(recording, recording->samples[2].stack_id, "[unknown]"); // its own parent
    g_assert_cmpuint(recording->symbols[1].roles, ==, ROLE_BIT(ROLE_RUNTIME));
    g_assert_cmpuint(recording->symbols[2].roles, ==, 0);
    g_assert_cmpuint(recording->symbols[2].canonical, ==, 1);
    g_assert_cmpuint(recording->stacks[2].roles, ==, ROLE_BIT(ROLE_RUNTIME) | ROLE_BIT(ROLE_SWEEP));
}

static void test_range_carries_sleeps(void)
{
    g_autoptr(Reader) reader = reader_from_sql(
        1000,
        "INSERT INTO event VALUES (1, 'clock', 'cpu-clock', 'ns'), (2, 'switch', 'cs', 'events');"
        "INSERT INTO thread (id, process_id) VALUES (1, 1);"
        "INSERT INTO switch VALUES (10, 1, 1), (20, 1, 3), (500, 1, 1), (900, 1, 3);"
        "INSERT INTO sample VALUES (5, 1, 2, 1, NULL, NULL, 0), (15, 1, 1, 1, NULL, NULL, 0),"
        "  (19, 1, 2, 1, NULL, NULL, 0), (600, 1, 1, 1, NULL, NULL, 0);"
        "INSERT INTO pause (process_id, scope, start_ns, end_ns)"
        "  VALUES (1, 'process', 50, 100), (1, 'process', 90, 110);",
        NULL);
    // One reader serves ranges that move on, and that go back.
    static const struct {
        struct span range;
        size_t transitions, samples, pauses;
        int64_t first_transition_ns;
    } cases[] = {{{100, 600}, 2, 1, 1, 20},
                 {{950, 1000}, 1, 1, 0, 900},
                 {{960, 1000}, 1, 1, 0, 900},
                 {{0, 1000}, 4, 4, 2, 10}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Recording) recording = reader_load(reader, cases[i].range, NULL);
        g_assert_cmpuint(recording->transition_count, ==, cases[i].transitions);
        g_assert_cmpint(recording->transitions[0].time_ns, ==, cases[i].first_transition_ns);
        g_assert_cmpuint(recording->sample_count, ==, cases[i].samples);
        g_assert_cmpuint(recording->pause_count, ==, cases[i].pauses);
    }
}

static void test_limited_history(void)
{
    g_autoptr(Reader) reader = reader_from_sql(
        100000,
        "INSERT INTO series VALUES (1, NULL, 'load', NULL, 'gauge', NULL, 1);"
        "WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99999)"
        "  INSERT INTO reading SELECT 1, i, i, NULL, NULL FROM n",
        NULL);
    reader_limit_history(reader, 500);
    static const int64_t starts_ns[] = {50000, 90000, 20000};
    for (size_t i = 0; i < G_N_ELEMENTS(starts_ns); i++) {
        g_autoptr(Recording) recording =
            reader_load(reader, (struct span){starts_ns[i], INT64_MAX}, NULL);
        g_assert_cmpint(recording->readings[0].time_ns, ==, starts_ns[i] - 500);
        g_assert_cmpuint(recording->reading_count, ==, 100500 - starts_ns[i]);
    }
}

static void test_coverage(void)
{
    g_autoptr(Recording) recording = load_sql(
        "INSERT INTO process (id, start_ns, end_ns) VALUES (1, 0, 900), (2, 0, NULL);"
        "INSERT INTO coverage (id, process_id, source, evidence, start_ns, end_ns, period_ns)"
        "  VALUES (1, 1, 'pauses', 'exact', 100, NULL, NULL),"
        "  (2, 1, 'assist', 'exact', 0, 500, NULL), (3, NULL, 'assist', 'sampled', 0, NULL, NULL),"
        "  (4, 99, 'sweep', 'exact', 0, NULL, NULL);"
        "INSERT INTO loss VALUES ('pauses', 200, 300, 5), ('samples', 800, 850, 5);");
    static const struct {
        const char *why;
        uint32_t process_id;
        enum source source;
        enum evidence weakest, evidence;
        int64_t covered_ns;
    } cases[] = {
        {"from arming to exit, less a loss", 1, SOURCE_PAUSES, EVIDENCE_SAMPLED, EVIDENCE_EXACT,
         700},
        {"another process's probes", 2, SOURCE_PAUSES, EVIDENCE_SAMPLED, EVIDENCE_EXACT, 0},
        {"probes alone", 1, SOURCE_ASSIST, EVIDENCE_EXACT, EVIDENCE_EXACT, 400},
        {"samples fill the holes", 1, SOURCE_ASSIST, EVIDENCE_SAMPLED, EVIDENCE_SAMPLED, 850},
        {"an expired process's", 1, SOURCE_SWEEP, EVIDENCE_SAMPLED, EVIDENCE_EXACT, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        enum evidence evidence = EVIDENCE_EXACT;
        g_autoptr(GArray) spans = recording_covered(recording, cases[i].process_id, cases[i].source,
                                                    cases[i].weakest, &evidence);
        g_assert_cmpint(spans_length(spans), ==, cases[i].covered_ns);
        g_assert_cmpint(evidence, ==, cases[i].evidence);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/schema/round-trip", test_round_trip);
    g_test_add_func("/schema/blocked-writer", test_blocked_writer);
    g_test_add_func("/schema/sparse-ids-and-roles", test_sparse_ids_and_roles);
    g_test_add_func("/schema/range-carries-sleeps", test_range_carries_sleeps);
    g_test_add_func("/schema/limited-history", test_limited_history);
    g_test_add_func("/schema/coverage", test_coverage);
    return g_test_run();
}
