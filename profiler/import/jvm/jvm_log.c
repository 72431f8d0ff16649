// A JVM's log of collections and safepoints. jvm_line.h reads the lines, and jvm_pauses.h places
// the pauses; this file keeps the clock and tells runs apart.
#include "profiler/import/jvm/jvm_pauses.h"
#include "profiler/import/notes.h"
#include "profiler/import/text/scan.h"

#include <inttypes.h>

// One thread logs every pause, in order. Other threads' lines may be held up behind a slow disk.
#define PAUSE_DISORDER_NS (2 * NS_PER_MS)
#define LINE_DISORDER_NS (60 * NS_PER_S)

// A collection or two that never pause may leave no line. A longer jump in their numbers is a hole.
#define SILENT_CYCLES 2

// A wall clock may be set, by a little.
#define CLOCK_STEP_NS (5 * NS_PER_S)

enum clock { CLOCK_UNSET, CLOCK_STEADY, CLOCK_WALL };

struct jvm {
    enum clock clock;
    bool has_records, has_cycles, has_pauses, has_numbers;
    struct jvm_line last_pause;
    int64_t last_pause_ns;
    int64_t tail_ns;    // the latest time of the eventless lines since the last event, or 0
    int64_t last_cycle; // the highest GC(n), if it has numbers
    int64_t missing_cycles, first_hole_line;
    bool dropped_lines, has_unreadable;
    int64_t birth_ns; // wall time less uptime; 0 if unknown
    struct jvm_open_pause open;
    struct jvm_pauses pauses;
};

static bool is_pause(const struct jvm_line *parsed)
{
    return parsed->event == JVM_PAUSE || parsed->event == JVM_SAFEPOINT;
}

// The line's time on the run's clock, or NONE. A line with no stamp may have its logger's.
static int64_t time_of(struct run *run, const struct line *line, struct jvm_line *parsed)
{
    struct jvm *jvm = run->state;
    struct jvm_stamp *stamp = &parsed->stamp;
    if (!jvm_stamp_has_time(stamp) && parsed->event >= JVM_PAUSE) {
        *stamp = (struct jvm_stamp){NONE, false, line->prefix.wall_ns, NS_PER_MS};
        parsed->stamps_start = false;
    }
    if (!jvm->clock && parsed->event != JVM_NOTHING)
        jvm->clock = stamp->steady_ns != NONE ? CLOCK_STEADY
                     : stamp->wall_ns != NONE ? CLOCK_WALL
                                              : CLOCK_UNSET;
    if (jvm->clock == CLOCK_WALL)
        return job_clock(run->job, (struct instant){stamp->wall_ns, true});

    struct header *header = writer_header(run->job->writer);
    if (jvm->clock && stamp->steady_ns != NONE && stamp->wall_ns != NONE &&
        header->wall_ns == NONE) {
        header->clock_ns = stamp->steady_ns;
        header->wall_ns = stamp->wall_ns;
    }
    return jvm->clock ? stamp->steady_ns : NONE;
}

static int64_t birth_ns(const struct jvm_stamp *stamp)
{
    return stamp->steady_ns != NONE && stamp->wall_ns != NONE ? stamp->wall_ns - stamp->steady_ns
                                                              : 0;
}

// Only in generational ZGC does the first cycle go on beside many later ones.
static bool is_first_cycle_again(const struct jvm *jvm, const struct jvm_line *parsed)
{
    return parsed->event == JVM_PAUSE && parsed->cycle == 0 && jvm->last_cycle > 1 &&
           !g_str_has_prefix(parsed->name, "Pause Mark End") &&
           !g_str_has_prefix(parsed->name, "Pause Relocate");
}

static bool begins_another_run(const struct run *run, const struct jvm_line *parsed,
                               int64_t time_ns)
{
    const struct jvm *jvm = run->state;
    if (parsed->event == JVM_BANNER)
        return jvm->has_cycles;
    if (time_ns == NONE || !jvm->has_records || parsed->event == JVM_NOTHING)
        return false;
    int64_t born_ns = birth_ns(&parsed->stamp);
    if (is_first_cycle_again(jvm, parsed) ||
        (born_ns && jvm->birth_ns && llabs(born_ns - jvm->birth_ns) > CLOCK_STEP_NS))
        return true;
    if (is_pause(parsed) && jvm->has_pauses && time_ns < jvm->last_pause_ns - PAUSE_DISORDER_NS)
        return true;
    return time_ns < run->seen.end_ns - LINE_DISORDER_NS;
}

static void follow_cycles(struct jvm *jvm, int64_t cycle, int64_t line_number)
{
    int64_t skipped = jvm->has_numbers ? cycle - jvm->last_cycle - 1 : 0;
    if (skipped > SILENT_CYCLES) {
        jvm->first_hole_line = jvm->missing_cycles ? jvm->first_hole_line : line_number;
        jvm->missing_cycles += skipped;
    }
    jvm->last_cycle = MAX(jvm->last_cycle, cycle);
    jvm->has_numbers = true;
}

// A logger may pass a line on twice. Only a number or an operation's name makes that sure.
static bool repeats_pause(const struct jvm *jvm, const struct jvm_line *parsed, int64_t time_ns)
{
    const struct jvm_line *last = &jvm->last_pause;
    return (parsed->event == JVM_PAUSE ? parsed->cycle != NONE : *parsed->name != 0) &&
           parsed->event == last->event && time_ns == jvm->last_pause_ns &&
           parsed->cycle == last->cycle && parsed->duration_ns == last->duration_ns &&
           g_str_equal(parsed->name, last->name);
}

