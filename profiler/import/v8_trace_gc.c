// What V8's --trace-gc prints as each collection ends, in Node, Deno or Chromium:
//   [41:0x55d0c0]  137 ms: Mark-Compact 37.4 (69.5) -> 34.3 (67.4) MB, 21.05 / 0.00 ms  (...) why
// The brackets hold the pid and the isolate. The time counts from that isolate's start, so a
// worker's pauses cannot be placed beside the main thread's. The figure before the slash is the
// pause. --trace-gc-nvp has "pause=21.0 ... gc=mc" after the time, or the same in JSON.
#include "profiler/import/notes.h"
#include "profiler/import/runs.h"
#include "profiler/import/text/scan.h"

#include <inttypes.h>

// V8 prints its last few collections again when it runs out of memory.
enum { REMEMBERED = 16 };

struct collection {
    int64_t pid, end_ns, duration_ns;
    char isolate[24], name[48];
    guint hash; // of the heap's sizes and the rest
};

struct history {
    int64_t count, last_end_ns, placed_end_ns;
    struct {
        int64_t end_ns;
        guint hash;
    } recent[REMEMBERED];
};

struct trace {
    struct job *job;
    struct runs *runs;
    GHashTable *pids; // that a run has
    bool in_crash_report;
};

// "[41:0x55d0c0]", "[41:0x55d0c0:0]" or "[41]"
static bool scan_owner(const char **at, struct collection *collection)
{
    if (!scan_text(at, "[") || !scan_integer(at, &collection->pid) || collection->pid > INT32_MAX)
        return false;
    const char *isolate = *at + (**at == ':');
    scan_any(at, DIGITS ":xabcdefABCDEF");
    g_snprintf(collection->isolate, sizeof collection->isolate, "%.*s", (int)(*at - isolate),
               isolate);
    return scan_text(at, "]");
}

// The text after "[41:0x55d0c0] 137 ms: ", which may follow the program's own; NULL if there is
// none.
static const char *find_message(const char *text, struct collection *collection)
{
    for (const char *bracket = text; (bracket = strchr(bracket, '[')); bracket++) {
        const char *at = bracket;
        // Threads print the brackets and the rest apart, so two in a row leave the owner unknown.
        if (scan_owner(&at, collection) && scan_blanks(&at)) {
            if (scan_decimal(&at, NS_PER_MS, &collection->end_ns) && scan_text(&at, " ms: "))
                return at;
            if (strstr(at, " ms: ") && scan_owner(&at, collection) && *collection->isolate)
                return NULL;
        }
    }
    return NULL;
}

static bool tells_of_collection(const char *text)
{
    const char *at = text;
    if (!scan_past(&at, " ms: "))
        return false;
    return g_str_has_prefix(at, "pause=") || g_str_has_prefix(at, "GC: {") ||
           (scan_past(&at, ") -> ") && strstr(at, ") MB")) || g_str_has_prefix(at, "Scavenge ") ||
           g_str_has_prefix(at, "Mark-");
}

static bool parse_named_values(const char *at, struct collection *collection)
{
    if (!scan_decimal(&at, NS_PER_MS, &collection->duration_ns) ||
        (!scan_past(&at, " gc=") && !scan_past(&at, ",\"gc\":\"")))
        return false;
    g_strlcpy(collection->name,
              *at == 's'                   ? "Scavenge"
              : g_str_has_prefix(at, "mm") ? "Minor Mark-Sweep"
                                           : "Mark-Compact",
              sizeof collection->name);
    return true;
}

static bool parse_message(const char *at, struct collection *collection)
{
    collection->hash = g_str_hash(at);
    if (scan_text(&at, "pause=") || scan_text(&at, "GC: {\"pause\":"))
        return parse_named_values(at, collection);
    g_snprintf(collection->name, sizeof collection->name, "%.*s", (int)strcspn(at, DIGITS), at);
    if (!*g_strstrip(collection->name) || !scan_past(&at, ") -> ") || !scan_past(&at, ") MB, ") ||
        (scan_text(&at, "pooled: ") && !scan_past(&at, " MB, ")))
        return false;
    return scan_decimal(&at, NS_PER_MS, &collection->duration_ns) &&
           (!scan_text(&at, " / ") || scan_decimal(&at, NS_PER_MS, &(int64_t){0})) &&
           scan_text(&at, " ms");
}

