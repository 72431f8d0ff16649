// Reads one line of a JVM's log: unified (-Xlog), or as JDK 8 and earlier wrote it.
#pragma once

#include "schema/rows.h"
#include "schema/span.h"

#include <glib.h>

// The VM thread logs a safepoint after it has woken every thread, and may then wait for a CPU.
#define JVM_LOGGING_DELAY_NS (200 * NS_PER_MS)

// Those from JVM_CYCLE on show a JVM at work, and those from JVM_PAUSE on have a duration.
enum jvm_event {
    JVM_NOTHING,
    JVM_UNREADABLE,
    JVM_DROPPED,   // -Xlog:async dropped some lines, or OpenJ9 only sums up some pauses
    JVM_EXIT,      // it sums up its heap, as the JVM ends
    JVM_OPENED,    // JDK 8 begins the rotated file `count`, at a local time in whole seconds
    JVM_CLOSED,    // and ends one, as OpenJ9 does
    JVM_FILES,     // it rotates among `count` files
    JVM_HEADER,    // it names the JVM, at the top of any file
    JVM_BANNER,    // the collector is named, as the JVM starts
    JVM_CPUS,      // `count` are available
    JVM_CYCLE,     // some other line of a collection
    JVM_PAUSE,     // the collector's work in a pause
    JVM_SAFEPOINT, // a whole pause, sync included
    JVM_STALL,     // one thread waited for the collector
};

struct jvm_stamp {
    int64_t steady_ns; // on a clock of the JVM's own; NONE if it has none
    bool is_uptime;    // that clock began with the JVM
    int64_t wall_ns;   // NONE likewise
    int64_t step_ns;   // the resolution of the first of the two that it has
};

static inline bool jvm_stamp_has_time(const struct jvm_stamp *stamp)
{
    return stamp->steady_ns != NONE || stamp->wall_ns != NONE;
}

struct jvm_line {
    enum jvm_event event;
    struct jvm_stamp stamp;
    bool stamps_start; // or the end of its sync; otherwise the stamp is the event's end
    int64_t duration_ns;
    int64_t sync_ns;  // NONE if unknown
    int64_t since_ns; // from the stamp of the safepoint before to this one's; 0 if unknown
    int64_t count;
    int64_t cycle;  // the n of GC(n); NONE if it has none
    char name[160]; // of the pause, the safepoint's operation or the thread; may be empty
};

static inline bool jvm_line_is_pause(const struct jvm_line *line)
{
    return line->event == JVM_PAUSE || line->event == JVM_SAFEPOINT;
}

// When the event took place, if its stamp is `time_ns`.
static inline struct span jvm_line_span(const struct jvm_line *line, int64_t time_ns)
{
    int64_t start_ns = time_ns - (line->stamps_start ? MAX(line->sync_ns, 0) : line->duration_ns);
    return (struct span){start_ns, start_ns + line->duration_ns};
}

#define JVM_LINE_EMPTY                                                                             \
    ((struct jvm_line){.stamp = {NONE, .wall_ns = NONE}, .sync_ns = NONE, .cycle = NONE})

// A pause of the older format, or of OpenJ9, which may run over many lines. It is zeroed at first.
struct jvm_open_pause {
    int depth; // of brackets; 0 if none is open
    struct jvm_line pause;
    bool abandoned; // one never closed; the caller clears this
    bool announced; // Shenandoah printed "[Pause ..., start]"
    bool may_nest;  // a young collection may yet begin inside it
};

// `open` carries over from the line before. A line with no event has a stamp only if it looks
// like the JVM's.
void jvm_line_parse(const char *text, struct jvm_open_pause *open, struct jvm_line *line);

// For jvm_line.c: the older format. Returns the text after the stamps.
const char *jvm_legacy_parse(const char *text, struct jvm_open_pause *open, struct jvm_line *line);

// Keeps the text between `start` and `end` as the line's name, trimmed.
void jvm_line_name(struct jvm_line *line, const char *start, const char *end);

// Reads the number that ends at `end`, in text that begins at `start`. Returns where it begins, or
// NULL.
const char *jvm_number_before(const char *start, const char *end, int64_t unit_ns,
                              int64_t *time_ns);
