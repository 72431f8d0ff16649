// A pause of the collector is a GCPhasePause, and its GarbageCollection says why. Any safepoint is
// a SafepointBegin, in which threads stop, and then an ExecuteVMOperation. Each of those two is
// there only if it lasted longer than the recording's threshold.
#include "profiler/import/jvm/jfr_events.h"

#include "profiler/import/notes.h"
#include "profiler/import/text/date.h"
#include "profiler/import/text/scan.h"
#include "profiler/import/text/xml.h"

enum type {
    TYPE_PAUSE,
    TYPE_COLLECTION,
    TYPE_SYNC,
    TYPE_OPERATION,
    TYPE_STALL,
    TYPE_JVM,
    TYPE_CPU,
    TYPE_CONTAINER,
    TYPE_OTHER
};

// In the order of enum type.
const char *const jfr_event_types[] = {
    "jdk.GCPhasePause",       "jdk.GarbageCollection",      "jdk.SafepointBegin",
    "jdk.ExecuteVMOperation", "jdk.ZAllocationStall",       "jdk.JVMInformation",
    "jdk.CPUInformation",     "jdk.ContainerConfiguration", NULL};

// Its strings are in the chunk, and may be NULL.
struct jfr_event {
    enum type type;
    bool at_safepoint;
    int64_t start_ns, duration_ns;
    int64_t number; // of its collection, safepoint, process or processors; NONE if it has none
    const char *name, *cause, *thread;
};

struct jfr_events {
    struct run *run;
    GStringChunk *strings;
    GArray *kept;          // struct jfr_event
    struct jfr_event open; // of TYPE_OTHER between events
    int64_t depth;         // of the structs inside it
};

struct jfr_events *jfr_events_new(struct run *run)
{
    struct jfr_events *events = g_new(struct jfr_events, 1);
    *events = (struct jfr_events){run,
                                  g_string_chunk_new(4096),
                                  g_array_new(false, false, sizeof(struct jfr_event)),
                                  {TYPE_OTHER}};
    return events;
}

// "PT1M2.5S"; NONE for anything else.
static int64_t read_duration(const char *at)
{
    static const struct {
        const char *letter;
        int64_t unit_ns;
    } units[] = {{"H", 3600 * NS_PER_S}, {"M", 60 * NS_PER_S}, {"S", NS_PER_S}};
    if (!scan_text(&at, "PT"))
        return NONE;
    int64_t sum_ns = 0, part_ns;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        const char *next = at;
        if (scan_decimal(&next, units[i].unit_ns, &part_ns) && scan_text(&next, units[i].letter)) {
            sum_ns += part_ns;
            at = next;
        }
    }
    return *at || sum_ns >= SCAN_LIMIT_NS ? NONE : sum_ns;
}

static void read_value(struct jfr_events *events, const char *name, const char *text)
{
    static const char *const numbers[] = {"gcId",      "safepointId",       "pid",
                                          "hwThreads", "effectiveCpuCount", NULL};
    struct jfr_event *event = &events->open;
    struct date date;
    if (events->depth > 0) {
        if (event->type == TYPE_STALL && !event->thread && g_str_equal(name, "javaName"))
            event->thread = g_string_chunk_insert_const(events->strings, text);
    } else if (g_str_equal(name, "startTime") && date_scan(&text, &date)) {
        event->start_ns =
            job_clock(events->run->job, (struct instant){date_wall_ns(&date, NULL), true});
    } else if (g_str_equal(name, "duration")) {
        event->duration_ns = read_duration(text);
    } else if (g_str_equal(name, "name") || g_str_equal(name, "operation")) {
        event->name = g_string_chunk_insert_const(events->strings, text);
    } else if (g_str_equal(name, "cause")) {
        event->cause = g_string_chunk_insert_const(events->strings, text);
    } else if (g_str_equal(name, "safepoint")) {
        event->at_safepoint = g_str_equal(text, "true");
    } else if (names_find(numbers, name) >= 0) {
        scan_integer(&text, &event->number);
    }
}

static void begin_event(struct jfr_events *events, const char *type)
{
    int found = names_find(jfr_event_types, type);
    events->open = (struct jfr_event){found < 0 ? TYPE_OTHER : (enum type)found, .start_ns = NONE,
                                      .duration_ns = NONE, .number = NONE};
    events->depth = 0;
}

static void end_event(struct jfr_events *events, const struct line *line)
{
    struct jfr_event event = events->open;
    struct job *job = events->run->job;
    events->open.type = TYPE_OTHER;
    if (event.start_ns == NONE || (event.duration_ns == NONE && event.type <= TYPE_STALL)) {
        job_unreadable(job, line, "its event has no time or duration");
        return;
    }
    job->records++;
    span_include(&events->run->seen, event.start_ns);
    if (event.type != TYPE_OPERATION || event.at_safepoint)
        g_array_append_val(events->kept, event);
}

