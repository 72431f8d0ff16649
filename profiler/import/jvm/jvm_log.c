// HotSpot's log of collections and safepoints: unified, with any decorators that include a time, or
// JDK 7's and 8's. A log with no times takes those of Docker or Kubernetes, if it has them.
#include "profiler/import/jvm/jvm_runs.h"
#include "profiler/import/notes.h"

static void read_jvm_log(struct job *job)
{
    static const struct jvm_dialect dialect = {jvm_line_parse, &note_jvm_log_no_pauses,
                                               &note_jvm_log_dropped_lines, .is_hotspot = true};
    jvm_runs_read(job, &dialect);
}

static bool claims(const char *text)
{
    struct jvm_line parsed;
    jvm_line_parse(text, &(struct jvm_open_pause){0}, &parsed);
    return parsed.event >= JVM_PAUSE ||
           (parsed.event != JVM_NOTHING && jvm_stamp_has_time(&parsed.stamp));
}

const struct format jvm_log_format = {"jvm-log", claims, read_jvm_log};
