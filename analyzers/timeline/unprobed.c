// Such a pause is a stretch in which every stack of a thread lies under the --pause function, or
// under a `pause` or `in-pause` frame. The evidence of pauses is a lower bound if the longest is
// one of these, or if no probe fired and stacks cannot rule a pause out: they are off or cut short,
// the function ends in a tail call, or the runtime file names no frames.
#include "analyzers/timeline/unprobed.h"

#include "analyzers/ranges.h"
#include "analyzers/tally.h"
#include "analyzers/thresholds.h"

// Sources come on one after another, and sleeping threads are read in turn. So a thread's first or
// last stack stands for up to this much more time.
#define EDGE_NS (50 * NS_PER_MS)

struct search {
    const struct recording *recording;
    struct span span;
    const GArray *sampled; // the set of spans in which a running thread would have been seen
    const GArray *probed;  // that in which probes would have fired
    const GArray *skipped; // and that in which all pauses are told from stacks anyway
    enum scope scope;      // of ROLE_IN_PAUSE
    GArray *found;

    uint32_t thread_id;
    const GArray *segments;
};

// A thread that is stopped may lie under a pause's frame long after the pause: it had asked for one
// too, lost the race, and has had no work since.
static bool shows_pause(const struct recording *recording, const struct sample *sample)
{
    uint32_t roles = recording->stacks[sample->stack_id].roles;
    return roles & (ROLE_BIT(ROLE_PAUSE) | ROLE_BIT(ROLE_IN_PAUSE)) &&
           !(roles & (ROLE_BIT(ROLE_STOPPED) | ROLE_BIT(ROLE_NO_PAUSE)));
}

// The time for which a sample shows where its thread was.
static struct span reach_of(const struct search *search, const struct sample *sample)
{
    const struct segment *all = (const struct segment *)search->segments->data;
    enum event_kind kind = search->recording->events[sample->event_id].kind;
    size_t first = ranges_seek(search->segments, sample->time_ns);
    for (size_t i = first; kind != EVENT_CLOCK && i < MIN(first + 2, search->segments->len); i++)
        if (all[i].activity != ACTIVITY_RUNNING && !all[i].estimated &&
            all[i].stack_id == sample->stack_id)
            return segment_span(&all[i]);
    return (struct span){sample->time_ns, sample->time_ns + 1};
}

static int64_t queued_ns(const struct search *search, struct span span)
{
    const struct segment *all = (const struct segment *)search->segments->data;
    int64_t total_ns = 0;
    for (size_t i = ranges_seek(search->segments, span.start_ns);
         i < search->segments->len && all[i].start_ns < span.end_ns; i++)
        if (all[i].activity == ACTIVITY_RUNNABLE)
            total_ns += span_length(span_clip(segment_span(&all[i]), span));
    return total_ns;
}

// The parts of a stretch that lie outside `spans`, which it replaces.
static void remove_from(GArray **parts, const GArray *spans)
{
    g_autoptr(GArray) before = *parts;
    *parts = spans_new();
    for (guint i = 0; i < before->len; i++)
        ranges_gaps(spans, g_array_index(before, struct span, i), *parts);
}

// A new set of the spans of a stretch in which its pause may have ended unseen. Samples stop for a
// moment when their rate changes or some are lost. If the probes were on meanwhile, any pause that
// came and went has a row, so one that stacks show for longer on the two sides is taken to go on.
static GArray *unseen_spans(const struct search *search, struct span whole)
{
    g_autoptr(GArray) gaps = spans_new();
    ranges_gaps(search->sampled, whole, gaps);
    int64_t seen_ns = ranges_overlap(search->sampled, whole);
    GArray *unseen = spans_new();
    for (guint i = 0; i < gaps->len; i++) {
        struct span gap = g_array_index(gaps, struct span, i);
        bool is_inside = gap.start_ns > whole.start_ns && gap.end_ns < whole.end_ns;
        if (!is_inside || span_length(gap) >= seen_ns ||
            ranges_overlap(search->probed, gap) < span_length(gap))
            g_array_append_val(unseen, gap);
    }
    return unseen;
}

