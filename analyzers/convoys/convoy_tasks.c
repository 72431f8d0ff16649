// Locks whose waiters are a runtime's tasks, and have no threads: see convoys.h.
#include "analyzers/convoys/convoys.h"

#include "analyzers/ranges.h"
#include "analyzers/timeline/task_waits.h"

static int compare_rows(const void *left, const void *right)
{
    const struct lock_wait *a = *(const struct lock_wait *const *)left,
                           *b = *(const struct lock_wait *const *)right;
    if (a->process_id != b->process_id)
        return a->process_id < b->process_id ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

static void add_row(struct lock_waits *lock, const struct lock_wait *row, struct span range)
{
    struct span piece = task_wait_piece(row), span = span_clip(piece, range);
    int64_t length_ns = span_length(piece);
    if (span_length(span) == 0 || length_ns == 0)
        return;
    struct lock_time wait = {span.start_ns, span.end_ns, .stack_id = row->stack_id,
                             .activity = ACTIVITY_ASLEEP,
                             .others = MIN(row->weight_ns / length_ns - 1, 1 << 20)};
    struct lock_time hold = {span.start_ns, span.end_ns, .stack_id = row->holder_stack_id};
    g_array_append_val(lock->times, wait);
    if (hold.stack_id)
        g_array_append_val(lock->holds, hold);
}

// Each waiter tells of the same holder.
static void drop_overlaps(GArray *holds)
{
    struct lock_time *all = (struct lock_time *)holds->data;
    guint count = 0;
    for (guint i = 0; i < holds->len; i++) {
        all[i].start_ns = count ? MAX(all[i].start_ns, all[count - 1].end_ns) : all[i].start_ns;
        if (all[i].start_ns < all[i].end_ns)
            all[count++] = all[i];
    }
    g_array_set_size(holds, count);
}

GArray *tasks_find(struct analysis *all)
{
    const struct recording *recording = all->recording;
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (size_t i = 0; i < recording->lock_wait_count; i++)
        if (is_task_wait(&recording->lock_waits[i]) &&
            analysis_find(all, recording->lock_waits[i].process_id))
            g_ptr_array_add(rows, &recording->lock_waits[i]);
    g_ptr_array_sort(rows, compare_rows);
    GArray *locks = lock_waits_new();
    for (guint i = 0; i < rows->len; i++) {
        const struct lock_wait *row = rows->pdata[i];
        if (i == 0 || compare_rows(&rows->pdata[i - 1], &rows->pdata[i]) != 0) {
            const struct lock_waits lock = {lock_times_new(),
                                            LOCK_FUTEX,
                                            1,
                                            .is_unmarked = true,
                                            .tasks_of = analysis_find(all, row->process_id),
                                            .address = row->address,
                                            .holds = lock_times_new()};
            g_array_append_val(locks, lock);
        }
        add_row(&g_array_index(locks, struct lock_waits, locks->len - 1), row, recording->range);
    }
    for (guint i = 0; i < locks->len; i++) {
        struct lock_waits *lock = &g_array_index(locks, struct lock_waits, i);
        lock_times_sort(lock->times);
        lock_times_sort(lock->holds);
        drop_overlaps(lock->holds);
    }
    return locks;
}

void tasks_judge_holds(struct analysis *process, GArray *holds)
{
    const struct recording *recording = process->recording;
    g_autoptr(Tally) stacks = lock_times_blame(holds);
    uint32_t leader = tally_leader(stacks, recording).id;
    g_autoptr(GArray) held = spans_new();
    struct lock_time *all = (struct lock_time *)holds->data;
    for (guint i = 0; i < holds->len; i++)
        if (stack_site(recording, all[i].stack_id) == stack_site(recording, leader))
            g_array_append_vals(held, &(struct span){all[i].start_ns, all[i].end_ns}, 1);
    spans_unite(held);
    enum activity activity = task_holder_activity(process, leader, held);
    for (guint i = 0; i < holds->len; i++)
        if (ranges_contain(held, all[i].start_ns))
            all[i].activity = activity;
}
