// Every table is described, written, read, range-loaded and expired, by walking the list of them.
#include "schema/db.h"
#include "schema/dictionary.h"
#include "schema/embedded.h"
#include "schema/expirer.h"
#include "schema/reader.h"
#include "tests/unit/helpers.h"

extern const struct embedded schema_files[];

// A recording from 0 to 10000, which is removed when the test ends.
static struct writer *create(void)
{
    struct writer *writer = writer_create(scratch_path("a.db"), "record", false, NULL);
    writer_header(writer)->start_ns = 0;
    writer_header(writer)->end_ns = 10000;
    return writer;
}

static struct recording *load(struct writer *writer, struct span range)
{
    g_autoptr(GError) error = NULL;
    writer_commit(writer, &error);
    g_assert_no_error(error);
    g_autoptr(Reader) reader = reader_open(writer_path(writer), &error);
    g_assert_no_error(error);
    struct recording *recording = reader_load(reader, range, &error);
    g_assert_no_error(error);
    return recording;
}

static size_t count_of(const struct recording *recording, enum table_id id)
{
    return G_STRUCT_MEMBER(size_t, recording, tables[id].count_offset) - tables[id].indexed;
}

static const void *row_of(const struct recording *recording, enum table_id id, size_t index)
{
    return G_STRUCT_MEMBER(const char *, recording, tables[id].rows_offset) +
           (index + tables[id].indexed) * tables[id].row_bytes;
}

// A row whose numbers rise from `first` with each column, and whose ids are all `key`.
static void *make_row(enum table_id id, int64_t first, uint32_t key)
{
    void *row = g_malloc0(tables[id].row_bytes);
    for (const struct column *column = tables[id].columns; column->name; column++, first++) {
        if (column->type == COLUMN_ID)
            FIELD(uint32_t, row, column) = column->refers == id ? 0 : key;
        else if (column->type == COLUMN_TEXT)
            FIELD(const char *, row, column) = column->name;
        else if (column->type == COLUMN_REAL)
            FIELD(double, row, column) = (double)first;
        else if (column->type == COLUMN_WORD || column->type == COLUMN_CODE)
            FIELD(int, row, column) = 1;
        else
            FIELD(int64_t, row, column) = first;
    }
    return row;
}

static void put_row(struct writer *writer, enum table_id id, int64_t first, uint32_t key)
{
    g_autofree void *row = make_row(id, first, key);
    writer_put(writer, id, row);
}

static void assert_row(enum table_id id, const void *got, int64_t first, uint32_t key)
{
    g_autofree void *want = make_row(id, first, key);
    for (const struct column *column = tables[id].columns; column->name; column++) {
        if (column->type == COLUMN_TEXT)
            g_assert_cmpstr(FIELD(const char *, got, column), ==, column->name);
        else if (column->type == COLUMN_ID || column->type >= COLUMN_WORD)
            g_assert_cmpint(FIELD(int, got, column), ==, FIELD(int, want, column));
        else
            g_assert_cmpmem(&FIELD(char, got, column), 8, &FIELD(char, want, column), 8);
    }
}

static void test_described(void)
{
    g_autoptr(sqlite3) db = db_connect(NULL, NULL);
    g_assert_true(db_create_schema(db, NULL));
    int64_t count;
    db_integer(db, &count, NULL, "SELECT count(*) FROM sqlite_schema WHERE type = 'table'");
    g_assert_cmpint(count, ==, TABLE_COUNT - 1);
    for (enum table_id id = TABLE_RECORDING; id < TABLE_COUNT; id++) {
        const struct table *table = &tables[id];
        db_integer(db, &count, NULL, "SELECT count(*) FROM pragma_table_info('%s')", table->name);
        g_assert_cmpint(count, ==, table_column_count(table));
        for (const struct column *column = table->columns; column->name; column++) {
            g_test_message("%s.%s", table->name, column->name);
            g_autofree char *pattern =
                g_strdup_printf("CREATE TABLE %s \\((?:\\n .*)*?\\n    %s .*-- ((?:.|\\n +--)*)",
                                table->name, column->name);
            g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
            g_autoptr(GMatchInfo) match = NULL;
            g_assert_true(g_regex_match(regex, schema_files[0].text, 0, &match));
            g_autofree char *comment = g_match_info_fetch(match, 1);
            // A comment lists its words, or says where they are listed.
            bool is_partial = strstr(comment, "as in") || id == TABLE_STALL;
            for (int i = 0; column->words && column->words[i] && !is_partial; i++)
                g_assert_nonnull(strstr(comment, column->words[i]));
            g_assert_cmpint(column->refers, <=, id);
        }
    }
    g_assert_cmpuint(g_strv_length((char **)source_names), ==, SOURCE_COUNT);
}

