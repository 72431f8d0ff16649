// Runs the whole recorder on each written stream in tests/streams, and checks the rows that it
// writes. Each run is captured too, and must replay to the same rows.
#include "profiler/profiler.h"
#include "profiler/replay.h"
#include "tests/streams/machine.h"
#include "tests/unit/helpers.h"

#include <sqlite3.h>
#include <sys/time.h>
#include <unistd.h>

#define TICK_NS (10 * NS_PER_MS)
#define FLUSH_NS (250 * NS_PER_MS)
#define ROOT_PID 100

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static char *folder;

// Short forms for the streams' queries.
static const char views[] =
    "CREATE TEMP VIEW states AS SELECT tid, time_ns, CASE state WHEN 0 THEN 'unknown' WHEN 1 THEN "
    "'running' WHEN 2 THEN 'preempted' WHEN 3 THEN 'asleep' ELSE 'woken' END AS state "
    "FROM switch JOIN thread ON thread.id = thread_id ORDER BY tid, switch.rowid;"
    "CREATE TEMP VIEW stalls AS SELECT tid, kind, stall.start_ns, stall.end_ns "
    "FROM stall JOIN thread ON thread.id = thread_id ORDER BY tid, stall.start_ns;";

struct script {
    struct profiler_options options;
    GArray *lines;     // struct line
    GPtrArray *words;  // owns theirs
    GPtrArray *checks; // a query, and then its rows
    const char *failure;
    char *events[2];
    GString *facts; // SQL for the tables of what is in no recording
};

static char *in_folder(const char *name)
{
    return g_build_filename(folder, name, NULL);
}

static void parse_options(struct script *script, char **words)
{
    static char *command[] = {"program", NULL};
    struct profiler_options *options = &script->options;
    if (IS("launch")) {
        options->target = (struct selector){0};
        options->command = command;
    }
    for (words++; *words; words += 2) {
        g_assert(words[1]);
        enum selector_kind kind = SELECT_PIDS;
        while (kind < SELECTOR_KINDS && !IS(selector_option(kind)))
            kind++;
        if (kind < SELECTOR_KINDS) {
            options->target = (struct selector){kind, g_strsplit(words[1], ",", -1)};
            g_ptr_array_add(script->words, options->target.words);
        } else if (IS("--pause"))
            options->pause = words[1];
        else if (IS("--sync"))
            options->sync = words[1];
        else if (IS("--runtime"))
            options->runtime = words[1];
        else if (IS("--budget"))
            options->budget = g_ascii_strtod(words[1], NULL) / 100;
        else if (IS("--call-graph"))
            options->call_graph = g_str_equal(words[1], "fp") ? CALL_GRAPH_FP : CALL_GRAPH_DWARF;
        else if (IS("--canary"))
            options->canary = g_str_equal(words[1], "on");
        else if (IS("-e"))
            options->events = memcpy(script->events, words + 1, sizeof *words);
        else if (IS("-F"))
            options->rate_is_fixed = (options->rate_hz = parse_int(words[1])) > 0;
        else
            g_error("no such option: %s", words[0]);
    }
}

// `when` is TIME, or FIRST..LAST/STEP.
static void add_lines(struct script *script, const char *when, char **words)
{
    const char *last = strstr(when, ".."), *step = strchr(when, '/');
    int64_t time_ns = parse_ms(when), last_ns = last ? parse_ms(last + 2) : time_ns;
    for (; time_ns <= last_ns; time_ns += step ? parse_ms(step + 1) : 1)
        g_array_append_vals(script->lines, &(struct line){ORIGIN_NS + time_ns, words}, 1);
}

static void parse_line(struct script *script, const char *line)
{
    if (*line == '?' || *line == '=') {
        if (*line == '?') {
            g_ptr_array_add(script->checks, g_string_new(line + 2));
            g_ptr_array_add(script->checks, g_string_new(NULL));
        } else {
            GString *rows = script->checks->pdata[script->checks->len - 1];
            g_string_append_printf(rows, "%s%s", rows->len ? " | " : "", line + 2);
        }
        return;
    }
    char **words;
    if (!g_shell_parse_argv(line, NULL, &words, NULL)) // it is blank, or a comment
        return;
    g_ptr_array_add(script->words, words);
    for (char **word = words; *word; word++) {
        g_autofree char *escaped = *word;
        *word = g_strcompress(escaped);
    }
    g_assert(words[0]);
    if (IS("attach") || IS("launch"))
        parse_options(script, words);
    else if (IS("fails"))
        script->failure = words[1];
    else
        add_lines(script, words[0], words + 1);
}

static void free_string(void *string)
{
    g_string_free(string, true);
}

