#include "profiler/import/jvm/jvm_line.h"

#include "profiler/import/text/date.h"
#include "profiler/import/text/scan.h"

// What the brackets before a unified line say.
struct decorations {
    int64_t uptime_ns, nanos_ns, wall_ns;
    bool verbose;    // of level debug or trace
    bool tags_start; // it has the tag `start`
    bool tags_exit;
};

void jvm_line_name(struct jvm_line *line, const char *start, const char *end)
{
    while (end > start && strchr(" ,", end[-1]))
        end--;
    size_t length = MIN((size_t)(end - start), sizeof line->name - 1);
    memcpy(line->name, start, length);
    line->name[length] = 0;
}

const char *jvm_number_before(const char *start, const char *end, int64_t unit_ns, int64_t *time_ns)
{
    const char *first = end;
    while (first > start && strchr(DIGITS ".,", first[-1]))
        first--;
    const char *at = first;
    bool stands_alone = first == start || first[-1] == ' ';
    return stands_alone && scan_decimal(&at, unit_ns, time_ns) && at == end ? first : NULL;
}

static void read_decoration(const char *at, const char *end, struct decorations *found)
{
    const char *next = at;
    struct date date;
    int64_t number;
    if (!g_ascii_isdigit(*at)) {
        found->verbose |= scan_text(&next, "debug") || scan_text(&next, "trace");
        bool tags_gc = scan_text(&next, "gc,");
        found->tags_start |= tags_gc && memmem(at, end - at, ",start", 6);
        found->tags_exit |= tags_gc && memmem(at, end - at, ",exit", 5);
    } else if (scan_decimal(&next, NS_PER_S, &number) && scan_text(&next, "s")) {
        found->uptime_ns = number;
    } else if ((next = at) && !scan_integer(&next, &number)) {
        return;
    } else if (scan_text(&next, "ns") && number < SCAN_LIMIT_NS) {
        found->nanos_ns = number;
    } else if (scan_text(&next, "ms") && number < WALL_LIMIT_NS / NS_PER_MS) {
        bool is_wall = number >= SCAN_LIMIT_NS / NS_PER_MS;
        int64_t *kept_ns = is_wall ? &found->wall_ns : &found->uptime_ns;
        *kept_ns = *kept_ns == NONE ? number * NS_PER_MS : *kept_ns;
    } else if (date_scan(&at, &date) && date.has_time && date.has_zone) {
        found->wall_ns = date_wall_ns(&date, NULL);
    }
}

// Passes over a run of "[...]".
static const char *read_decorations(const char *at, struct decorations *found)
{
    *found = (struct decorations){NONE, NONE, NONE};
    for (const char *end; *at == '[' && (end = strpbrk(at + 1, "[]")) && *end == ']'; at = end + 1)
        read_decoration(at + 1 + strspn(at + 1, " "), end, found);
    return at;
}

// Nanoseconds may be uptime, or System.nanoTime().
static struct jvm_stamp stamp_of(struct decorations found)
{
    bool has_uptime = found.uptime_ns != NONE, has_nanos = found.nanos_ns != NONE;
    bool agree = has_uptime && has_nanos && llabs(found.uptime_ns - found.nanos_ns) < NS_PER_S;
    if (has_nanos && (agree || !has_uptime))
        return (struct jvm_stamp){found.nanos_ns, agree, found.wall_ns, NS_PER_US};
    return (struct jvm_stamp){found.uptime_ns, has_uptime, found.wall_ns, NS_PER_MS};
}

// The first run of brackets that holds a time, wherever another logger has put it. Returns the
// message, or NULL.
static const char *find_decorations(const char *text, struct decorations *found)
{
    enum { RUNS_TRIED = 4 };
    const char *at = text;
    for (int i = 0; i < RUNS_TRIED && (at = strchr(at, '[')); i++) {
        const char *end = read_decorations(at, found);
        if (found->uptime_ns != NONE || found->nanos_ns != NONE || found->wall_ns != NONE)
            return end;
        at = MAX(end, at + 1);
    }
    return NULL;
}

// Reads the "1.234ms" that ends a message. Returns where it begins, or NULL.
static const char *read_final_duration(const char *message, struct jvm_line *line)
{
    const char *end = message + strlen(message);
    while (end > message && g_ascii_isspace(end[-1]))
        end--;
    if (end - message < 3 || memcmp(end - 2, "ms", 2) != 0)
        return NULL;
    return jvm_number_before(message, end - 2, NS_PER_MS, &line->duration_ns);
}

// ZGC names them like whole ones, in its more verbose logs.
static bool is_part_of_pause(const char *at)
{
    return scan_text(&at, "Pause Roots") || scan_text(&at, "Pause Weak Roots") ||
           scan_text(&at, "Pause Mark Try");
}

