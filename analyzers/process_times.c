#include "analyzers/process_times.h"

#include "analyzers/ranges.h"

// Polls begin later than samples and miss a thread's last interval, so this share of a process's
// life passes for all of it.
#define POLLED_THROUGHOUT_SHARE 0.9

GArray *detail_in(const struct recording *recording, struct span span)
{
    g_autoptr(GArray) whole = spans_new();
    g_autoptr(GArray) expired = spans_new();
    g_array_append_val(whole, span);
    for (size_t i = 0; i < recording->expiry_count; i++) {
        const struct expiry *expiry = &recording->expiries[i];
        g_array_append_vals(expired, &(struct span){expiry->start_ns, expiry->end_ns}, 1);
    }
    spans_unite(whole);
    spans_unite(expired);
    return spans_subtract(whole, expired);
}

bool is_covered_throughout(const struct row_index *index, uint32_t process_id, enum source source,
                           double share)
{
    const struct recording *recording = index->recording;
    g_autoptr(GArray) covered =
        row_index_covered(index, process_id, source, EVIDENCE_LOWER_BOUND, NULL);
    g_autoptr(GArray) detail = detail_in(recording, recording_process_span(recording, process_id));
    return spans_length(covered) >= share * spans_length(detail);
}

static int64_t counted_cpu_ns(const struct row_index *index, uint32_t process_id)
{
    const struct recording *recording = index->recording;
    const struct process *process = &recording->processes[process_id];
    const struct header *header = &recording->header;
    if (header->start_ns == NONE)
        return process->cpu_ns;
    g_autoptr(GArray) detail = detail_in(recording, recording_process_span(recording, process_id));
    struct span life = {MAX(process->start_ns, header->start_ns),
                        MIN(process->end_ns == NONE ? INT64_MAX : process->end_ns, header->end_ns)};
    if (spans_length(detail) >= span_length(life) && process->cpu_ns != NONE)
        return process->cpu_ns;
    if (!is_covered_throughout(index, process_id, SOURCE_THREAD_TIMES, POLLED_THROUGHOUT_SHARE))
        return NONE;

    double cpu_ns = 0;
    struct rows threads = index->processes[process_id].threads;
    for (size_t i = 0; i < threads.count; i++) {
        struct rows times = index->threads[threads.at[i]].thread_times;
        for (size_t j = 0; j < times.count; j++) {
            const struct thread_time *time = &recording->thread_times[times.at[j]];
            struct span poll = {time->start_ns, time->end_ns};
            cpu_ns +=
                (double)time->cpu_ns * ranges_overlap(detail, poll) / MAX(span_length(poll), 1);
        }
    }
    return (int64_t)cpu_ns;
}

static int compare_process_times(gconstpointer left, gconstpointer right)
{
    const struct process_time *a = left, *b = right;
    int64_t a_ns = MAX(a->cpu_ns, a->sampled_ns), b_ns = MAX(b->cpu_ns, b->sampled_ns);
    // Of a launcher and the program that it became, the later one matters.
    if (a_ns == b_ns)
        return (a->process_id < b->process_id) - (a->process_id > b->process_id);
    return a_ns < b_ns ? 1 : -1;
}

GArray *process_times_find(const struct row_index *index, int64_t pid)
{
    const struct recording *recording = index->recording;
    GArray *processes = g_array_new(false, false, sizeof(struct process_time));
    for (uint32_t id = 1; id < recording->process_count; id++) {
        struct span life = recording_process_span(recording, id);
        if ((pid != NONE && recording->processes[id].pid != pid) ||
            (recording->header.start_ns != NONE && life.end_ns < life.start_ns))
            continue;
        struct process_time time = {id, counted_cpu_ns(index, id), index->processes[id].sampled_ns};
        g_array_append_val(processes, time);
    }
    g_array_sort(processes, compare_process_times);
    return processes;
}
