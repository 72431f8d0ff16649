#include "tests/unit/scene.h"

#include "schema/reader.h"

#include <math.h>

enum { CLOCK = 1, SWITCH = 2, ASLEEP = 4, TOTALS_MS = 60 };

// Outermost first.
static const char *const stacks[128] = {
    ['w'] = "main work",
    ['v'] = "main other_work",
    ['m'] = "main collect mark",
    ['c'] = "main collect compact",
    ['r'] = "main collect recurse recurse",
    ['x'] = "main rt.spin",
    ['a'] = "main allocate rt.malloc rt.assist",
    ['s'] = "main grow rt.malloc rt.sweep",
    ['f'] = "main touch rt.fault",
    ['b'] = "rt.worker",
    ['i'] = "rt.worker rt.spare",
    ['p'] = "main rt.pause mark",
    ['y'] = "main rt.pause rt.sync",
    ['Q'] = "main query rt.poll",
    ['W'] = "main checkpoint rt.wait",
    ['S'] = "main rt.stopped",
    ['I'] = "main query rt.spare",
    ['u'] = "[uprobes]",
    ['T'] = "main tick rt.sleep",
    ['D'] = "main collect flush rt.sleep",
    ['F'] = "main touch rt.fault rt.read",
    // A server's loop, and its pool.
    ['E'] = "main loop epoll_wait",
    ['e'] = "main loop epoll_wait",
    ['h'] = "main loop handle get",
    ['k'] = "main loop handle keys",
    ['o'] = "main loop reply",
    ['K'] = "main loop handle fdatasync",
    ['L'] = "main loop handle lock_row wait_for_latch epoll_wait",
    ['N'] = "main loop handle run_command loop epoll_wait",
    ['R'] = "main loop handle recv",
    ['Z'] = "main loop handle nanosleep",
    ['Y'] = "main loop refresh nanosleep",
    ['X'] = "main script rt.stub rt.spawn",
    ['j'] = "worker job",
    ['C'] = "worker job get_connection pthread_cond_wait",
    ['G'] = "worker take drive epoll_wait",
    ['J'] = "worker nanosleep",
    ['P'] = "worker take pthread_cond_wait",
};

static const char common_rows[] =
    "INSERT INTO process (id, pid, name, runtime, start_ns) VALUES (1, 100, 'demo', 'rt', 0);"
    "INSERT INTO processors VALUES (1, 0, 2, 'affinity');"
    "INSERT INTO event VALUES (1, 'clock', 'cpu-clock', 'ns'), (2, 'switch', 'cs', 'events'),"
    "  (3, 'stop', 'stop', 'events'), (4, 'asleep', 'asleep', 'ns');"
    "INSERT INTO coverage (source, evidence, start_ns, period_ns) VALUES"
    "  ('samples', 'sampled', 0, 1000000), ('kernel-samples', 'sampled', 0, NULL),"
    "  ('switches', 'exact', 0, NULL), ('wakeups', 'exact', 0, NULL), ('assist', 'sampled', 0, "
    "NULL),"
    "  ('sweep', 'sampled', 0, NULL), ('background', 'sampled', 0, NULL);"
    "INSERT INTO frame_rule (runtime, role, symbol) VALUES ('rt', 'runtime', 'rt.*'),"
    "  ('rt', 'assist', 'rt.assist'), ('rt', 'sweep', 'rt.sweep'), ('rt', 'fault', 'rt.fault'),"
    "  ('rt', 'background', 'rt.worker'), ('rt', 'spare', 'rt.spare'), ('rt', 'spin', 'rt.spin'),"
    "  ('rt', 'stopped', 'rt.stopped'), ('rt', 'pause', 'rt.pause'), ('rt', 'sync', 'rt.sync');"
    "CREATE TEMP TABLE stack_of (letter, id);";

// Every frame of every stack gets rows of its own, so equal names have different ids.
static void add_stacks(GString *sql, int leaves[128])
{
    int id = 0;
    for (int letter = 0; letter < 128; letter++) {
        g_auto(GStrv) names = g_strsplit(stacks[letter] ? stacks[letter] : "", " ", -1);
        for (size_t i = 0; names[i]; i++) {
            leaves[letter] = ++id;
            g_string_append_printf(sql,
                                   "INSERT INTO symbol (id, name) VALUES (%d, '%s');"
                                   "INSERT INTO frame (id) VALUES (%d);"
                                   "INSERT INTO frame_name VALUES (%d, 0, %d, NULL, NULL);"
                                   "INSERT INTO stack VALUES (%d, nullif(%d, 0), %d, 0);",
                                   id, names[i], id, id, id, id, i ? id - 1 : 0, id);
        }
        if (stacks[letter])
            g_string_append_printf(sql, "INSERT INTO stack_of VALUES ('%c', %d);", letter, id);
    }
}

