#include "analyzers/row_index.h"

// The list to which one row of a table belongs.
typedef struct rows *(*row_home)(const struct row_index *index, size_t row);

// A counting sort into one block: the first pass sizes each list, and the second fills it.
static inline void group(struct row_index *index, size_t count, row_home home)
{
    uint32_t *block = g_new(uint32_t, count), *unused = block;
    g_ptr_array_add(index->blocks, block);
    for (size_t row = 0; row < count; row++)
        home(index, row)->count++;
    for (size_t row = 0; row < count; row++) {
        struct rows *rows = home(index, row);
        if (!rows->at) {
            rows->at = unused;
            unused += rows->count;
            rows->count = 0;
        }
        ((uint32_t *)rows->at)[rows->count++] = (uint32_t)row;
    }
}

static struct rows *home_of_sample(const struct row_index *index, size_t row)
{
    const struct sample *sample = &index->recording->samples[row];
    struct thread_rows *thread = &index->threads[sample->thread_id];
    return index->clock_events[sample->event_id] ? &thread->clock_samples : &thread->other_samples;
}

static struct rows *home_of_transition(const struct row_index *index, size_t row)
{
    return &index->threads[index->recording->transitions[row].thread_id].transitions;
}

static struct rows *home_of_thread_time(const struct row_index *index, size_t row)
{
    return &index->threads[index->recording->thread_times[row].thread_id].thread_times;
}

static struct rows *home_of_stall(const struct row_index *index, size_t row)
{
    return &index->threads[index->recording->stalls[row].thread_id].stalls;
}

static struct rows *home_of_thread(const struct row_index *index, size_t row)
{
    return &index->processes[index->recording->threads[row].process_id].threads;
}

static struct rows *home_of_pause(const struct row_index *index, size_t row)
{
    return &index->processes[index->recording->pauses[row].process_id].pauses;
}

struct row_index *row_index_new(const struct recording *recording)
{
    struct row_index *index = g_new(struct row_index, 1);
    *index = (struct row_index){
        .recording = recording,
        .threads = g_new0(struct thread_rows, recording->thread_count),
        .processes = g_new0(struct process_rows, recording->process_count),
        .clock_events = g_new0(bool, recording->event_count),
        .blocks = g_ptr_array_new_with_free_func(g_free),
    };
    for (size_t id = 1; id < recording->event_count; id++)
        index->clock_events[id] = recording->events[id].kind == EVENT_CLOCK &&
                                  g_strcmp0(recording->events[id].unit, "ns") == 0;

    group(index, recording->sample_count, home_of_sample);
    group(index, recording->transition_count, home_of_transition);
    group(index, recording->thread_time_count, home_of_thread_time);
    group(index, recording->stall_count, home_of_stall);
    group(index, recording->thread_count, home_of_thread);
    group(index, recording->pause_count, home_of_pause);

    for (size_t i = 0; i < recording->sample_count; i++) {
        const struct sample *sample = &recording->samples[i];
        if (index->clock_events[sample->event_id])
            index->processes[recording->threads[sample->thread_id].process_id].sampled_ns +=
                sample->weight;
    }
    return index;
}

void row_index_free(struct row_index *index)
{
    if (!index)
        return;
    g_ptr_array_unref(index->blocks);
    g_free(index->clock_events);
    g_free(index->processes);
    g_free(index->threads);
    g_free(index);
}

size_t row_index_seek(const struct recording *recording, struct rows samples, int64_t time_ns)
{
    size_t low = 0, high = samples.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (recording->samples[samples.at[middle]].time_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
