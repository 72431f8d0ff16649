#include "analyzers/timeline/task_waits.h"

#include "analyzers/ranges.h"
#include "analyzers/tally.h"

// A wait is dated to within half the time between two looks, which is at most 50 ms before it
// and 10 ms after.
#define START_SLACK_NS (30 * NS_PER_MS)
#define END_SLACK_NS (10 * NS_PER_MS)
#define ROW_LIMIT 2048
// The holder of a long wait is known only for its last second or two.
#define ENOUGH_KNOWN_NS (500 * NS_PER_MS)
// A holder is parked if it has this share of a CPU or less, or its whole process has the next.
#define PARKED_SHARE 0.02
#define RESTING_SHARE 0.25

static size_t first_from(const struct recording *recording, int64_t time_ns)
{
    return TIMES_SEEK(recording->lock_waits, recording->lock_wait_count, time_ns);
}

// Waits that the same look saw first cannot be told apart, so these go by all of them. Returns
// whether one ends with `last`, and adds up their holders until then.
static bool read_pieces(const struct recording *recording, const struct lock_wait *last,
                        struct tally *holders, struct tally *threads)
{
    int ending = 0;
    size_t first = first_from(recording, last->start_ns);
    for (size_t i = first; i < MIN(first + ROW_LIMIT, recording->lock_wait_count); i++) {
        const struct lock_wait *row = &recording->lock_waits[i];
        if (row->start_ns != last->start_ns)
            break;
        if (!is_task_wait(row) || row->process_id != last->process_id ||
            row->address != last->address)
            continue;
        ending += (row->end_ns == last->end_ns) - (task_wait_piece(row).start_ns == last->end_ns);
        if (row->end_ns <= last->end_ns) {
            tally_add(holders, row->holder_stack_id, span_length(task_wait_piece(row)));
            tally_add(threads, row->holder_thread_id, row->holder_thread_id != 0);
        }
    }
    return ending > 0;
}

// Gives `wait` the holder that had the lock for most of `known_share`, the part of it that probes
// saw. False if no wait ends with `last`.
static bool describe(const struct recording *recording, const struct lock_wait *last,
                     struct task_wait *wait, double *known_share)
{
    g_autoptr(Tally) holders = tally_new(), threads = tally_new();
    if (!read_pieces(recording, last, holders, threads))
        return false;
    *wait = (struct task_wait){{last->start_ns, last->end_ns}, last->stack_id};
    int64_t all_ns = tally_total(holders), known_ns = all_ns - tally_get(holders, 0);
    tally_add(holders, 0, known_ns - all_ns);
    struct share leader = tally_leader(holders, recording);
    *known_share = (double)known_ns / (double)all_ns;
    if (2 * leader.ns > known_ns) {
        g_autoptr(GArray) shares = tally_shares(threads);
        wait->holder_stack_id = leader.id;
        wait->holder_thread_id = g_array_index(shares, struct share, 0).id;
    }
    return true;
}

// Whether any wait for the same lock ended in the middle half of `wait`, other than as a piece.
static bool is_overtaken(const struct recording *recording, const struct lock_wait *wait)
{
    int64_t length_ns = wait->end_ns - wait->start_ns, ended = 0;
    struct span middle = {wait->start_ns + length_ns / 4, wait->end_ns - length_ns / 4};
    size_t first = first_from(recording, wait->start_ns - length_ns);
    for (size_t i = first; i < MIN(first + ROW_LIMIT, recording->lock_wait_count); i++) {
        const struct lock_wait *row = &recording->lock_waits[i];
        if (row->start_ns >= middle.end_ns)
            break;
        // One that is only counted has a row for each look.
        if (!is_task_wait(row) || row->process_id != wait->process_id ||
            row->address != wait->address || row->weight_ns > row->end_ns - row->start_ns)
            continue;
        int64_t resumed_ns = task_wait_piece(row).start_ns;
        ended += (row->end_ns >= middle.start_ns && row->end_ns < middle.end_ns) -
                 (resumed_ns > row->start_ns && resumed_ns >= middle.start_ns &&
                  resumed_ns < middle.end_ns);
    }
    return ended > 0;
}