static enum thread_state state_of(char c)
{
    return g_ascii_islower(c) ? STATE_RUNNING
           : c == '-'         ? STATE_PREEMPTED
           : c == '^'         ? STATE_WOKEN
                              : STATE_ASLEEP;
}

static void add_thread(GString *sql, int id, const char *line, const int leaves[128])
{
    size_t first = strspn(line, " "), end = first + strcspn(line + first, " ");
    g_string_append_printf(sql,
                           "INSERT INTO thread VALUES (%d, 1, %d, NULL, %zu000000, %zu000000);", id,
                           99 + id, first, end);
    for (size_t ms = first; ms < end; ms++) {
        char c = line[ms];
        if (ms == first || state_of(c) != state_of(line[ms - 1]))
            g_string_append_printf(sql, "INSERT INTO switch VALUES (%zu000000, %d, %d);", ms, id,
                                   state_of(c));
        bool runs = g_ascii_islower(c);
        if (runs || (g_ascii_isupper(c) && (ms == first || c != line[ms - 1]))) {
            g_assert_true(leaves[(int)c]);
            g_string_append_printf(
                sql, "INSERT INTO sample VALUES (%zu000000 - 1, %d, %d, %d, %d, NULL, 0);",
                ms + runs, id, runs ? CLOCK : SWITCH, runs ? 1000000 : 1, leaves[(int)c]);
        }
    }
}

static void add_wait(GString *sql, int id, const char *line, struct span ms, int threshold_ms,
                     int leaf)
{
    int start = (int)ms.start_ns, end = (int)ms.end_ns;
    bool is_long = end - start >= threshold_ms;
    if (is_long)
        g_string_append_printf(
            sql,
            "INSERT INTO long_wait (thread_id, start_ns, end_ns, state, stack_id, ended_by)"
            " VALUES (%d, %d000000, %d000000, '%s', nullif(%d, 0), 'unknown');",
            id, start, end, state_of(line[start]) == STATE_ASLEEP ? "asleep" : "runnable", leaf);
    for (int at = start; leaf && at < (is_long ? start + 1 : end); at++)
        g_string_append_printf(sql,
                               "INSERT INTO sample VALUES (%d000000, %d, %d, %d, %d, NULL, 0);", at,
                               id, is_long ? SWITCH : ASLEEP, is_long ? 1 : 1000000, leaf);
}

// Totals end where a state does.
static void add_long_waits(GString *sql, int id, const char *line, int threshold_ms,
                           const int leaves[128])
{
    int since = (int)strspn(line, " "), last = since + (int)strcspn(line + since, " ");
    int ran = 0, queued = 0, preempted = 0;
    for (int start = since, end; start < last; start = end) {
        enum thread_state state = state_of(line[start]);
        for (end = start; end < last && state_of(line[end]) == state;)
            end++;
        if (state == STATE_RUNNING)
            ran += end - start;
        else
            add_wait(sql, id, line, (struct span){start, end}, threshold_ms,
                     leaves[(int)line[start]]);
        queued += state == STATE_PREEMPTED || state == STATE_WOKEN ? end - start : 0;
        preempted += state == STATE_PREEMPTED ? end - start : 0;
        if (end < last && end - since < TOTALS_MS)
            continue;
        g_string_append_printf(sql,
                               "INSERT INTO thread_time VALUES (%d, %d000000, %d000000, %d000000, "
                               "%d000000, %d000000);",
                               id, since, end, ran, queued, preempted);
        since = end;
        ran = queued = preempted = 0;
    }
}

static void replace_switches(GString *sql, const struct scene *scene, const int leaves[128])
{
    g_string_append_printf(sql,
                           "DELETE FROM switch; DELETE FROM sample WHERE event_id = %d;"
                           "UPDATE coverage SET source = 'thread-times' WHERE source = 'wakeups';"
                           "UPDATE coverage SET source = 'long-waits', threshold_ns = %d000000 "
                           "WHERE source = 'switches';",
                           SWITCH, scene->threshold_ms);
    for (int i = 0; i < (int)G_N_ELEMENTS(scene->threads) && scene->threads[i]; i++)
        add_long_waits(sql, i + 1, scene->threads[i], scene->threshold_ms, leaves);
}