static void script_init(struct script *script, const char *text)
{
    static char *first[] = {"process", G_STRINGIFY(ROOT_PID), "api", NULL};
    static char *root[] = {G_STRINGIFY(ROOT_PID), NULL};
    *script = (struct script){
        {{SELECT_PIDS, root}, .rate_hz = 1000, .stack_bytes = 8192, .runtime = "none"},
        g_array_new(false, false, sizeof(struct line)),
        g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev),
        g_ptr_array_new_with_free_func(free_string),
        .facts =
            g_string_new("CREATE TEMP TABLE hook (name, call_graph, stack_bytes, processes);")};
    add_lines(script, "-1000", first);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines + 1; *line; line++)
        parse_line(script, *line);
    g_array_sort(script->lines, time_compare);
}

static void script_clear(struct script *script)
{
    g_array_unref(script->lines);
    g_ptr_array_unref(script->words);
    g_ptr_array_unref(script->checks);
    free_string(script->facts);
}

// As the command's own loop does.
static void run_to_the_end(struct machine *machine, struct profiler *profiler)
{
    int64_t end_ns = g_array_index(machine->lines, struct line, machine->lines->len - 1).time_ns;
    for (int64_t time_ns = ORIGIN_NS + TICK_NS; time_ns < end_ns; time_ns += TICK_NS) {
        if (time_ns < machine->now_ns)
            continue;
        machine_advance(machine, time_ns);
        if (time_ns < machine->stalled_ns)
            continue;
        profiler_tick(profiler);
        g_assert_true(host_is_live());
        if (time_ns % FLUSH_NS == 0)
            profiler_flush(profiler);
        if (machine->wants_forget)
            profiler_forget(profiler);
        machine->wants_forget = false;
    }
    machine_advance(machine, MAX(end_ns, machine->now_ns));
    profiler_stop(profiler);
}

static bool record_script(const struct script *script, GError **error)
{
    g_autofree char *program = in_folder("program"), *path = in_folder("live.db"),
                    *capture_path = in_folder("capture");
    struct machine machine;
    machine_init(&machine, program, ROOT_PID, script->lines, script->facts);
    unlink(capture_path);
    struct capture_writer *capture =
        replay_capture(capture_path, &script->options, &machine.host, NULL);
    g_autoptr(Writer) writer = writer_create(path, "record", true, NULL);
    const struct profiler_inputs inputs = {capture_writer_host(capture), &machine.feed};
    struct profiler *profiler = profiler_start(&script->options, writer, &inputs, error);
    if (profiler) {
        run_to_the_end(&machine, profiler);
        struct profiler_status status = profiler_status(profiler);
        g_string_append_printf(
            script->facts,
            "CREATE TEMP VIEW status (samples, lost, threads, has_ended) AS VALUES (%" PRId64
            ", %" PRId64 ", %u, %d);",
            status.clock_samples, status.lost, status.threads, status.has_ended);
        writer_header(writer)->complete = true;
        g_assert_true(writer_finish(writer, NULL));
    }
    profiler_free(profiler);
    capture_writer_free(capture);
    machine_clear(&machine);
    return profiler != NULL;
}

static bool replay(GError **error)
{
    g_autofree char *path = in_folder("again.db"), *capture = in_folder("capture");
    g_autoptr(Writer) writer = writer_create(path, "record", true, NULL);
    return replay_run(capture, writer, error);
}

static sqlite3 *open_rows(const char *name)
{
    g_autofree char *path = in_folder(name);
    sqlite3 *db;
    g_assert_cmpint(sqlite3_open(path, &db), ==, SQLITE_OK);
    g_assert_cmpint(sqlite3_exec(db, views, NULL, NULL, NULL), ==, SQLITE_OK);
    return db;
}

// Nanoseconds are given as milliseconds, and a time as the stream writes it.
static void append_value(GString *rows, sqlite3_stmt *row, int column)
{
    int64_t value = sqlite3_column_int64(row, column);
    if (sqlite3_column_type(row, column) == SQLITE_NULL)
        g_string_append(rows, "-");
    else if (strstr(sqlite3_column_name(row, column), "_ns"))
        g_string_append_printf(
            rows, "%.12g", (double)(value > ORIGIN_NS / 2 ? value - ORIGIN_NS : value) / NS_PER_MS);
    else
        g_string_append(rows, (const char *)sqlite3_column_text(row, column));
}

static char *select_rows(sqlite3 *db, const char *query)
{
    g_autofree char *sql = g_strconcat("SELECT ", query, NULL);
    g_autoptr(sqlite3_stmt) row = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &row, NULL) != SQLITE_OK)
        return g_strdup(sqlite3_errmsg(db));
    GString *rows = g_string_new(NULL);
    while (sqlite3_step(row) == SQLITE_ROW) {
        for (int i = 0; i < sqlite3_column_count(row); i++) {
            g_string_append(rows, i ? " " : rows->len ? " | " : "");
            append_value(rows, row, i);
        }
    }
    return g_string_free(rows, false);
}