static void test_written_and_read(void)
{
    g_autoptr(Writer) writer = create();
    for (enum table_id id = TABLE_PROCESS; id < TABLE_COUNT; id++)
        put_row(writer, id, 100, 1);
    g_autoptr(Recording) recording = load(writer, SPAN_ALL);
    for (enum table_id id = TABLE_PROCESS; id < TABLE_COUNT; id++) {
        g_test_message("%s", tables[id].name);
        assert_row(id, row_of(recording, id, 0), 100, 1);
    }
}

static void test_range_loaded(void)
{
    g_autoptr(Writer) writer = create();
    for (enum table_id id = TABLE_PROCESS; id < TABLE_COUNT; id++)
        for (int64_t time_ns = 900; time_ns > 0 && (tables[id].timed || tables[id].indexed);
             time_ns -= 200)
            put_row(writer, id, time_ns, 1);
    g_autoptr(Recording) recording = load(writer, (struct span){400, 800});
    for (enum table_id id = TABLE_PROCESS; id < TABLE_COUNT; id++) {
        if (!tables[id].timed)
            continue;
        g_test_message("%s", tables[id].name);
        size_t carried = id == TABLE_SWITCH; // a thread's state as the range begins
        g_assert_cmpuint(count_of(recording, id), ==, carried + (tables[id].detail ? 2 : 5));
        assert_row(id, row_of(recording, id, carried), tables[id].detail ? 500 : 100, 1);
    }
}

static void test_expired(void)
{
    // Everything with the id 2 lives early and only then; everything with the id 1, late.
    g_autoptr(Writer) writer = create();
    struct expirer *expirer = expirer_new(writer);
    for (enum table_id id = TABLE_PROCESS; id < TABLE_EXPIRY; id++) {
        for (uint32_t key = 1; key <= 2 && id != TABLE_LOSS; key++) {
            writer_new_id(writer, id);
            put_row(writer, id, key == 1 ? 9000 : 100, key);
        }
    }
    g_assert_true(writer_commit(writer, NULL));
    g_assert_true(expirer_cut(expirer, 5000, NULL));
    expirer_mark(expirer);
    expirer_mark(expirer);
    g_assert_true(expirer_sweep(expirer, NULL));
    expirer_free(expirer);

    for (enum table_id id = TABLE_PROCESS; id < TABLE_EXPIRY; id++) {
        g_test_message("%s", tables[id].name);
        bool is_bounded = id == TABLE_EVENT || id == TABLE_FRAME_RULE || id == TABLE_ADVICE;
        int64_t count;
        db_integer(writer_db(writer), &count, NULL, "SELECT count(*) FROM %s", tables[id].name);
        g_assert_cmpint(count, ==, id == TABLE_LOSS ? 0 : is_bounded ? 2 : 1);
    }
}

static void test_sweep_spares_what_any_column_uses(void)
{
    for (enum table_id id = TABLE_PROCESS; id < TABLE_COUNT; id++) {
        for (const struct column *column = tables[id].columns; column->name; column++) {
            if (!tables[id].detail || !tables[column->refers].interned)
                continue;
            g_test_message("%s.%s", tables[id].name, column->name);
            g_autoptr(Writer) writer = create();
            struct expirer *expirer = expirer_new(writer);
            for (int i = 0; i < 2; i++)
                put_row(writer, column->refers, 1, writer_new_id(writer, column->refers));
            g_autofree void *row = make_row(id, 100, 1);
            for (const struct column *other = tables[id].columns; other->name; other++)
                if (tables[other->refers].interned)
                    FIELD(uint32_t, row, other) = other == column ? 2 : 0;
            writer_put(writer, id, row);
            g_assert_true(writer_commit(writer, NULL));
            expirer_mark(expirer);
            expirer_mark(expirer);
            g_assert_true(expirer_sweep(expirer, NULL));
            expirer_free(expirer);

            int64_t ids;
            db_integer(writer_db(writer), &ids, NULL, "SELECT sum(id) FROM %s",
                       tables[column->refers].name);
            g_assert_cmpint(ids, ==, 2);
        }
    }
}

static void test_outsiders_and_resources_are_written_once(void)
{
    g_autoptr(Writer) writer = create();
    g_autoptr(Dictionary) dictionary = dictionary_new(writer);
    for (int i = 0; i < 2; i++) {
        g_assert_cmpuint((dictionary_outsider(dictionary, &(struct outsider){0, 7, "dd", "/a"})),
                         ==, 1);
        g_assert_cmpuint((dictionary_outsider(dictionary, &(struct outsider){0, NONE, "dd", "/a"})),
                         ==, 2);
        g_assert_cmpuint((dictionary_outsider(dictionary, &(struct outsider){0, 7, "dd", NULL})),
                         ==, 3);
        g_assert_cmpuint(dictionary_resource(dictionary, RESOURCE_PIPE, NULL), ==, 1);
        g_assert_cmpuint(dictionary_resource(dictionary, RESOURCE_TIMER, NULL), ==, 2);
        g_assert_cmpuint(dictionary_resource(dictionary, RESOURCE_PIPE, "/log"), ==, 3);
    }
}