static void add_pauses(GString *sql, const char *line)
{
    g_string_append(sql, "INSERT INTO coverage (source, evidence, start_ns) "
                         "VALUES ('pauses', 'exact', 0);");
    for (size_t start = strspn(line, " "), end; line[start];
         start = end + strspn(line + end, " ")) {
        end = start + strcspn(line + start, " ");
        g_string_append_printf(
            sql,
            "INSERT INTO pause (process_id, thread_id, scope, start_ns, sync_end_ns, end_ns) "
            "VALUES (1, 1, 'process', %zu000000, %zu000000, %zu000000);",
            start, start + strspn(line + start, "s"), end);
    }
}

static struct recording *load_drawn(const struct scene *scene, struct span range)
{
    g_autoptr(GString) sql = g_string_new(common_rows);
    int leaves[128] = {0};
    add_stacks(sql, leaves);
    size_t length = scene->pauses ? strlen(scene->pauses) : 0;
    for (int i = 0; i < (int)G_N_ELEMENTS(scene->threads) && scene->threads[i]; i++) {
        add_thread(sql, i + 1, scene->threads[i], leaves);
        length = MAX(length, strlen(scene->threads[i]));
    }
    if (scene->long_waits)
        replace_switches(sql, scene, leaves);
    if (scene->pauses)
        add_pauses(sql, scene->pauses);
    g_string_append(sql, scene->sql ? scene->sql : "");

    g_autoptr(GError) error = NULL;
    g_autoptr(Reader) reader = reader_from_sql((int64_t)length * NS_PER_MS, sql->str, &error);
    g_assert_no_error(error);
    struct recording *recording = reader_load(reader, range, &error);
    g_assert_no_error(error);
    return recording;
}

static const char *in_full(const char *line, GPtrArray *owner)
{
    if (!line || !g_ascii_isdigit(*line))
        return line;
    g_ptr_array_add(owner, scene_expand(line));
    return owner->pdata[owner->len - 1];
}

struct recording *scene_load_range(const struct scene *scene, struct span range)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    struct scene drawn = *scene;
    drawn.pauses = in_full(scene->pauses, lines);
    for (size_t i = 0; i < G_N_ELEMENTS(scene->threads); i++)
        drawn.threads[i] = in_full(scene->threads[i], lines);
    return load_drawn(&drawn, range);
}

struct recording *scene_load(const struct scene *scene)
{
    return scene_load_range(scene, SPAN_ALL);
}

json_t *sections_json(const struct recording *recording, const struct analysis_options *options,
                      const char *only)
{
    g_autoptr(Service) service = service_new(recording, options);
    return sections_build(sections_leader(service, only), only);
}

json_t *scene_json(const struct scene *scene, const struct analysis_options *options)
{
    g_autoptr(Recording) recording = scene_load(scene);
    return sections_json(recording, options ? options : &(struct analysis_options){.pid = NONE},
                         NULL);
}

static const json_t *step_into(const json_t *value, const char *step)
{
    const char *equals = strchr(step, '=');
    if (!json_is_array(value))
        return json_object_get(value, step);
    if (!equals)
        return json_array_get(value, g_ascii_strtoull(step, NULL, 10));
    g_autofree char *key = g_strndup(step, equals - step);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (g_strcmp0(member_text(json_array_get(value, i), key), equals + 1) == 0)
            return json_array_get(value, i);
    return NULL;
}

const json_t *scene_at(const json_t *value, const char *path)
{
    g_auto(GStrv) steps = g_strsplit(path, "/", -1);
    for (size_t i = 0; steps[i]; i++)
        value = step_into(value, steps[i]);
    return value;
}

const char *scene_text(const json_t *value, const char *path)
{
    return json_string_value(scene_at(value, path));
}

int64_t scene_ms(const json_t *value, const char *path)
{
    return llround(json_number_value(scene_at(value, path)) / NS_PER_MS);
}

char *scene_expand(const char *text)
{
    GString *line = g_string_new(NULL);
    for (char *at = (char *)text; *at;) {
        guint64 count = g_ascii_strtoull(at, &at, 10);
        size_t length = *at == '(' ? strcspn(at, ")") + 1 : 1;
        g_autofree char *inner = *at == '(' ? g_strndup(at + 1, length - 2) : NULL;
        g_autofree char *part = inner ? scene_expand(inner) : g_strndup(at, 1);
        while (count-- > 0)
            g_string_append(line, part);
        at += length;
    }
    return g_string_free(line, false);
}