// The frames begin a little before a probed pause and end a little after it, or much, if the thread
// loses its CPU there. So beside a row, only what reaches the range's edge can be another pause.
static void add_stretch(struct search *search, struct stop stretch, const GArray *explained)
{
    struct span whole = span_clip(stop_span(&stretch), search->span);
    if (span_length(whole) < PAUSE_FINDING_NS)
        return;
    // Where probes were off, a few long pauses must not pass for all of them.
    if (!stretch.began_before && !stretch.goes_on &&
        (ranges_overlap(explained, whole) > 0 || ranges_overlap(search->probed, whole) == 0))
        return;
    g_autoptr(GArray) unseen = unseen_spans(search, whole);
    g_autoptr(GArray) parts = spans_new();
    ranges_gaps(explained, whole, parts);
    remove_from(&parts, unseen);
    remove_from(&parts, search->skipped);
    for (guint i = 0; i < parts->len; i++) {
        struct span part = g_array_index(parts, struct span, i);
        // A runtime may begin a stop as it exits, and never finish it.
        int64_t exit_ns = search->recording->threads[search->thread_id].end_ns;
        bool ends_in_exit = exit_ns != NONE && exit_ns < search->recording->header.end_ns &&
                            part.end_ns >= exit_ns - EDGE_NS;
        if (span_length(part) - queued_ns(search, part) <
            (ends_in_exit ? EDGE_NS : PAUSE_FINDING_NS))
            continue;
        struct stop stop = stretch;
        stop.start_ns = part.start_ns;
        stop.end_ns = part.end_ns;
        stop.began_before &=
            i == 0 && ranges_overlap(explained, (struct span){whole.start_ns, part.start_ns}) == 0;
        stop.goes_on &= part.end_ns == whole.end_ns;
        stop.sync = span_clip(stretch.sync, part);
        if (span_length(stop.sync) == 0)
            stop.sync = (struct span){NONE, NONE};
        stop.sync_goes_on = stop.goes_on && stop.sync.end_ns == stop.end_ns;
        g_array_append_val(search->found, stop);
    }
}

// A new array of the positions of a thread's samples that have its stack, in time order.
static GArray *stack_samples(const struct recording *recording, const struct thread_rows *rows)
{
    GArray *merged = g_array_new(false, false, sizeof(uint32_t));
    struct rows clock = rows->clock_samples, other = rows->other_samples;
    for (size_t c = 0, o = 0; c < clock.count || o < other.count;) {
        bool is_clock = o == other.count || (c < clock.count && clock.at[c] < other.at[o]);
        uint32_t row = is_clock ? clock.at[c++] : other.at[o++];
        enum event_kind kind = recording->events[recording->samples[row].event_id].kind;
        if (recording->samples[row].stack_id &&
            (is_clock || kind == EVENT_SWITCH || kind == EVENT_ASLEEP))
            g_array_append_val(merged, row);
    }
    return merged;
}

static void extend(const struct search *search, struct stop *stretch, const struct sample *sample)
{
    struct span reach = reach_of(search, sample);
    uint32_t roles = search->recording->stacks[sample->stack_id].roles;
    if (!stretch->thread_id)
        *stretch = (struct stop){
            reach.start_ns,   reach.end_ns,
            {NONE, NONE},     search->thread_id,
            sample->stack_id, roles & ROLE_BIT(ROLE_PAUSE) ? SCOPE_PROCESS : search->scope,
            .sampled = true};
    stretch->end_ns = MAX(stretch->end_ns, reach.end_ns);
    if (roles & ROLE_BIT(ROLE_SYNC))
        stretch->sync =
            (struct span){stretch->sync.end_ns == NONE ? reach.start_ns : stretch->sync.start_ns,
                          stretch->end_ns};
}