static void add(struct run *run, const struct jvm_line *parsed, int64_t time_ns)
{
    struct jvm *jvm = run->state;
    // A line with no event may be the program's own, so its time counts only if no event follows.
    jvm->tail_ns = parsed->event == JVM_NOTHING ? MAX(jvm->tail_ns, time_ns) : 0;
    if (parsed->event == JVM_NOTHING || repeats_pause(jvm, parsed, time_ns))
        return;
    // A log that has been rotated begins later than its JVM.
    if (parsed->stamp.is_uptime && (parsed->event == JVM_BANNER || parsed->cycle == 0))
        span_include(&run->seen, 0);
    span_include(&run->seen, time_ns);
    if (is_pause(parsed)) {
        jvm_pauses_add(&jvm->pauses, run, parsed, time_ns);
        jvm->last_pause = *parsed;
        jvm->last_pause_ns = time_ns;
        jvm->has_pauses = true;
    } else if (parsed->event == JVM_STALL) {
        run_stall(run, (struct span){time_ns - parsed->duration_ns, time_ns},
                  run_thread(run, parsed->name), KIND_LOCAL_GC);
    } else if (parsed->event == JVM_CPUS) {
        run_processors(run, PROCESSORS_AFFINITY, time_ns, parsed->count);
    }
    jvm->birth_ns = birth_ns(&parsed->stamp);
    jvm->has_records |= parsed->event >= JVM_CYCLE;
    jvm->has_cycles |= parsed->event >= JVM_CYCLE && parsed->event != JVM_SAFEPOINT;
}

static void read_line(struct runs *runs, struct job *job, const struct line *line)
{
    // Other programs may share the log, and are no runs of a JVM.
    struct run *run = runs_peek(runs, line);
    struct jvm_open_pause open =
        run ? ((struct jvm *)run->state)->open : (struct jvm_open_pause){0};
    struct jvm_line parsed;
    jvm_line_parse(line->text, &open, &parsed);
    if (!run && parsed.event == JVM_NOTHING)
        return;
    run = runs_find(runs, line);
    if (open.abandoned)
        job_unreadable(job, line, "the pause before it never ends");
    ((struct jvm *)run->state)->has_unreadable |=
        line->ended && (open.abandoned || parsed.event == JVM_UNREADABLE);
    open.abandoned = false;

    int64_t time_ns = time_of(run, line, &parsed);
    if (begins_another_run(run, &parsed, time_ns)) {
        ((struct jvm *)run->state)->open.depth = 0; // what is open goes on in the new run
        run = runs_restart(runs, line);
        time_ns = time_of(run, line, &parsed);
    }
    struct jvm *jvm = run->state;
    jvm->open = open;
    jvm->dropped_lines |= parsed.event == JVM_DROPPED;
    if (parsed.cycle != NONE)
        follow_cycles(jvm, parsed.cycle, line->number);
    if (parsed.event == JVM_UNREADABLE)
        job_unreadable(job, line, "no duration");
    else if (time_ns == NONE && parsed.event >= JVM_PAUSE)
        job_unreadable(job, line,
                       "no time; log with the decorator uptime, or -XX:+PrintGCTimeStamps");
    else if (time_ns != NONE)
        add(run, &parsed, time_ns);
    job->records += time_ns != NONE &&
                    (parsed.event >= JVM_PAUSE || (parsed.event >= JVM_BANNER && line->ended));
}

static void end_run(struct run *run)
{
    struct jvm *jvm = run->state;
    struct writer *writer = run->job->writer;
    jvm_pauses_end(&jvm->pauses, run);
    if (jvm->tail_ns && span_has_any(run->seen))
        run->seen.end_ns = MAX(run->seen.end_ns, jvm->tail_ns);
    if (jvm->missing_cycles || jvm->dropped_lines || jvm->has_unreadable ||
        !jvm->pauses.has_safepoints)
        run->evidence = EVIDENCE_LOWER_BOUND;
    if (run->job->records == 0)
        return;
    if (jvm->open.depth)
        writer_add_note(writer, &note_jvm_log_cut_short, run->process_id, NONE, NULL);
    if (jvm->missing_cycles)
        writer_add_note(writer, &note_jvm_log_missing_cycles, run->process_id, NONE, NULL,
                        NOTE_NUMBER("cycles", jvm->missing_cycles),
                        NOTE_NUMBER("line", jvm->first_hole_line));
    if (jvm->dropped_lines)
        writer_add_note(writer, &note_jvm_log_dropped_lines, run->process_id, NONE, NULL);
    if (!jvm->has_pauses)
        writer_add_note(writer, &note_jvm_log_no_pauses, run->process_id, NONE, NULL);
    else if (!jvm->pauses.has_safepoints)
        writer_add_note(writer, &note_jvm_log_no_safepoints, run->process_id, NONE, NULL);
}

static void read_jvm_log(struct job *job)
{
    static const struct run_class class = {"jvm", sizeof(struct jvm), end_run};
    struct runs *runs = runs_new(job, &class);
    for (const struct line *line; (line = job_line(job));)
        read_line(runs, job, line);
    runs_end(runs);
}

static bool claims(const char *text)
{
    struct jvm_line parsed;
    jvm_line_parse(text, &(struct jvm_open_pause){0}, &parsed);
    return parsed.event >= JVM_PAUSE ||
           (parsed.event != JVM_NOTHING && jvm_stamp_has_time(&parsed.stamp));
}

const struct format jvm_log_format = {"jvm-log", claims, read_jvm_log};
