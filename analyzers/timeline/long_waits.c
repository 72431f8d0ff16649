// A lane's first layer from long_wait rows: see schedule.h.
#include "analyzers/timeline/schedule.h"

#include "analyzers/ranges.h"

struct walk {
    const struct layer_sources *sources;
    const struct recording *recording;
    const struct thread_rows *rows;
    size_t next_other;
    GHashTable *words; // by futex word: the latest sample that slept on it
};

// The row of the sample that was taken in a wait, or -1.
static int64_t find_sample(struct walk *walk, const struct long_wait *wait)
{
    struct rows samples = walk->rows->other_samples;
    int64_t found = -1;
    for (; walk->next_other < samples.count; walk->next_other++) {
        uint32_t row = samples.at[walk->next_other];
        const struct sample *sample = row_index_sample(walk->recording, samples, walk->next_other);
        enum event_kind kind = walk->recording->events[sample->event_id].kind;
        if (sample->time_ns >= wait->end_ns)
            break;
        if (kind != EVENT_SWITCH && kind != EVENT_ASLEEP)
            continue;
        if (sample_sleeps_on_a_word(sample))
            g_hash_table_insert(walk->words, GSIZE_TO_POINTER(sample->address), (void *)sample);
        if (sample->time_ns >= wait->start_ns &&
            (!wait->stack_id || wait->stack_id == sample->stack_id))
            found = row;
    }
    return found;
}

// Stacks are rationed, and futex words are not. A thread that sleeps on a word again is taken to be
// where it was before. Another thread's sleep on it shows only that it is a lock.
static void describe_sleep(struct walk *walk, const struct long_wait *wait, int64_t row,
                           struct segment *segment)
{
    void *word = GSIZE_TO_POINTER(wait->address);
    if (row < 0 && wait->address) {
        const struct sample *sample = g_hash_table_lookup(walk->words, word);
        if (sample && !segment->stack_id)
            segment->stack_id = sample->stack_id;
        if (!sample && walk->sources->lock_sleeps)
            sample = g_hash_table_lookup(walk->sources->lock_sleeps, word);
        row = sample ? sample - walk->recording->samples : -1;
    }
    schedule_sleep(walk->sources, row, segment);
}

// Where a thread with no stack waits for a CPU: in the sleep that it was woken from, or else at its
// latest sample.
static uint32_t stack_before(const struct walk *walk, const GArray *segments, int64_t time_ns)
{
    const struct segment *last =
        segments->len ? &g_array_index(segments, struct segment, segments->len - 1) : NULL;
    if (last && last->end_ns == time_ns && last->activity == ACTIVITY_ASLEEP)
        return last->stack_id;
    struct rows samples = walk->rows->clock_samples;
    size_t next = row_index_seek(walk->recording, samples, time_ns + 1);
    return next ? walk->recording->samples[samples.at[next - 1]].stack_id : 0;
}

// Between two waits a thread ran, if any other wait would have had a row.
static void add_run(const struct walk *walk, struct span gap, GArray *segments)
{
    if (span_length(gap) > 0 && ranges_overlap(walk->sources->every_wait, gap) == span_length(gap))
        segments_push(segments,
                      (struct segment){gap.start_ns, gap.end_ns, .kinds = KIND_BIT(KIND_WORKING),
                                       .activity = ACTIVITY_RUNNING});
}

GArray *long_waits_segments(const struct layer_sources *sources, uint32_t thread_id,
                            struct span life)
{
    const struct recording *recording = sources->index->recording;
    g_autoptr(GHashTable) words = g_hash_table_new(NULL, NULL);
    struct walk walk = {sources, recording, &sources->index->threads[thread_id], .words = words};
    struct rows waits = walk.rows->long_waits;
    g_autoptr(GArray) known = segments_new();
    int64_t done_ns = life.start_ns;
    for (size_t i = 0; i < waits.count; i++) {
        const struct long_wait *wait = row_index_long_wait(recording, waits, i);
        struct segment segment = {MAX(wait->start_ns, done_ns), MIN(wait->end_ns, life.end_ns),
                                  .stack_id = wait->stack_id, .row = waits.at[i] + 1};
        if (segment.end_ns < segment.start_ns)
            continue;
        if (i > 0)
            add_run(&walk, (struct span){done_ns, segment.start_ns}, known);
        int64_t row = find_sample(&walk, wait);
        if (row >= 0)
            segment.stack_id = recording->samples[row].stack_id;
        if (wait->state == OFF_CPU_RUNNABLE) {
            if (!segment.stack_id)
                segment.stack_id = stack_before(&walk, known, segment.start_ns);
            schedule_queue(sources, &segment);
        } else {
            describe_sleep(&walk, wait, row, &segment);
        }
        segments_push(known, segment);
        done_ns = segment.end_ns;
    }
    if (waits.count > 0 && life.end_ns < INT64_MAX)
        add_run(&walk, (struct span){done_ns, life.end_ns}, known);
    return totals_fill(sources, thread_id, life, known);
}
