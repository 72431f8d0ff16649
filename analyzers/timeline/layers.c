#include "analyzers/timeline/layers.h"

#include "analyzers/ranges.h"

uint32_t kinds_of_roles(uint32_t roles)
{
    uint32_t kinds = roles & ROLE_BIT(ROLE_FAULT) ? KIND_BIT(KIND_FAULT) : 0;
    if (roles & ROLE_BIT(ROLE_SPARE))
        return kinds | KIND_BIT(KIND_IDLE);
    // A collector's worker has no work of its own to put aside, whatever it calls.
    if (roles & ROLE_BIT(ROLE_BACKGROUND))
        return kinds | KIND_BIT(KIND_BACKGROUND);
    return kinds | (roles & ROLE_BIT(ROLE_ASSIST) ? KIND_BIT(KIND_ASSIST) : 0) |
           (roles & ROLE_BIT(ROLE_SWEEP) ? KIND_BIT(KIND_SWEEP) : 0) |
           (roles & ROLE_BIT(ROLE_LOCAL_GC) ? KIND_BIT(KIND_LOCAL_GC) : 0);
}

uint32_t kinds_of_sample(const struct layer_sources *sources, uint32_t row)
{
    const struct recording *recording = sources->index->recording;
    const struct sample *sample = &recording->samples[row];
    uint32_t roles = recording->stacks[sample->stack_id].roles, kinds = kinds_of_roles(roles);
    for (enum kind kind = KIND_ASSIST; kinds && kind <= KIND_BACKGROUND; kind++)
        if (kinds & KIND_BIT(kind) && ranges_contain(sources->probed[kind], sample->time_ns))
            kinds &= ~KIND_BIT(kind);
    if (roles & (ROLE_BIT(ROLE_PAUSE) | ROLE_BIT(ROLE_SYNC)) &&
        ranges_contain(sources->sampled_pauses, sample->time_ns))
        kinds |= KIND_BIT(KIND_STW);
    if (layer_wait(sources, row) != KIND_WORKING)
        kinds |= KIND_BIT(layer_wait(sources, row));
    return kinds ? kinds : KIND_BIT(KIND_WORKING);
}

// The set of spans in which a thread ran outside pauses.
static GArray *running_spans(const struct layer_sources *sources, const GArray *segments)
{
    GArray *running = spans_new();
    for (guint i = 0; i < segments->len; i++) {
        const struct segment *segment = &g_array_index(segments, struct segment, i);
        if (segment->activity == ACTIVITY_RUNNING)
            ranges_gaps(sources->stopped, segment_span(segment), running);
    }
    return running;
}

// Where the time that a sample stands for begins. The clock runs only while its thread does, so one
// sample may stand for many short runs. Timers are per CPU and jitter, so a sample takes all the
// running time since the one before, unless that is so long that samples must be missing.
// The clock that goes with long waits is the CPU's own, and meets a thread's short runs by chance.
static int64_t reach_back(const struct layer_sources *sources, const GArray *running,
                          const struct sample *sample, int64_t previous_ns)
{
    int64_t most_ns = (sources->long_waits->len ? 6 : 2) * sample->weight;
    int64_t ran_ns = 0, from_ns = previous_ns;
    size_t last = ranges_seek(running, sample->time_ns);
    for (size_t i = MIN(last + 1, running->len); i-- > 0;) {
        struct span run = g_array_index(running, struct span, i);
        if (run.end_ns <= previous_ns)
            break;
        run = span_clip(run, (struct span){previous_ns, sample->time_ns});
        if (ran_ns < sample->weight)
            from_ns = MAX(run.start_ns, run.end_ns - (sample->weight - ran_ns));
        ran_ns += span_length(run);
        if (ran_ns >= most_ns)
            return from_ns;
    }
    return previous_ns;
}

// With no switches to say when the thread ran, a sample stands for its own weight, give or take.
static int64_t reach_back_blindly(const struct sample *sample, int64_t previous_ns)
{
    int64_t from_ns = sample->time_ns - sample->weight;
    return from_ns - sample->weight / 4 <= previous_ns ? previous_ns : from_ns;
}

// Moves `*next` on through a set; times must not fall from one call to the next.
static bool step_into(const GArray *spans, size_t *next, int64_t time_ns)
{
    if (*next < spans->len && g_array_index(spans, struct span, *next).end_ns <= time_ns) {
        ++*next;
        if (*next < spans->len && g_array_index(spans, struct span, *next).end_ns <= time_ns)
            *next = ranges_seek(spans, time_ns);
    }
    return *next < spans->len && g_array_index(spans, struct span, *next).start_ns <= time_ns;
}