// A logger may pass a line on twice, and a crash report repeats several.
static bool is_repeated(const struct history *history, const struct collection *collection,
                        bool in_crash_report)
{
    int64_t looked_at = MIN(history->count, in_crash_report ? REMEMBERED : 1);
    for (int64_t i = history->count - looked_at; i < history->count; i++)
        if (history->recent[i % REMEMBERED].end_ns == collection->end_ns &&
            (in_crash_report || history->recent[i % REMEMBERED].hash == collection->hash))
            return true;
    return false;
}

// Only one run may have a pid, so that --pid can choose each. The rest go by their numbers.
static void name_run(struct trace *trace, struct run *run, const struct collection *collection)
{
    void *pid = GINT_TO_POINTER(collection->pid);
    g_free(run->name);
    if (g_hash_table_add(trace->pids, pid)) {
        run->pid = collection->pid;
        run->name = NULL;
        return;
    }
    run->pid = NONE;
    run->name = g_strdup_printf("isolate %s of pid %" PRId64, collection->isolate, collection->pid);
    job_note(trace->job, &note_v8_trace_gc_isolates, NULL);
}

static void add_collection(struct trace *trace, const struct line *line,
                           const struct collection *collection)
{
    struct line own = *line;
    g_snprintf(own.prefix.stream, sizeof own.prefix.stream, "%" PRId64 " %s %.56s", collection->pid,
               collection->isolate, line->prefix.stream);
    struct run *run = runs_find(trace->runs, &own);
    struct history *history = run->state;
    if (is_repeated(history, collection, trace->in_crash_report))
        return;
    if (collection->end_ns < history->last_end_ns) {
        run = runs_restart(trace->runs, &own);
        history = run->state;
    }
    if (history->count == 0)
        name_run(trace, run, collection);

    // Times are rounded, so a pause may seem to begin before the last one ended.
    int64_t start_ns = MAX(collection->end_ns - collection->duration_ns,
                           MIN(history->placed_end_ns, collection->end_ns + NS_PER_MS));
    history->placed_end_ns = start_ns + collection->duration_ns;
    history->last_end_ns = collection->end_ns;
    history->recent[history->count % REMEMBERED].end_ns = collection->end_ns;
    history->recent[history->count++ % REMEMBERED].hash = collection->hash;
    run_pause(run, (struct span){start_ns, history->placed_end_ns}, NONE, 0, collection->name);
    trace->job->records++;
}

static void read_line(struct trace *trace, const struct line *line)
{
    if (strstr(line->text, "<--- ") || strstr(line->text, "FATAL ERROR"))
        trace->in_crash_report = strstr(line->text, "<--- Last few GCs") != NULL;
    if (!tells_of_collection(line->text))
        return;
    struct collection collection;
    const char *message = find_message(line->text, &collection);
    if (message && parse_message(message, &collection)) {
        add_collection(trace, line, &collection);
    } else if (!trace->in_crash_report) { // whose first line may be the end of one
        job_unreadable(trace->job, line,
                       "no isolate, time or pause; was other output mixed into it?");
        trace->job->lacks_records |= line->ended;
    }
}

static void read_trace(struct job *job)
{
    static const struct run_class class = {"v8", sizeof(struct history)};
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    struct trace trace = {job, runs_new(job, &class), pids};
    for (const struct line *line; (line = job_line(job));)
        read_line(&trace, line);
    runs_end(trace.runs);
    if (job->records)
        job_note(job, &note_v8_trace_gc_no_steps, NULL);
}

static bool claims(const char *text)
{
    return tells_of_collection(text) && find_message(text, &(struct collection){0});
}

const struct format v8_trace_gc_format = {"v8-trace-gc", claims, read_trace};