// "Pause Young (Normal) (G1 Evacuation Pause) 14M->12M(128M) 6.529ms"
static enum jvm_event read_pause(const char *message, struct decorations found,
                                 struct jvm_line *line)
{
    if (found.verbose || found.tags_start || is_part_of_pause(message))
        return JVM_CYCLE;
    const char *end = read_final_duration(message, line), *heap = strstr(message, "->");
    if (!end) // with no figures, it announces the pause
        return heap || strstr(message, "ms") || g_ascii_isdigit(message[strlen(message) - 1])
                   ? JVM_UNREADABLE
                   : JVM_CYCLE;
    for (end = heap && heap < end ? heap : end; heap && end > message && end[-1] != ' ';)
        end--;
    jvm_line_name(line, message, end);
    return JVM_PAUSE;
}

// "Allocation Stall (worker-1) 11.429ms"
static enum jvm_event read_stall(const char *thread, struct decorations found,
                                 struct jvm_line *line)
{
    const char *end = read_final_duration(thread, line);
    if (!end || end - thread < 2 || end[-2] != ')')
        return found.tags_start || g_str_has_suffix(thread, ")") ? JVM_CYCLE : JVM_UNREADABLE;
    jvm_line_name(line, thread, end - 2);
    return JVM_STALL;
}

// "Name", Time since last: 1 ns, Reaching safepoint: 2 ns, At safepoint: 3 ns, Total: 5 ns
static enum jvm_event read_safepoint(const char *at, struct jvm_line *line)
{
    const char *name = at;
    if (!scan_past(&at, "\", "))
        return JVM_UNREADABLE;
    jvm_line_name(line, name, at - 3);
    bool has_since = scan_text(&at, "Time since last: ") && scan_decimal(&at, 1, &line->since_ns);
    bool read = scan_past(&at, "Reaching safepoint: ") && scan_decimal(&at, 1, &line->sync_ns) &&
                scan_text(&at, " ns") && scan_past(&at, "Total: ") &&
                scan_decimal(&at, 1, &line->duration_ns) && scan_text(&at, " ns");
    line->since_ns += has_since ? line->duration_ns : 0;
    return read && line->sync_ns <= line->duration_ns ? JVM_SAFEPOINT : JVM_UNREADABLE;
}

// "0.0072168 seconds, Stopping threads took: 0.0000337 seconds"
static enum jvm_event read_stopped(const char *at, struct jvm_line *line)
{
    if (!scan_decimal(&at, NS_PER_S, &line->duration_ns) || !scan_text(&at, " seconds"))
        return JVM_UNREADABLE;
    if (!scan_text(&at, ","))
        return JVM_SAFEPOINT;
    if (!scan_text(&at, " Stopping threads took: ") ||
        !scan_decimal(&at, NS_PER_S, &line->sync_ns) || !scan_text(&at, " seconds"))
        return JVM_UNREADABLE;
    line->sync_ns = MIN(line->sync_ns, line->duration_ns);
    return JVM_SAFEPOINT;
}

static bool names_collector(const char *at)
{
    static const char *const names[] = {"G1",
                                        "Parallel",
                                        "Serial",
                                        "Shenandoah",
                                        "Epsilon",
                                        "The Z Garbage Collector",
                                        "Concurrent Mark Sweep"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (scan_text(&at, names[i]))
            return !at[strspn(at, " ")];
    return false;
}

static enum jvm_event read_message(const char *at, struct decorations found, struct jvm_line *line)
{
    scan_blanks(&at);
    if (scan_text(&at, "GC(") && scan_integer(&at, &line->cycle) && scan_text(&at, ") ") && at[0] &&
        strchr("yYoO", at[0]) && at[1] == ':' && at[2] == ' ')
        at += 3; // generational ZGC
    if (line->cycle != NONE && g_str_has_prefix(at, "Pause "))
        return read_pause(at, found, line);
    if (scan_text(&at, "Allocation Stall (") || scan_text(&at, "Relocation Stall ("))
        return read_stall(at, found, line);
    if (line->cycle != NONE)
        return JVM_CYCLE;
    if (scan_text(&at, "Safepoint \""))
        return read_safepoint(at, line);
    if (scan_text(&at, "Total time for which application threads were stopped: "))
        return read_stopped(at, line);
    if (scan_text(&at, "Using ") && names_collector(at))
        return JVM_BANNER;
    if (scan_text(&at, "CPUs: ") && scan_past(&at, " total, ") && scan_integer(&at, &line->count) &&
        scan_text(&at, " available"))
        return JVM_CPUS;
    if (scan_integer(&at, &line->count) && scan_text(&at, " messages dropped due to async logging"))
        return JVM_DROPPED;
    return found.tags_exit ? JVM_EXIT : JVM_NOTHING;
}

void jvm_line_parse(const char *text, struct jvm_open_pause *open, struct jvm_line *line)
{
    *line = JVM_LINE_EMPTY;
    struct decorations found;
    const char *message = find_decorations(text, &found);
    if (message) {
        line->event = read_message(message, found, line);
        // The program's own lines may have times in brackets too: "timed out after [300s]".
        bool is_ours = line->event != JVM_NOTHING ||
                       (message == read_decorations(text, &(struct decorations){0}) &&
                        !strstr(message, " secs]"));
        if (is_ours) {
            line->stamp = stamp_of(found);
            return;
        }
    }
    message = jvm_legacy_parse(text, open, line);
    if (line->event != JVM_NOTHING)
        return;
    message = read_decorations(message, &found);
    line->event = read_message(message, found, line);
}