static void reach_edges(const struct search *search, struct stop *stretch, bool is_first,
                        bool is_last)
{
    const struct span *sampled = (const struct span *)search->sampled->data;
    struct span seen = {sampled[0].start_ns, sampled[search->sampled->len - 1].end_ns};
    // Without switches, a sleep that goes on is read again only now and then.
    bool is_unscheduled = ranges_seek(search->segments, stretch->end_ns) == search->segments->len;
    int64_t end_ns = search->recording->threads[search->thread_id].end_ns;
    end_ns = end_ns == NONE ? seen.end_ns : MIN(end_ns, seen.end_ns);
    int64_t probed_ns = search->probed->len ? g_array_index(search->probed, struct span, 0).start_ns
                                            : seen.start_ns;
    // A brief pause near an edge is not to grow to it, just because the sleep between has no stack.
    int64_t reach_ns = MIN(EDGE_NS, span_length(stop_span(stretch)));
    stretch->began_before = is_first &&
                            stretch->start_ns <= MAX(seen.start_ns, probed_ns) + EDGE_NS &&
                            search->recording->threads[search->thread_id].start_ns <= seen.start_ns;
    if (stretch->began_before && stretch->start_ns <= seen.start_ns + reach_ns) {
        if (stretch->sync.start_ns == stretch->start_ns)
            stretch->sync.start_ns = seen.start_ns;
        stretch->start_ns = seen.start_ns;
    }
    if (is_last && (is_unscheduled || stretch->end_ns >= end_ns - reach_ns)) {
        stretch->goes_on = end_ns >= seen.end_ns - EDGE_NS;
        end_ns = stretch->goes_on ? seen.end_ns : end_ns;
        if (stretch->sync.end_ns == stretch->end_ns)
            stretch->sync.end_ns = end_ns;
        stretch->end_ns = end_ns;
    }
}

// A process that is killed in a pause has a few last samples in the kernel.
static bool is_dying(const struct search *search, const struct sample *sample)
{
    const struct recording *recording = search->recording;
    int64_t end_ns = recording->threads[search->thread_id].end_ns;
    const struct stack *stack =
        &recording->stacks[stack_in_user_space(recording, sample->stack_id)];
    return end_ns != NONE && sample->time_ns >= end_ns - EDGE_NS &&
           (stack->mark != STACK_WHOLE ||
            recording->modules[recording->frames[stack->frame_id].module_id].kind == MODULE_KERNEL);
}

static void search_thread(struct search *search, const GArray *samples, const GArray *explained)
{
    const struct recording *recording = search->recording;
    struct stop stretch = {0};
    guint first = 0, last = 0;
    for (guint i = 0; i <= samples->len; i++) {
        const struct sample *sample =
            i < samples->len ? &recording->samples[g_array_index(samples, uint32_t, i)] : NULL;
        if (sample && shows_pause(recording, sample)) {
            first = stretch.thread_id ? first : i;
            last = i;
            extend(search, &stretch, sample);
            continue;
        }
        // A stack is cut short now and then, and one such says nothing.
        if (!stretch.thread_id ||
            (sample && i == last + 1 && recording->stacks[sample->stack_id].mark != STACK_WHOLE))
            continue;
        reach_edges(search, &stretch, first == 0, !sample || is_dying(search, sample));
        add_stretch(search, stretch, explained);
        stretch = (struct stop){0};
    }
}

static bool ever_shows_pause(const struct recording *recording, struct rows samples)
{
    for (size_t i = 0; i < samples.count; i++)
        if (shows_pause(recording, &recording->samples[samples.at[i]]))
            return true;
    return false;
}

// The set of spans in which a thread stood still by the rows.
static GArray *explained_spans(const struct stops *stops, GHashTable *own_stops, uint32_t thread_id)
{
    const GArray *own = g_hash_table_lookup(own_stops, GUINT_TO_POINTER(thread_id));
    if (!own)
        return g_array_ref(stops->stopped);
    GArray *spans = g_array_copy(stops->stopped);
    for (guint i = 0; i < own->len; i++) {
        struct span span = segment_span(&g_array_index(own, struct segment, i));
        g_array_append_val(spans, span);
    }
    spans_unite(spans);
    return spans;
}