static int64_t covered_ns(const struct recording *recording, enum source source)
{
    g_autoptr(GArray) spans = recording_covered(recording, 1, source, EVIDENCE_EXACT, NULL);
    return spans_length(spans);
}

static void test_long_waits_are_not_every_switch(void)
{
    g_autoptr(Writer) writer = create();
    writer_put(writer, TABLE_PROCESS, &(struct process){.id = 1, .end_ns = NONE});
    struct coverage waits = {.source = SOURCE_LONG_WAITS, .threshold_ns = 10},
                    wakers = {.source = SOURCE_WAKERS};
    writer_cover(writer, &wakers, 0);
    writer_cover(writer, &waits, 0);
    writer_uncover(writer, &waits, 5000);
    waits.threshold_ns = 40;
    writer_cover(writer, &waits, 5000);
    writer_put(writer, TABLE_LOSS, &(struct loss){SOURCE_LONG_WAITS, 100, 200, 1});

    g_autoptr(Recording) whole = load(writer, SPAN_ALL);
    g_assert_cmpint(covered_ns(whole, SOURCE_SWITCHES), ==, 0);
    g_assert_cmpint(covered_ns(whole, SOURCE_LONG_WAITS), ==, 9900);
    g_assert_cmpint(covered_ns(whole, SOURCE_WAKERS), ==, 9900);
    int64_t thresholds_ns = 0;
    for (size_t i = 0; i < whole->coverage_count; i++)
        thresholds_ns +=
            whole->coverage[i].source == SOURCE_LONG_WAITS ? whole->coverage[i].threshold_ns : 0;
    g_assert_cmpint(thresholds_ns, ==, 10 + 40);
}

static void test_unknown_words(void)
{
    g_autoptr(Reader) reader =
        reader_from_sql(1000,
                        "INSERT INTO process (id) VALUES (1);"
                        "INSERT INTO module VALUES (1, 'hologram', '/a', NULL);"
                        "INSERT INTO switch VALUES (5, 1, 99);"
                        "INSERT INTO coverage (source, evidence) VALUES ('pauses', 'exact'), "
                        "('runtime-locks', 'exact'),"
                        "  ('samples', 'rumoured'), ('dreams', 'exact');"
                        "INSERT INTO pause (process_id, scope, start_ns, end_ns) VALUES (1, "
                        "'process', 10, 20), (1, 'galaxy', 100, 199);",
                        NULL);
    g_autoptr(Recording) recording = reader_load(reader, SPAN_ALL, NULL);
    g_assert_cmpint(recording->modules[1].kind, ==, MODULE_UNKNOWN);
    g_assert_cmpint(recording->transitions[0].state, ==, STATE_UNKNOWN);
    g_assert_cmpuint(recording->coverage_count, ==, 2);
    g_assert_cmpuint(recording->pause_count, ==, 1);
    g_assert_cmpint(covered_ns(recording, SOURCE_PAUSES), ==, 900); // not "there was no pause"
    g_assert_cmpuint(recording->note_count, ==, 2);
    g_assert_true(note_is(&recording->notes[0], "format.unknown-words"));
    g_assert_cmpstr(recording->notes[0].subject, ==, "coverage");
    g_assert_cmpstr(recording->notes[0].figures, ==, "{\"rows\":2}");
}

static void test_a_dropped_row_is_a_loss_of_its_own_source(void)
{
    const struct lock_wait wait = {10, 20, .source = SOURCE_RUNTIME_LOCKS};
    g_assert_cmpint(table_row_loss(&tables[TABLE_LOCK_WAIT], &wait).source, ==,
                    SOURCE_RUNTIME_LOCKS);
    g_assert_cmpint(table_row_loss(&tables[TABLE_TURN], &(struct long_turn){10, 20}).source, ==,
                    SOURCE_TURNS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tables/described", test_described);
    g_test_add_func("/tables/written-and-read", test_written_and_read);
    g_test_add_func("/tables/range-loaded", test_range_loaded);
    g_test_add_func("/tables/expired", test_expired);
    g_test_add_func("/tables/sweep-spares-what-any-column-uses",
                    test_sweep_spares_what_any_column_uses);
    g_test_add_func("/tables/outsiders-and-resources",
                    test_outsiders_and_resources_are_written_once);
    g_test_add_func("/tables/long-waits-are-not-every-switch",
                    test_long_waits_are_not_every_switch);
    g_test_add_func("/tables/unknown-words", test_unknown_words);
    g_test_add_func("/tables/dropped-row", test_a_dropped_row_is_a_loss_of_its_own_source);
    return g_test_run();
}
