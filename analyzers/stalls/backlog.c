#include "analyzers/stalls/backlog.h"

#include "analyzers/thresholds.h"

struct backlog {
    int64_t level_ns, peak_ns; // since it was last empty
    size_t first;              // of the entries since then, the first that is not known to be felt
};

// Takes in entry `index`: a sleep and then a wait. Returns the first entry that this shows to be
// felt, as are all from there to `index`; or `index + 1` for none.
static size_t backlog_step(struct backlog *backlog, size_t index, int64_t relief_ns,
                           int64_t wait_ns)
{
    backlog->level_ns -= relief_ns;
    if (backlog->level_ns <= 0)
        *backlog = (struct backlog){.first = index};
    backlog->level_ns += wait_ns;
    // Past its peak the backlog is being worked off, and waits are ordinary ones again.
    if (backlog->level_ns < FELT_BACKLOG_NS || backlog->level_ns <= backlog->peak_ns)
        return index + 1;
    size_t first = backlog->first;
    backlog->peak_ns = backlog->level_ns;
    backlog->first = index + 1;
    return first;
}

bool segment_is_queued(const struct segment *segment)
{
    return segment->kind == KIND_RUNQUEUE && !(segment->kinds & KIND_BIT(KIND_IDLE)) &&
           span_length(segment_span(segment)) >= WAKE_LATENCY_NS;
}

void backlog_of_lane(const struct lane *lane, GHashTable *felt, GArray *spans)
{
    const struct segment *all = (const struct segment *)lane->segments->data;
    struct backlog backlog = {0};
    for (size_t i = 0; i < lane->segments->len; i++) {
        int64_t length_ns = span_length(segment_span(&all[i]));
        int64_t relief_ns =
            all[i].activity == ACTIVITY_ASLEEP ? MIN(length_ns, WAKE_ALLOWANCE_NS) : 0;
        int64_t wait_ns = segment_is_queued(&all[i]) ? length_ns : 0;
        for (size_t j = backlog_step(&backlog, i, relief_ns, wait_ns); j <= i; j++) {
            if (!segment_is_queued(&all[j]))
                continue;
            g_hash_table_add(felt, (void *)&all[j]);
            g_array_append_vals(spans, &(struct span){all[j].start_ns, all[j].end_ns}, 1);
        }
    }
}

int64_t backlog_of_polls(const GArray *polls, GArray *spans)
{
    const struct thread_time *all = (const struct thread_time *)polls->data;
    struct backlog backlog = {0};
    int64_t felt_ns = 0;
    for (size_t i = 0; i < polls->len; i++) {
        int64_t since_ns = i ? all[i - 1].end_ns : all[i].start_ns;
        int64_t asleep_ns = MAX(0, all[i].end_ns - since_ns - all[i].cpu_ns - all[i].runqueue_ns);
        // Sleeps and waits alternate within a poll, so only what is left of either counts.
        int64_t excess_ns = all[i].runqueue_ns - asleep_ns;
        for (size_t j = backlog_step(&backlog, i, MAX(0, -excess_ns), MAX(0, excess_ns)); j <= i;
             j++) {
            felt_ns += all[j].runqueue_ns;
            g_array_append_vals(spans, &(struct span){all[j].start_ns, all[j].end_ns}, 1);
        }
    }
    return felt_ns;
}
