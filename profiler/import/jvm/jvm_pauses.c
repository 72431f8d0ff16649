#include "profiler/import/jvm/jvm_pauses.h"

#include "profiler/import/notes.h"

#include <string.h>

// In a window of more steps of the clock than this, rounding is worth under a point of MMU.
#define NEIGHBOUR_STEPS 100

static struct span moved_to(struct span span, int64_t start_ns)
{
    return (struct span){start_ns, start_ns + span_length(span)};
}

// An overlap that rounding explains is none.
static struct span after(struct span span, int64_t end_ns, int64_t step_ns)
{
    bool rounded = span.start_ns < end_ns && end_ns - span.start_ns <= 2 * step_ns;
    return rounded ? moved_to(span, end_ns) : span;
}

static void follow_spacing(struct jvm_spacing *spacing, struct span pause)
{
    int64_t gap_ns = spacing->has_any ? pause.start_ns - spacing->end_ns : INT64_MAX;
    struct span added = {gap_ns < 0 ? spacing->end_ns : pause.start_ns, pause.end_ns};
    spacing->has_neighbours |= gap_ns >= 0 && gap_ns < NEIGHBOUR_STEPS * spacing->step_ns;
    spacing->cluster_ns =
        (gap_ns < 2 * spacing->step_ns ? spacing->cluster_ns : 0) + span_length(added);
    spacing->most_cluster_ns = MAX(spacing->most_cluster_ns, spacing->cluster_ns);
    spacing->end_ns = MAX(added.start_ns, added.end_ns);
    spacing->has_any = true;
}

// Rounding moves pauses against one another by up to a step. So what a window gains or loses is at
// most the pause time that one step can hold.
static void note_rounding(const struct jvm_spacing *spacing, const struct run *run)
{
    if (spacing->step_ns < NS_PER_MS || !spacing->has_neighbours)
        return;
    double error_ms = (double)MIN(spacing->most_cluster_ns, spacing->step_ns) / NS_PER_MS;
    writer_add_note(run->job->writer, &note_jvm_log_rounded, run->process_id, NONE, NULL,
                    NOTE_NUMBER("error_ms", error_ms),
                    NOTE_NUMBER("error_points", 100 * error_ms / 10));
}

static void write_oldest(struct jvm_pauses *pauses, struct run *run)
{
    follow_spacing(&pauses->spacing, pauses->held[0].span);
    run_pause(run, pauses->held[0].span, NONE, 0, pauses->held[0].name);
    memmove(pauses->held, pauses->held + 1, --pauses->held_count * sizeof *pauses->held);
}

static void flush(struct jvm_pauses *pauses, struct run *run)
{
    while (pauses->held_count)
        write_oldest(pauses, run);
}

static void add_work(struct jvm_pauses *pauses, struct run *run, const struct jvm_line *line,
                     struct span span)
{
    // A young collection that turns into a full one is logged around it, and so after it.
    bool encloses = line->cycle != NONE && line->cycle == pauses->work_cycle - 1 &&
                    g_str_has_prefix(line->name, "Pause Young");
    if (pauses->has_work && !encloses)
        span = after(span, pauses->work_end_ns, line->stamp.step_ns);
    if (pauses->held_count == JVM_PAUSES_HELD)
        write_oldest(pauses, run);
    struct jvm_work *work = &pauses->held[pauses->held_count++];
    *work = (struct jvm_work){span};
    memcpy(work->name, line->name, sizeof work->name);
    pauses->has_work = true;
    pauses->work_end_ns = span.end_ns;
    pauses->work_cycle = line->cycle == NONE ? -1 : line->cycle;
}

static bool is_collectors_operation(const char *name)
{
    static const char *const patterns[] = {"*GC*", "*Collect*", "G1*", "Shenandoah*",
                                           "CMS*", "Z*",        "X*"};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (g_pattern_match_simple(patterns[i], name))
            return true;
    return false;
}

// Whether `work` was done inside `safepoint`, which `line` tells of. If the stamps do not show
// that, the safepoint was logged late, and its name or its length has to.
static bool belongs(struct span work, struct span safepoint, const struct jvm_line *line)
{
    int64_t slack_ns = 2 * line->stamp.step_ns, early_ns = safepoint.start_ns - work.end_ns;
    if (span_length(work) > span_length(safepoint) + NS_PER_US)
        return false;
    if (early_ns <= slack_ns)
        return true;
    int64_t stopped_ns = span_length(safepoint) - MAX(line->sync_ns, 0);
    return early_ns <= JVM_LOGGING_DELAY_NS && (*line->name ? is_collectors_operation(line->name)
                                                            : span_length(work) >= stopped_ns / 2);
}

static void add_safepoint(struct jvm_pauses *pauses, struct run *run, const struct jvm_line *line,
                          struct span span)
{
    if (pauses->has_safepoints)
        span = after(span, pauses->safepoint_end_ns, line->stamp.step_ns);
    int64_t sync_end_ns = line->sync_ns == NONE ? NONE : span.start_ns + line->sync_ns;
    const char *cause = *line->name ? line->name : "safepoint";
    for (size_t i = 0; i < pauses->held_count; i++) {
        struct span *work = &pauses->held[i].span;
        if (!belongs(*work, span, line))
            continue;
        int64_t start_ns = MAX(work->start_ns, MAX(sync_end_ns, span.start_ns));
        *work = span_clip(moved_to(*work, MIN(start_ns, span.end_ns - span_length(*work))), span);
        cause = NULL; // the collector's own words say more
    }
    follow_spacing(&pauses->spacing, span);
    run_pause(run, span, sync_end_ns, 0, cause);
    flush(pauses, run);
    pauses->has_safepoints = true;
    pauses->safepoint_end_ns = span.end_ns;
}

void jvm_pauses_add(struct jvm_pauses *pauses, struct run *run, const struct jvm_line *line,
                    int64_t time_ns)
{
    struct span span = jvm_line_span(line, time_ns);
    pauses->spacing.step_ns = line->stamp.step_ns;
    if (line->event == JVM_PAUSE)
        add_work(pauses, run, line, span);
    else
        add_safepoint(pauses, run, line, span);
}

void jvm_pauses_end(struct jvm_pauses *pauses, struct run *run)
{
    flush(pauses, run);
    note_rounding(&pauses->spacing, run);
}