// Probes that were shed come back late in a long hold. Samples can stand in for them: the function
// that at last released the lock ran for most of the wait, and nobody had a turn meanwhile.
static bool is_holder_sure(const struct task_wait *wait, double known_share)
{
    return 2 * known_share > 1 ||
           known_share * (double)span_length(wait->span) >= ENOUGH_KNOWN_NS ||
           (wait->is_one_hold && wait->holder_activity == ACTIVITY_RUNNING);
}

bool task_wait_within(struct analysis *process, struct span span, struct task_wait *wait)
{
    const struct recording *recording = process->recording;
    int64_t best_ns = span_length(span) / 2;
    const struct lock_wait *best = NULL;
    double known_share = 0;
    size_t first = first_from(recording, span.start_ns - START_SLACK_NS);
    for (size_t i = first; i < MIN(first + ROW_LIMIT, recording->lock_wait_count); i++) {
        const struct lock_wait *row = &recording->lock_waits[i];
        if (span.end_ns - row->start_ns <= best_ns)
            break;
        int64_t ns = span_length(span_clip((struct span){row->start_ns, row->end_ns}, span));
        if (is_task_wait(row) && row->process_id == process->process_id && ns > best_ns &&
            row->end_ns <= span.end_ns + END_SLACK_NS &&
            describe(recording, row, wait, &known_share)) {
            best_ns = ns;
            best = row;
        }
    }
    if (!best)
        return false;
    wait->is_one_hold = !is_overtaken(recording, best);
    g_autoptr(GArray) held = g_array_append_val(spans_new(), wait->span);
    wait->holder_activity = task_holder_activity(process, wait->holder_stack_id, held);
    if (!is_holder_sure(wait, known_share)) {
        wait->holder_stack_id = wait->holder_thread_id = 0;
        wait->holder_activity = ACTIVITY_UNKNOWN;
    }
    return true;
}

static bool passes_through(const struct recording *recording, uint32_t stack_id, uint32_t function)
{
    for (uint32_t id = stack_id; id; id = recording->stacks[id].parent_id)
        if (stack_function(recording, id) == function)
            return true;
    return false;
}

enum activity task_holder_activity(struct analysis *process, uint32_t holder_stack_id,
                                   const GArray *held)
{
    const struct recording *recording = process->recording;
    g_autoptr(GArray) sampled = analysis_covered(process, SOURCE_SAMPLES, EVIDENCE_SAMPLED);
    g_autoptr(GArray) seen = spans_intersect(sampled, held);
    uint32_t function = stack_function(recording, holder_stack_id);
    struct rows samples = process->index->processes[process->process_id].samples;
    int64_t own_ns = 0, all_ns = 0, seen_ns = spans_length(seen);
    for (guint n = 0; n < seen->len; n++) {
        struct rows inside =
            row_index_within(recording, samples, g_array_index(seen, struct span, n));
        for (size_t i = 0; i < inside.count; i++) {
            const struct sample *sample = &recording->samples[inside.at[i]];
            if (!process->index->clock_events[sample->event_id])
                continue;
            all_ns += sample->weight;
            // Those that spin for the lock are in the same function.
            if (!(recording->stacks[sample->stack_id].roles & ROLE_BIT(ROLE_UNEXAMINED)) &&
                passes_through(recording, sample->stack_id, function))
                own_ns += sample->weight;
        }
    }
    if (!holder_stack_id || 2 * seen_ns <= spans_length(held))
        return ACTIVITY_UNKNOWN;
    if (2 * own_ns > seen_ns)
        return ACTIVITY_RUNNING;
    return own_ns <= PARKED_SHARE * seen_ns || all_ns <= RESTING_SHARE * seen_ns ? ACTIVITY_ASLEEP
                                                                                 : ACTIVITY_UNKNOWN;
}
