#include "analyzers/timeline/census.h"

#include <math.h>

// A group's use of CPUs is measured in at most so many steps, each long enough for samples to even
// out. It has as many as it used in the busiest tenth of them, give or take USE_SLACK.
enum { USE_STEPS = 1000 };
#define USE_STEP_NS (200 * NS_PER_MS)
#define USE_SLACK 0.05

// A thread's parts in the counts are fields of one word, in which WHOLE stands for 1.
enum { PART_BITS = 64 / CENSUS_COUNTS, WHOLE = 1 << (PART_BITS - 1) };

// A place in one lane. The cursors form a heap, with the earliest `time_ns` first.
struct cursor {
    int64_t time_ns; // of its next change; INT64_MAX if it has no more
    const struct segment *next, *end;
    uint64_t parts; // by how much it is in each count until then
};

struct classifier {
    unsigned (*classify)(const struct segment *, const void *);
    const void *data;
};

static uint64_t parts_of(const struct segment *first, const struct segment *end,
                         struct classifier classifier)
{
    uint64_t parts = 0;
    if (end == first + 1) {
        unsigned bits = classifier.classify(first, classifier.data);
        for (int i = 0; i < CENSUS_COUNTS; i++)
            parts |= (uint64_t)(bits >> i & 1) * WHOLE << i * PART_BITS;
        return parts;
    }
    int64_t time_ns[CENSUS_COUNTS] = {0};
    for (const struct segment *segment = first; segment < end; segment++) {
        unsigned bits = classifier.classify(segment, classifier.data);
        for (int i = 0; i < CENSUS_COUNTS; i++)
            time_ns[i] += (bits >> i & 1) * (segment->end_ns - segment->start_ns);
    }
    double per_ns = WHOLE / (double)(end[-1].end_ns - first->start_ns);
    for (int i = 0; i < CENSUS_COUNTS; i++)
        parts |= (uint64_t)(int64_t)((double)time_ns[i] * per_ns + 0.5) << i * PART_BITS;
    return parts;
}

static int64_t part_in(uint64_t parts, int count)
{
    return (int64_t)(parts >> count * PART_BITS & (2 * WHOLE - 1));
}

// Moves a cursor over the change that it stands before, and on to the next.
static void advance(struct cursor *cursor, struct classifier classifier)
{
    int64_t now_ns = cursor->time_ns;
    cursor->parts = 0;
    for (const struct segment *end; cursor->next < cursor->end; cursor->next = end) {
        end = stretch_end(cursor->next, cursor->end, DATED_KINDS);
        uint64_t parts = parts_of(cursor->next, end, classifier);
        if (cursor->parts && (parts != cursor->parts || cursor->next->start_ns != cursor->time_ns))
            return;
        if (parts && !cursor->parts && cursor->next->start_ns > now_ns) {
            cursor->time_ns = cursor->next->start_ns;
            return;
        }
        cursor->parts = parts;
        cursor->time_ns = end[-1].end_ns;
    }
    if (!cursor->parts)
        cursor->time_ns = INT64_MAX;
}

