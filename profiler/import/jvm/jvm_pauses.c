#include "profiler/import/jvm/jvm_pauses.h"

#include <string.h>

// The VM thread logs a safepoint after it has woken every thread, and may then wait for a CPU.
#define LOGGING_DELAY_NS (200 * NS_PER_MS)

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

static void write_oldest(struct jvm_pauses *pauses, struct run *run)
{
    run_pause(run, pauses->held[0].span, NONE, 0, pauses->held[0].name);
    memmove(pauses->held, pauses->held + 1, --pauses->held_count * sizeof *pauses->held);
}

void jvm_pauses_flush(struct jvm_pauses *pauses, struct run *run)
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

static bool belongs(struct span work, struct span safepoint, const struct jvm_line *line)
{
    int64_t slack_ns = 2 * line->stamp.step_ns, early_ns = safepoint.start_ns - work.end_ns;
    if (span_length(work) > span_length(safepoint) + NS_PER_US)
        return false;
    if (early_ns <= slack_ns)
        return true;
    int64_t stopped_ns = span_length(safepoint) - MAX(line->sync_ns, 0);
    return early_ns <= LOGGING_DELAY_NS && (*line->name ? is_collectors_operation(line->name)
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
    run_pause(run, span, sync_end_ns, 0, cause);
    jvm_pauses_flush(pauses, run);
    pauses->has_safepoints = true;
    pauses->safepoint_end_ns = span.end_ns;
}

void jvm_pauses_add(struct jvm_pauses *pauses, struct run *run, const struct jvm_line *line,
                    int64_t time_ns)
{
    int64_t start_ns = line->stamps_start ? time_ns : time_ns - line->duration_ns;
    struct span span = {start_ns, start_ns + line->duration_ns};
    if (line->event == JVM_PAUSE)
        add_work(pauses, run, line, span);
    else
        add_safepoint(pauses, run, line, span);
}
