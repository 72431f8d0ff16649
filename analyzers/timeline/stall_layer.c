// The layer of a lane that stall rows make: see layers.h.
#include "analyzers/timeline/layers.h"

#include "analyzers/ranges.h"

// Frequent probes take no stacks, so a row borrows that of the thread's latest sample of its kind.
struct lender {
    struct rows samples;
    size_t next;
    uint32_t stack_id;
};

static uint32_t borrow_stack(struct lender *lender, const struct recording *recording,
                             const struct stall *stall)
{
    for (; lender->next < lender->samples.count; lender->next++) {
        const struct sample *sample = &recording->samples[lender->samples.at[lender->next]];
        if (sample->time_ns >= stall->end_ns && lender->stack_id)
            break;
        if (kinds_of_roles(recording->stacks[sample->stack_id].roles) & KIND_BIT(stall->kind))
            lender->stack_id = sample->stack_id;
    }
    return lender->stack_id;
}

// A probe fires after its trap is taken and before the return from it, and a thread can be
// preempted there. That time belongs to a stall, and adds up where stalls are many and short.
#define EDGED_KINDS (KIND_BIT(KIND_ASSIST) | KIND_BIT(KIND_SWEEP) | KIND_BIT(KIND_LOCAL_GC))
#define LONGEST_EDGE_NS (25 * NS_PER_US)

static bool shows_probed(const struct layer_sources *sources, uint32_t stack_id, enum kind kind,
                         int64_t time_ns)
{
    return KIND_BIT(kind) & EDGED_KINDS &
               kinds_of_roles(sources->index->recording->stacks[stack_id].roles) &&
           ranges_contain(sources->probed[kind], time_ns);
}

// How far to widen each of a thread's rows of a kind, at either end: the samples of that kind that
// fell outside all rows are shared among them.
static int64_t edge_ns(const struct layer_sources *sources, const struct thread_rows *rows,
                       enum kind kind)
{
    const struct recording *recording = sources->index->recording;
    int64_t outside_ns = 0, count = 0, covered_ns = INT64_MIN;
    for (size_t i = 0; i < rows->stalls.count; i++)
        count += recording->stalls[rows->stalls.at[i]].kind == kind;
    for (size_t i = 0, next = 0; KIND_BIT(kind) & EDGED_KINDS && i < rows->clock_samples.count;
         i++) {
        const struct sample *sample = &recording->samples[rows->clock_samples.at[i]];
        for (; next < rows->stalls.count &&
               recording->stalls[rows->stalls.at[next]].start_ns <= sample->time_ns;
             next++)
            covered_ns = MAX(covered_ns, recording->stalls[rows->stalls.at[next]].end_ns);
        if (sample->time_ns > covered_ns &&
            shows_probed(sources, sample->stack_id, kind, sample->time_ns))
            outside_ns += sample->weight;
    }
    return MIN(outside_ns / (2 * MAX(count, 1)), LONGEST_EDGE_NS);
}

static void mark_preempted_edges(const struct layer_sources *sources, enum kind kind,
                                 GArray *segments)
{
    for (guint i = 0; i < segments->len; i++) {
        struct segment *segment = &g_array_index(segments, struct segment, i);
        if (segment->activity == ACTIVITY_RUNNABLE &&
            shows_probed(sources, segment->stack_id, kind, segment->start_ns))
            segment->kinds |= KIND_BIT(kind);
    }
}

static void layer_kernel_locks(const struct layer_sources *sources, struct rows waits,
                               GArray **segments)
{
    g_autoptr(GArray) marks = segments_new();
    for (size_t i = 0; i < waits.count; i++) {
        const struct lock_wait *wait = &sources->index->recording->lock_waits[waits.at[i]];
        if (wait->source == SOURCE_KERNEL_LOCKS)
            segments_push_mark(marks, sources->span,
                               (struct segment){wait->start_ns, wait->end_ns,
                                                .stack_id = wait->stack_id,
                                                .kinds = KIND_BIT(KIND_LOCK)});
    }
    segments_overlay(segments, marks);
}

void layer_stalls(const struct layer_sources *sources, uint32_t thread_id, GArray **segments)
{
    const struct recording *recording = sources->index->recording;
    const struct thread_rows *rows = &sources->index->threads[thread_id];
    layer_kernel_locks(sources, rows->lock_waits, segments);
    uint32_t kinds = 0;
    for (size_t i = 0; i < rows->stalls.count; i++)
        kinds |= KIND_BIT(recording->stalls[rows->stalls.at[i]].kind);

    for (enum kind kind = KIND_STW + 1; kind < KIND_COUNT; kind++) {
        if (!(kinds & KIND_BIT(kind)))
            continue;
        g_autoptr(GArray) marks = segments_new();
        struct lender lender = {rows->clock_samples};
        int64_t extra_ns = edge_ns(sources, rows, kind);
        mark_preempted_edges(sources, kind, *segments);
        for (size_t i = 0; i < rows->stalls.count; i++) {
            const struct stall *stall = &recording->stalls[rows->stalls.at[i]];
            if (stall->kind != kind)
                continue;
            uint32_t stack_id = stall->stack_id || kind == KIND_FROZEN
                                    ? stall->stack_id
                                    : borrow_stack(&lender, recording, stall);
            enum activity activity = kind == KIND_FROZEN ? ACTIVITY_ASLEEP : ACTIVITY_UNKNOWN;
            segments_push_mark(marks, sources->span,
                               (struct segment){stall->start_ns - extra_ns,
                                                stall->end_ns + extra_ns, .stack_id = stack_id,
                                                .kinds = KIND_BIT(kind), .activity = activity});
        }
        segments_overlay(segments, marks);
    }
}
