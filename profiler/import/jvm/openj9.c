// The verbose GC log of OpenJ9, and of IBM's Java from 7 on. A pause is a time of exclusive access:
//   <exclusive-start id="2" timestamp="2024-01-31T12:00:00.957" intervalms="3955.367">
//     <response-info timems="0.030" ... />
//   </exclusive-start>
//   <gc-start id="5" type="scavenge" ...
//   <exclusive-end id="13" timestamp="2024-01-31T12:00:00.982" durationms="25.388" />
// The stamp and the duration begin once the threads have stopped, which took `timems`. `intervalms`
// is since the last such stamp. Stamps are local time, and name no zone.
#include "profiler/import/jvm/jvm_runs.h"
#include "profiler/import/notes.h"
#include "profiler/import/text/date.h"
#include "profiler/import/text/scan.h"
#include "profiler/import/text/xml.h"

static struct jvm_stamp stamp_of(const struct xml_tag *tag)
{
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    const char *text = xml_tag_get(tag, "timestamp");
    struct date date;
    bool read = date_scan(&text, &date) && date.has_time;
    return (struct jvm_stamp){NONE, false, read ? date_wall_ns(&date, zone) : NONE, NS_PER_MS};
}

static bool read_ms(const struct xml_tag *tag, const char *name, int64_t *time_ns)
{
    const char *text = xml_tag_get(tag, name);
    return scan_decimal(&text, NS_PER_MS, time_ns) && !*text;
}

static void on_exclusive_start(const struct xml_tag *tag, struct jvm_open_pause *open,
                               struct jvm_line *line)
{
    open->abandoned = open->depth > 0;
    open->pause = JVM_LINE_EMPTY;
    open->pause.stamp = stamp_of(tag);
    open->pause.stamps_start = true;
    read_ms(tag, "intervalms", &open->pause.since_ns);
    open->depth = 1;
    line->event = JVM_CYCLE; // with no time, so that the log is cut only between whole pauses
}

static void on_response_info(const struct xml_tag *tag, struct jvm_open_pause *open,
                             G_GNUC_UNUSED struct jvm_line *line)
{
    read_ms(tag, "timems", &open->pause.sync_ns);
}

// A scavenge that fails is followed by a global collection, which says more.
static void on_gc_start(const struct xml_tag *tag, struct jvm_open_pause *open,
                        G_GNUC_UNUSED struct jvm_line *line)
{
    g_strlcpy(open->pause.name, xml_tag_get(tag, "type"), sizeof open->pause.name);
}

static void on_exclusive_end(const struct xml_tag *tag, struct jvm_open_pause *open,
                             struct jvm_line *line)
{
    // Without its start, a pause is placed by its end.
    if (open->depth && open->pause.stamp.wall_ns != NONE)
        *line = open->pause;
    else
        line->stamp = stamp_of(tag);
    open->depth = 0;
    bool read = read_ms(tag, "durationms", &line->duration_ns) && line->stamp.wall_ns != NONE;
    line->event = read ? JVM_SAFEPOINT : JVM_UNREADABLE;
    line->duration_ns += MAX(line->sync_ns, 0);
    if (!*line->name)
        g_strlcpy(line->name, "exclusive access", sizeof line->name);
}

// Each rotated file may repeat it, with a later id.
static void on_initialized(const struct xml_tag *tag, G_GNUC_UNUSED struct jvm_open_pause *open,
                           struct jvm_line *line)
{
    if (!g_str_equal(xml_tag_get(tag, "id"), "1"))
        return;
    line->event = JVM_BANNER;
    line->stamp = stamp_of(tag);
}

static void on_gc_op(const struct xml_tag *tag, G_GNUC_UNUSED struct jvm_open_pause *open,
                     struct jvm_line *line)
{
    if (!g_str_equal(xml_tag_get(tag, "type"), "heartbeat"))
        return;
    line->event = JVM_DROPPED;
    line->stamp = stamp_of(tag);
}

static const struct {
    const char *name;
    void (*read)(const struct xml_tag *tag, struct jvm_open_pause *open, struct jvm_line *line);
} elements[] = {{"exclusive-start", on_exclusive_start},
                {"response-info", on_response_info},
                {"gc-start", on_gc_start},
                {"exclusive-end", on_exclusive_end},
                {"initialized", on_initialized},
                {"gc-op", on_gc_op}};

static void parse(const char *text, struct jvm_open_pause *open, struct jvm_line *line)
{
    *line = JVM_LINE_EMPTY;
    if (strstr(text, "</verbosegc>"))
        line->event = JVM_CLOSED;
    for (const char *at = text; (at = strchr(at, '<')); at++) {
        for (size_t i = 0; i < G_N_ELEMENTS(elements); i++) {
            if (!xml_tag_is(at, elements[i].name))
                continue;
            if (line->event >= JVM_PAUSE) { // a line gives one pause at most
                open->abandoned = true;
                return;
            }
            g_auto(XmlTag) tag = {0};
            xml_tag_parse(at, &tag); // a broken one has no attributes
            elements[i].read(&tag, open, line);
        }
    }
}

static void read_openj9(struct job *job)
{
    static const struct jvm_dialect dialect = {parse, &note_openj9_no_pauses,
                                               &note_openj9_metronome};
    jvm_runs_read(job, &dialect);
    if (job->records)
        job_note(job, &note_openj9_collector_only, NULL);
    else if (!job->unreadable_count)
        job_fail(job, "it has no whole pause from <exclusive-start> to <exclusive-end>; J9 writes "
                      "those from Java 7 on, with -Xverbosegclog");
}

static bool claims(const char *text)
{
    return strstr(text, "<exclusive-start ") || strstr(text, "<exclusive-end ") ||
           strstr(text, "<verbosegc ");
}

const struct format openj9_format = {"openj9", claims, read_openj9};