static bool was_probed(const struct analysis *analysis, enum source source)
{
    g_autoptr(GArray) rows = row_index_coverage(analysis->index, analysis->process_id, source);
    for (guint i = 0; i < rows->len; i++)
        if (g_array_index(rows, struct coverage, i).evidence != EVIDENCE_SAMPLED)
            return true;
    return false;
}

GArray *unprobed_stops(const struct analysis *analysis, const struct stops *stops,
                       const struct layer_sources *sources)
{
    const struct recording *recording = analysis->recording;
    GArray *found = g_array_new(false, false, sizeof(struct stop));
    bool of_threads = was_probed(analysis, SOURCE_THREAD_PAUSES);
    g_autoptr(GArray) sampled = row_index_covered(analysis->index, analysis->process_id,
                                                  SOURCE_SAMPLES, EVIDENCE_LOWER_BOUND, NULL);
    if (sampled->len == 0 || !(of_threads || was_probed(analysis, SOURCE_PAUSES)))
        return found;

    g_autoptr(GArray) probed = row_index_covered(analysis->index, analysis->process_id,
                                                 of_threads ? SOURCE_THREAD_PAUSES : SOURCE_PAUSES,
                                                 EVIDENCE_LOWER_BOUND, NULL);
    struct search search = {
        recording, sources->span,           sampled,
        probed,    sources->sampled_pauses, of_threads ? SCOPE_THREAD : SCOPE_PROCESS,
        found};
    g_autoptr(GHashTable) own_stops = stops_of_threads(stops);
    struct rows threads = analysis_threads(analysis);
    for (size_t i = 0; i < threads.count; i++) {
        const struct thread_rows *rows = &analysis->index->threads[threads.at[i]];
        if (!ever_shows_pause(recording, rows->clock_samples) &&
            !ever_shows_pause(recording, rows->other_samples))
            continue;
        g_autoptr(GArray) segments = schedule_segments(sources, threads.at[i]);
        g_autoptr(GArray) samples = stack_samples(recording, rows);
        g_autoptr(GArray) explained = explained_spans(stops, own_stops, threads.at[i]);
        search.thread_id = threads.at[i];
        search.segments = segments;
        search_thread(&search, samples, explained);
    }
    return found;
}

static void admit(struct knowledge *known, const GArray *spans, enum evidence evidence)
{
    g_array_append_vals(known->covered, spans->data, spans->len);
    spans_unite(known->covered);
    known->evidence = MAX(known->evidence, evidence);
}

void unprobed_admit(const struct recording *recording, const GArray *stops,
                    struct knowledge *pauses, struct knowledge known[KIND_COUNT])
{
    g_autoptr(GArray) spans = spans_new();
    const struct stop *longest = NULL;
    enum evidence evidence = EVIDENCE_EXACT;
    for (guint i = 0; i < stops->len; i++) {
        const struct stop *stop = &g_array_index(stops, struct stop, i);
        struct span span = stop_span(stop);
        if (!longest || span_length(span) > span_length(stop_span(longest)))
            longest = stop;
        if (stop->sampled) {
            g_array_append_val(spans, span);
            // Probes that missed a long pause miss short ones. But in a file that is being
            // written, the latest rows are yet to come.
            bool was_missed =
                !stop->began_before && !stop->goes_on && recording->header.complete == 1;
            evidence = MAX(evidence, was_missed ? EVIDENCE_LOWER_BOUND : EVIDENCE_SAMPLED);
        }
    }
    // Nobody can then say how long the longest pause was.
    if (longest && (longest->began_before || longest->goes_on))
        evidence = EVIDENCE_LOWER_BOUND;
    if (evidence == EVIDENCE_EXACT)
        return;
    admit(pauses, spans, evidence);
    admit(&known[longest->scope == SCOPE_PROCESS ? KIND_STW : KIND_LOCAL_GC], spans, evidence);
}