static void sink_first(struct cursor *heap, size_t count)
{
    struct cursor sinking = heap[0];
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1].time_ns < heap[child].time_ns;
        if (heap[child].time_ns >= sinking.time_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

// Takes in the process's rows up to `time_ns`, starting at `*next`. Until a source's first row,
// that row holds: a count is often read some time after it was set. `counts` is by enum
// processors_source. Returns when to call again.
static int64_t read_processors(const struct analysis *analysis, int64_t time_ns, size_t *next,
                               int64_t counts[2])
{
    const struct processors *all = analysis->recording->processors;
    struct rows rows = analysis->index->processes[analysis->process_id].processors;
    for (size_t i = rows.count; *next == 0 && i-- > 0;)
        counts[all[rows.at[i]].source] = MAX(all[rows.at[i]].count, 1);
    for (; *next < rows.count; ++*next) {
        const struct processors *row = &all[rows.at[*next]];
        if (row->time_ns > time_ns)
            return row->time_ns;
        counts[row->source] = MAX(row->count, 1);
    }
    return INT64_MAX;
}

static void *cpus_used_run(struct analysis *group)
{
    const struct timeline *timeline = timeline_of(group);
    int64_t step_ns = MAX(span_length(timeline->span) / USE_STEPS + 1, USE_STEP_NS);
    int64_t ran_ns[USE_STEPS] = {0};
    for (size_t i = 0; i < timeline->lane_count; i++) {
        const struct segment *segment;
        for (size_t n = 0; (segment = lane_segment(&timeline->lanes[i], n, INT64_MAX)); n++) {
            if (segment->activity != ACTIVITY_RUNNING)
                continue;
            struct span run = span_clip(segment_span(segment), timeline->span);
            int64_t at_ns = run.start_ns - timeline->span.start_ns,
                    end_ns = at_ns + span_length(run);
            for (int64_t step = at_ns / step_ns; at_ns < end_ns; at_ns = ++step * step_ns)
                ran_ns[step] += MIN(end_ns, (step + 1) * step_ns) - at_ns;
        }
    }
    qsort(ran_ns, USE_STEPS, sizeof *ran_ns, time_compare);
    size_t idle = 0;
    while (idle + 1 < USE_STEPS && ran_ns[idle] == 0)
        idle++;
    int64_t busy_ns = ran_ns[USE_STEPS - 1 - (USE_STEPS - idle) / 10];
    int64_t cpus = (int64_t)ceil((double)busy_ns / (double)step_ns - USE_SLACK);
    return g_memdup2(&cpus, sizeof cpus);
}

// A recording says how many CPUs each process may use, and not which. So a group has those of its
// main process, and more if it is seen to use more, as when each worker is pinned to its own.
static void count_processors(struct census *census, struct analysis *analysis,
                             const int64_t counts[2])
{
    static const struct analyzer cpus_used = {cpus_used_run, g_free};
    census->cpus = counts[PROCESSORS_AFFINITY];
    if (analysis->parts && census->cpus)
        census->cpus = MAX(census->cpus, *(const int64_t *)analysis_result(analysis, &cpus_used));
    census->processors =
        counts[PROCESSORS_RUNTIME] && !analysis->parts ? counts[PROCESSORS_RUNTIME] : census->cpus;
}

void census_take(struct analysis *analysis,
                 unsigned (*classify)(const struct segment *segment, const void *data),
                 void (*visit)(const struct census *census, void *data), void *data)
{
    const struct timeline *timeline = timeline_of(analysis);
    struct span span = timeline->span;
    // One cursor more than there are lanes, so that the heap is never empty.
    size_t count = timeline->lane_count + 1, next_row = 0;
    g_autofree struct cursor *heap = g_new0(struct cursor, count);
    for (size_t i = 0; i < count; i++) {
        heap[i].time_ns = span.start_ns;
        if (i < timeline->lane_count && timeline->lanes[i].segments->len > 0) {
            heap[i].next = (const struct segment *)timeline->lanes[i].segments->data;
            heap[i].end = heap[i].next + timeline->lanes[i].segments->len;
        }
    }

    struct census census = {0};
    int64_t sums[CENSUS_COUNTS] = {0}, processors[2] = {0}, reread_ns = span.start_ns;
    for (int64_t now_ns = span.start_ns; now_ns < span.end_ns; now_ns = census.span.end_ns) {
        while (heap[0].time_ns <= now_ns) {
            uint64_t before = heap[0].parts;
            advance(&heap[0], (struct classifier){classify, data});
            for (int i = 0; i < CENSUS_COUNTS; i++)
                sums[i] += part_in(heap[0].parts, i) - part_in(before, i);
            sink_first(heap, count);
        }
        for (int i = 0; i < CENSUS_COUNTS; i++)
            census.counts[i] = (double)sums[i] / WHOLE;
        if (reread_ns <= now_ns) {
            reread_ns = read_processors(analysis, now_ns, &next_row, processors);
            count_processors(&census, analysis, processors);
        }
        census.span = (struct span){now_ns, MIN(MIN(heap[0].time_ns, reread_ns), span.end_ns)};
        visit(&census, data);
    }
}

int64_t census_processors(struct analysis *analysis)
{
    int64_t counts[2] = {0};
    read_processors(analysis, analysis->recording->range.end_ns, &(size_t){0}, counts);
    struct census census;
    count_processors(&census, analysis, counts);
    return census.processors ? census.processors : NONE;
}