void jfr_events_read(struct jfr_events *events, const struct line *line)
{
    for (const char *at = line->text; (at = strchr(at, '<')); at++) {
        g_auto(XmlTag) tag = {0};
        if (xml_tag_is(at, "event")) {
            xml_tag_parse(at, &tag);
            begin_event(events, xml_tag_get(&tag, "type"));
        } else if (events->open.type == TYPE_OTHER) {
            continue;
        } else if (xml_tag_is(at, "/event")) {
            end_event(events, line);
        } else if (xml_tag_is(at, "struct")) {
            events->depth += strchrnul(at, '>')[-1] != '/';
        } else if (xml_tag_is(at, "/struct")) {
            events->depth--;
        } else if (xml_tag_is(at, "value") &&
                   (events->depth == 0 || events->open.type == TYPE_STALL) &&
                   xml_tag_parse(at, &tag) && tag.text) {
            read_value(events, xml_tag_get(&tag, "name"), tag.text);
        }
    }
}

static struct span span_of(const struct jfr_event *event)
{
    return (struct span){event->start_ns, event->start_ns + event->duration_ns};
}

// number -> struct jfr_event
static GHashTable *index_by_number(const GArray *kept, enum type type)
{
    GHashTable *index = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < kept->len; i++) {
        struct jfr_event *event = &g_array_index(kept, struct jfr_event, i);
        if (event->type == type && event->number != NONE)
            g_hash_table_insert(index, &event->number, event);
    }
    return index;
}

static void write_pause(struct run *run, const struct jfr_event *pause,
                        const struct jfr_event *collection)
{
    // Most collectors call every pause "GC Pause".
    const char *name =
        collection && g_strcmp0(pause->name, "GC Pause") == 0 ? collection->name : pause->name;
    g_autofree char *cause = name && collection && collection->cause
                                 ? g_strdup_printf("%s (%s)", name, collection->cause)
                                 : g_strdup(name);
    run_pause(run, span_of(pause), NONE, 0, cause);
}

// A recording's numbers are those of one JVM, but text may have been joined.
static bool leads_to(const struct jfr_event *sync, const struct jfr_event *operation)
{
    return sync && operation && sync->start_ns <= operation->start_ns &&
           operation->start_ns - span_of(sync).end_ns < NS_PER_S;
}

static void write_events(struct run *run, const GArray *kept)
{
    g_autoptr(GHashTable) collections = index_by_number(kept, TYPE_COLLECTION);
    g_autoptr(GHashTable) syncs = index_by_number(kept, TYPE_SYNC);
    g_autoptr(GHashTable) operations = index_by_number(kept, TYPE_OPERATION);
    int64_t processors = INT64_MAX;
    for (guint i = 0; i < kept->len && job_commit(run->job); i++) {
        const struct jfr_event *event = &g_array_index(kept, struct jfr_event, i);
        if (event->type == TYPE_PAUSE) {
            write_pause(run, event, g_hash_table_lookup(collections, &event->number));
        } else if (event->type == TYPE_OPERATION) {
            const struct jfr_event *sync = g_hash_table_lookup(syncs, &event->number);
            bool has_sync = leads_to(sync, event);
            run_pause(
                run,
                (struct span){has_sync ? sync->start_ns : event->start_ns, span_of(event).end_ns},
                has_sync ? event->start_ns : NONE, 0, event->name);
        } else if (event->type == TYPE_SYNC &&
                   !leads_to(event, g_hash_table_lookup(operations, &event->number))) {
            run_pause(run, span_of(event), span_of(event).end_ns, 0, "safepoint");
        } else if (event->type == TYPE_STALL) {
            run_stall(run, span_of(event), run_thread(run, event->thread ? event->thread : ""),
                      KIND_LOCAL_GC);
        } else if (event->type == TYPE_JVM && event->number <= INT32_MAX) {
            run->pid = event->number;
        } else if (event->type >= TYPE_CPU && event->number > 0) {
            processors = MIN(processors, event->number);
        }
    }
    if (processors != INT64_MAX)
        run_processors(run, PROCESSORS_AFFINITY, run->seen.start_ns, processors);
}

void jfr_events_end(struct jfr_events *events)
{
    struct run *run = events->run;
    write_events(run, events->kept);
    run->evidence = EVIDENCE_LOWER_BOUND;
    if (run->job->records && !run->job->failure)
        writer_add_note(run->job->writer,
                        run->sources >> SOURCE_PAUSES & 1 ? &note_jfr_pauses_only
                                                          : &note_jfr_no_pauses,
                        run->process_id, NONE, NULL);
    g_array_unref(events->kept);
    g_string_chunk_free(events->strings);
    g_free(events);
}