static GArray *clock_marks(const struct layer_sources *sources, uint32_t thread_id,
                           const GArray *segments)
{
    const struct recording *recording = sources->index->recording;
    struct rows samples = sources->index->threads[thread_id].clock_samples;
    GArray *marks = segments_new();
    g_autoptr(GArray) running = NULL;
    size_t next_pause = 0, next_segment = 0;
    bool was_syncing = false;
    int64_t previous_ns = MAX(sources->span.start_ns, recording->threads[thread_id].start_ns);
    int64_t known_ns = previous_ns; // since when the thread's state is known without a gap
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = row_index_sample(recording, samples, i);
        const struct segment *all = (const struct segment *)segments->data;
        for (; next_segment < segments->len; next_segment++) {
            const struct segment *segment = &all[next_segment];
            if (next_segment == 0 || segment[-1].end_ns != segment->start_ns ||
                segment[-1].activity == ACTIVITY_UNKNOWN)
                known_ns = segment->start_ns;
            if (segment->end_ns >= sample->time_ns)
                break;
        }
        bool scheduled = next_segment < segments->len &&
                         all[next_segment].start_ns <= sample->time_ns &&
                         all[next_segment].activity != ACTIVITY_UNKNOWN;

        // What is done in a pause must not spill into the time before it.
        bool paused = step_into(sources->stopped, &next_pause, sample->time_ns);
        if (paused && scheduled)
            continue;
        struct segment mark = {.end_ns = sample->time_ns, .activity = ACTIVITY_RUNNING};
        mark.kinds = paused ? KIND_BIT(KIND_WORKING) : kinds_of_sample(sources, samples.at[i]);
        if (mark.kinds != KIND_BIT(KIND_WORKING)) {
            mark.stack_id = sample->stack_id;
            mark.lock =
                mark.kinds & KIND_BIT(KIND_SPIN) ? sources->waiting->lock_of[samples.at[i]] : 0;
        }
        // A wait for other threads goes on between its samples, which are few if it yields and the
        // kernel is not sampled.
        bool syncs = mark.kinds & KIND_BIT(KIND_STW) &&
                     recording->stacks[sample->stack_id].roles & ROLE_BIT(ROLE_SYNC);
        if (!scheduled) {
            mark.start_ns = reach_back_blindly(sample, previous_ns);
            segments_push_mark(marks, sources->span, mark);
        } else if (mark.kinds != KIND_BIT(KIND_WORKING)) {
            running = running ? running : running_spans(sources, segments);
            // The thread may have slept through any time of which nothing is known.
            previous_ns = MAX(previous_ns, known_ns);
            mark.start_ns = syncs && was_syncing
                                ? previous_ns
                                : reach_back(sources, running, sample, previous_ns);
            segments_push_mark(marks, sources->span, mark);
        }
        previous_ns = sample->time_ns;
        was_syncing = syncs;
    }
    return marks;
}

// Polled sleeps stand in for switches.
static GArray *stand_in_marks(const struct layer_sources *sources, uint32_t thread_id)
{
    const struct recording *recording = sources->index->recording;
    struct rows samples = sources->index->threads[thread_id].other_samples;
    GArray *marks = segments_new();
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = row_index_sample(recording, samples, i);
        const struct event *event = &recording->events[sample->event_id];
        int64_t at_ns = sample->time_ns;
        if (event->kind != EVENT_ASLEEP || !g_str_equal(event->unit, "ns") ||
            ranges_contain(sources->scheduled, at_ns))
            continue;
        bool lock = layer_wait(sources, samples.at[i]) == KIND_LOCK;
        segments_push_mark(
            marks, sources->span,
            (struct segment){at_ns - sample->weight, at_ns,
                             lock ? sources->waiting->lock_of[samples.at[i]] : 0, sample->stack_id,
                             KIND_BIT(lock ? KIND_LOCK : KIND_IDLE), .activity = ACTIVITY_ASLEEP});
    }
    return marks;
}

void layer_samples(const struct layer_sources *sources, uint32_t thread_id, GArray **segments)
{
    g_autoptr(GArray) clock = clock_marks(sources, thread_id, *segments);
    g_autoptr(GArray) stand_ins = stand_in_marks(sources, thread_id);
    segments_overlay(segments, stand_ins);
    segments_overlay(segments, clock);
}