static void check(sqlite3 *db, const char *query, const char *wanted)
{
    g_autofree char *rows = select_rows(db, query);
    if (g_str_equal(rows, wanted))
        return;
    g_test_message("? %s\nwanted: %.1000s\n   got: %.1000s", query, wanted, rows);
    g_test_fail();
}

static void check_replay(sqlite3 *live)
{
    g_autoptr(GError) error = NULL;
    replay(&error);
    g_assert_no_error(error);
    g_autoptr(sqlite3) again = open_rows("again.db");
    g_autofree char *names =
        select_rows(live, "'* FROM ' || name FROM sqlite_master WHERE type = 'table'");
    g_auto(GStrv) queries = g_strsplit(names, " | ", -1);
    for (char **query = queries; *query; query++) {
        g_autofree char *rows = select_rows(live, *query);
        check(again, *query, rows);
    }
}

static void test_stream(const void *text)
{
    struct script script;
    script_init(&script, text);
    g_autoptr(GError) error = NULL;
    if (record_script(&script, &error)) {
        g_assert_null(script.failure);
        g_assert_cmpuint(script.checks->len, >, 0);
        g_autoptr(sqlite3) db = open_rows("live.db");
        g_assert_cmpint(sqlite3_exec(db, script.facts->str, NULL, NULL, NULL), ==, SQLITE_OK);
        GString **checks = (GString **)script.checks->pdata;
        for (guint i = 0; i < script.checks->len; i += 2)
            check(db, checks[i]->str, checks[i + 1]->str);
        check_replay(db);
    } else if (!script.failure || !strstr(error->message, script.failure)) {
        g_assert_no_error(error);
    }
    script_clear(&script);
}

static void capture_a_run(void)
{
    struct script script;
    script_init(&script, "\nattach --pause collect\n1 run 100\n2..600/50 sample 100 compute\n"
                         "20 enter 100 collect\n30 leave 100 collect\n40 lose samples 5\n600 end");
    g_assert_true(record_script(&script, NULL));
    script_clear(&script);
}

static void test_capture_cut_short(void)
{
    capture_a_run();
    g_autofree char *path = in_folder("capture");
    struct stat status;
    g_assert_no_errno(stat(path, &status));
    g_assert_no_errno(truncate(path, status.st_size * 2 / 3));
    g_assert_true(replay(NULL));
    g_autoptr(sqlite3) db = open_rows("again.db");
    check(db, "complete, end_ns, (SELECT count(*) FROM pause) FROM recording", "0 249.5 1");
    check(db, "text FROM note WHERE kind = 'warning'", "");

    for (off_t length = 200; length >= 0; length -= 25) {
        g_autoptr(GError) error = NULL;
        g_assert_no_errno(truncate(path, length));
        replay(&error);
        g_assert_error(error, STALL_ERROR, STALL_ERROR_INPUT);
    }
}

static void test_program_changed(void)
{
    capture_a_run();
    g_autofree char *program = in_folder("program");
    g_assert_no_errno(utimes(program, (struct timeval[]){{1}, {1}}));
    g_autoptr(GError) error = NULL;
    replay(&error);
    g_assert_error(error, STALL_ERROR, STALL_ERROR_INPUT); // nothing has the function of --pause
}

static void add_streams(const char *file)
{
    g_autofree char *path = g_test_build_filename(G_TEST_DIST, "tests", "streams", file, NULL),
                    *text = NULL;
    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
    g_auto(GStrv) streams = g_strsplit(text, "\n== ", -1);
    for (char **stream = streams + 1; *stream; stream++) {
        g_autofree char *name = g_strdup_printf("/streams/%.*s/%.*s", (int)strcspn(file, "."), file,
                                                (int)strcspn(*stream, "\n"), *stream);
        g_test_add_data_func_full(g_strdelimit(name, " ", '-'), g_strdup(*stream), test_stream,
                                  g_free);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_unsetenv("DEBUGINFOD_URLS");
    // A recording is synced at each commit, which is quick only in memory.
    char in_memory[] = "/dev/shm/stallscope-streams-XXXXXX";
    folder = g_mkdtemp(in_memory) ? g_strdup(in_memory) : g_dir_make_tmp(NULL, NULL);
    g_autofree char *program = in_folder("program");
    program_write(program);

    g_autofree char *path = g_test_build_filename(G_TEST_DIST, "tests", "streams", NULL);
    g_autoptr(GDir) files = g_dir_open(path, 0, NULL);
    g_assert_nonnull(files);
    for (const char *name; (name = g_dir_read_name(files));)
        if (g_str_has_suffix(name, ".txt"))
            add_streams(name);
    g_test_add_func("/capture/cut-short", test_capture_cut_short);
    g_test_add_func("/capture/program-changed", test_program_changed);
    int status = g_test_run();
    remove_tree(folder);
    g_free(folder);
    return status;
}
