#include "analyzers/row_index.h"

#include "analyzers/ranges.h"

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

static struct rows *process_home_of_sample(const struct row_index *index, size_t row)
{
    const struct recording *recording = index->recording;
    return &index->processes[recording->threads[recording->samples[row].thread_id].process_id]
                .samples;
}

static struct rows *home_of_transition(const struct row_index *index, size_t row)
{
    return &index->threads[index->recording->transitions[row].thread_id].transitions;
}

static struct rows *home_of_long_wait(const struct row_index *index, size_t row)
{
    return &index->threads[index->recording->long_waits[row].thread_id].long_waits;
}

static struct rows *home_of_lock_wait(const struct row_index *index, size_t row)
{
    return &index->threads[index->recording->lock_waits[row].thread_id].lock_waits;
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

static struct rows *home_of_throttle(const struct row_index *index, size_t row)
{
    return &index->processes[index->recording->throttles[row].process_id].throttles;
}

static struct rows *home_of_processors(const struct row_index *index, size_t row)
{
    return &index->processes[index->recording->processors[row].process_id].processors;
}

static struct rows *home_of_coverage(const struct row_index *index, size_t row)
{
    return &index->processes[index->recording->coverage[row].process_id].coverage;
}

// A threshold that varies makes many rows, of which a brief process must not have to read all.
struct common_coverage {
    int64_t start_ns, until_ns; // the latter is the latest end so far
    uint32_t row;
};

static int64_t end_of(int64_t end_ns)
{
    return end_ns == NONE ? INT64_MAX : end_ns;
}

static GArray *sort_common_coverage(const struct row_index *index, enum source source)
{
    GArray *sorted = g_array_new(false, false, sizeof(struct common_coverage));
    struct rows rows = index->processes[0].coverage;
    for (size_t i = 0; i < rows.count; i++) {
        const struct coverage *row = &index->recording->coverage[rows.at[i]];
        struct common_coverage entry = {row->start_ns, end_of(row->end_ns), rows.at[i]};
        if (row->source == source)
            g_array_append_val(sorted, entry);
    }
    g_array_sort(sorted, time_compare);
    struct common_coverage *all = (struct common_coverage *)sorted->data;
    for (guint i = 1; i < sorted->len; i++)
        all[i].until_ns = MAX(all[i].until_ns, all[i - 1].until_ns);
    return sorted;
}

struct row_index *row_index_new(const struct recording *recording)
{
    struct row_index *index = g_new(struct row_index, 1);
    *index = (struct row_index){
        .recording = recording,
        .threads = g_new0(struct thread_rows, recording->thread_count),
        .processes = g_new0(struct process_rows, recording->process_count),
        .clock_events = g_new0(bool, recording->event_count),
        .lost_until = spans_new(),
        .blocks = g_ptr_array_new_with_free_func(g_free),
    };
    for (size_t id = 1; id < recording->event_count; id++)
        index->clock_events[id] = recording->events[id].kind == EVENT_CLOCK &&
                                  g_strcmp0(recording->events[id].unit, "ns") == 0;

    struct span lost = {INT64_MIN, INT64_MIN};
    for (size_t i = 0; i < recording->loss_count; i++) {
        lost = (struct span){recording->losses[i].start_ns,
                             MAX(lost.end_ns, recording->losses[i].end_ns)};
        g_array_append_val(index->lost_until, lost);
    }

    group(index, recording->sample_count, home_of_sample);
    group(index, recording->sample_count, process_home_of_sample);
    group(index, recording->transition_count, home_of_transition);
    group(index, recording->long_wait_count, home_of_long_wait);
    group(index, recording->lock_wait_count, home_of_lock_wait);
    group(index, recording->thread_time_count, home_of_thread_time);
    group(index, recording->stall_count, home_of_stall);
    group(index, recording->thread_count, home_of_thread);
    group(index, recording->pause_count, home_of_pause);
    group(index, recording->throttle_count, home_of_throttle);
    group(index, recording->processors_count, home_of_processors);
    group(index, recording->coverage_count, home_of_coverage);
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        index->common_coverage[source] = sort_common_coverage(index, source);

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
    g_array_unref(index->lost_until);
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        g_array_unref(index->common_coverage[source]);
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

struct rows row_index_within(const struct recording *recording, struct rows samples,
                             struct span span)
{
    size_t first = row_index_seek(recording, samples, span.start_ns);
    size_t end = row_index_seek(recording, samples, span.end_ns);
    return end > first ? (struct rows){samples.at + first, end - first} : (struct rows){0};
}

GArray *row_index_coverage(const struct row_index *index, uint32_t process_id, enum source source)
{
    GArray *coverage = g_array_new(false, false, sizeof(struct coverage));
    const struct coverage *all = index->recording->coverage;
    const struct process *process = &index->recording->processes[process_id];
    const GArray *common = index->common_coverage[source];
    for (size_t i = ranges_seek(common, process->start_ns); i < common->len; i++) {
        struct common_coverage entry = g_array_index(common, struct common_coverage, i);
        if (entry.start_ns > end_of(process->end_ns))
            break;
        g_array_append_val(coverage, all[entry.row]);
    }
    struct rows own = index->processes[process_id].coverage;
    for (size_t i = 0; process_id && i < own.count; i++)
        if (all[own.at[i]].source == source)
            g_array_append_val(coverage, all[own.at[i]]);
    return coverage;
}

// A shallow copy of the recording that has no coverage but that, and no loss far from the process's
// life.
static struct recording with_coverage(const struct row_index *index, uint32_t process_id,
                                      const GArray *coverage)
{
    struct recording view = *index->recording;
    view.coverage = (struct coverage *)coverage->data;
    view.coverage_count = coverage->len;
    const struct process *process = &view.processes[process_id];
    size_t first = ranges_seek(index->lost_until, process->start_ns), end = first;
    while (end < view.loss_count &&
           (process->end_ns == NONE || view.losses[end].start_ns < process->end_ns))
        end++;
    view.losses = end > first ? view.losses + first : NULL;
    view.loss_count = end - first;
    return view;
}

GArray *row_index_covered(const struct row_index *index, uint32_t process_id, enum source source,
                          enum evidence weakest, enum evidence *evidence)
{
    g_autoptr(GArray) coverage = row_index_coverage(index, process_id, source);
    if (coverage->len == 0)
        return spans_new();
    struct recording view = with_coverage(index, process_id, coverage);
    return recording_covered(&view, process_id, source, weakest, evidence);
}

int64_t row_index_covered_since(const struct row_index *index, uint32_t process_id,
                                enum source source)
{
    g_autoptr(GArray) coverage = row_index_coverage(index, process_id, source);
    struct recording view = with_coverage(index, process_id, coverage);
    int64_t start_ns = view.range.start_ns;
    view.range.start_ns = view.header.start_ns;
    view.expiry_count = 0;
    g_autoptr(GArray) covered =
        recording_covered(&view, process_id, source, EVIDENCE_LOWER_BOUND, NULL);
    if (!ranges_contain(covered, start_ns))
        return start_ns;
    int64_t since_ns = g_array_index(covered, struct span, ranges_seek(covered, start_ns)).start_ns;
    return since_ns > view.header.start_ns ? since_ns : INT64_MIN;
}
