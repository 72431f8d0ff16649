#include "profiler/runtimes/probes/pairing.h"

#define OPEN_LIMIT 1024
#define SYNC_GAP_NS (100 * NS_PER_US)
#define PROMPT_RESTART_NS (250 * NS_PER_US)

static struct interval *at(const GArray *intervals, guint index)
{
    return &g_array_index(intervals, struct interval, index);
}

static bool same_task(const struct interval *interval, const struct mark *mark)
{
    return interval->mark.rule == mark->rule && interval->mark.task == mark->task;
}

static bool same_call(const struct interval *interval, const struct mark *mark)
{
    return interval->mark.depth == mark->depth && interval->mark.link == mark->link;
}

// The index of the task's newest interval, or -1.
static int newest(const GArray *intervals, const struct mark *mark)
{
    int index = (int)intervals->len - 1;
    while (index >= 0 && !same_task(at(intervals, index), mark))
        index--;
    return index;
}

void pairing_init(struct pairing *pairing)
{
    *pairing = (struct pairing){
        .open = g_array_new(false, false, sizeof(struct interval)),
        .finished = g_array_new(false, false, sizeof(struct interval)),
        .early_stacks = g_array_new(false, false, sizeof(struct interval)),
    };
}

void pairing_clear(struct pairing *pairing)
{
    g_array_unref(pairing->open);
    g_array_unref(pairing->finished);
    g_array_unref(pairing->early_stacks);
}

static void drop(struct pairing *pairing, guint index)
{
    const struct interval *interval = at(pairing->open, index);
    if (interval->is_pause)
        pairing->unended_pause_ns = MAX(pairing->unended_pause_ns, interval->mark.time_ns);
    g_array_remove_index(pairing->open, index);
    pairing->unended++;
}

// Drops the task's calls that lie deeper than `mark`, and returns the newest that is left, or -1.
static int unwind_to(struct pairing *pairing, const struct mark *mark)
{
    int index;
    while ((index = newest(pairing->open, mark)) >= 0 &&
           at(pairing->open, index)->mark.depth > mark->depth)
        drop(pairing, index);
    return index;
}

static uint32_t take_early_stack(struct pairing *pairing, const struct mark *mark)
{
    int index = newest(pairing->early_stacks, mark);
    if (index < 0)
        return 0;
    const struct interval *early = at(pairing->early_stacks, index);
    uint32_t stack_id = same_call(early, mark) ? early->stack_id : 0;
    g_array_remove_index_fast(pairing->early_stacks, index);
    return stack_id;
}

struct interval *pairing_begin(struct pairing *pairing, const struct mark *mark)
{
    uint32_t stack_id = take_early_stack(pairing, mark);
    int index = unwind_to(pairing, mark);
    struct interval *outer = index >= 0 ? at(pairing->open, index) : NULL;
    if (outer && outer->goes_on && same_call(outer, mark)) {
        outer->goes_on = false;
        return NULL;
    }
    if (outer && outer->mark.depth == mark->depth) {
        drop(pairing, index);
    } else if (pairing->open->len == OPEN_LIMIT) {
        if (outer)
            return NULL; // deep recursion: the outer call covers it
        drop(pairing, 0);
    }
    struct interval interval = {*mark, .stack_id = stack_id};
    g_array_append_val(pairing->open, interval);
    return at(pairing->open, pairing->open->len - 1);
}

void pairing_stack(struct pairing *pairing, const struct mark *mark, uint32_t stack_id)
{
    int index = newest(pairing->open, mark);
    struct interval *open = index >= 0 ? at(pairing->open, index) : NULL;
    if (open && same_call(open, mark) && !open->stack_id) {
        open->stack_id = stack_id;
        return;
    }
    take_early_stack(pairing, mark);
    if (pairing->early_stacks->len == OPEN_LIMIT)
        g_array_set_size(pairing->early_stacks, 0);
    struct interval early = {*mark, .stack_id = stack_id};
    g_array_append_val(pairing->early_stacks, early);
}

void pairing_again(struct pairing *pairing, const struct mark *mark)
{
    int index = unwind_to(pairing, mark);
    if (index >= 0 && same_call(at(pairing->open, index), mark))
        at(pairing->open, index)->goes_on = true;
}

void pairing_restart(struct pairing *pairing, const struct mark *mark)
{
    int index = newest(pairing->open, mark);
    if (index >= 0)
        at(pairing->open, index)->restart_ns = mark->time_ns;
}

bool pairing_end(struct pairing *pairing, const struct mark *mark, int64_t since_ns,
                 struct interval *ended)
{
    take_early_stack(pairing, mark);
    int index = unwind_to(pairing, mark);
    if (index < 0 || at(pairing->open, index)->mark.depth != mark->depth)
        return false;
    *ended = *at(pairing->open, index);
    if (!same_call(ended, mark) || ended->mark.time_ns < since_ns) {
        drop(pairing, index);
        return false;
    }
    g_array_remove_index(pairing->open, index);
    bool is_prompt = ended->restart_ns && mark->time_ns - ended->restart_ns < PROMPT_RESTART_NS;
    ended->end_ns = MAX(is_prompt ? ended->restart_ns : mark->time_ns, ended->mark.time_ns + 1);
    return true;
}

void pairing_finish(struct pairing *pairing, const struct interval *interval)
{
    GArray *finished = pairing->finished;
    for (guint i = finished->len; i-- > 0 && at(finished, i)->end_ns > interval->mark.time_ns;)
        if (same_task(at(finished, i), &interval->mark) &&
            at(finished, i)->mark.time_ns >= interval->mark.time_ns)
            g_array_remove_index(finished, i);
    g_array_append_vals(finished, interval, 1);
}

void pairing_sync(struct pairing *pairing, const void *rule, uint64_t task, struct span sync)
{
    for (guint i = 0; i < pairing->open->len; i++) {
        struct interval *interval = at(pairing->open, i);
        if (!same_task(interval, &(struct mark){rule, task}))
            continue;
        struct span *known = &interval->sync;
        int64_t start_ns = MAX(sync.start_ns, interval->mark.time_ns);
        if (!known->end_ns)
            *known = (struct span){start_ns, sync.end_ns};
        else if (sync.start_ns != NONE &&
                 start_ns - known->end_ns <= MAX(SYNC_GAP_NS, (sync.end_ns - start_ns) / 10))
            *known = (struct span){MIN(known->start_ns, start_ns), sync.end_ns};
    }
}

int64_t pairing_lose(struct pairing *pairing, struct span gap)
{
    GArray *finished = pairing->finished;
    g_array_set_size(pairing->open, 0);
    int64_t since_ns = gap.start_ns;
    while (finished->len && at(finished, finished->len - 1)->end_ns > gap.start_ns) {
        const struct interval *last = at(finished, finished->len - 1);
        if (last->is_pause)
            since_ns = MIN(since_ns, last->mark.time_ns);
        g_array_set_size(finished, finished->len - 1);
    }
    return since_ns;
}

void pairing_forget_stacks(struct pairing *pairing)
{
    for (guint i = 0; i < pairing->open->len; i++)
        at(pairing->open, i)->stack_id = 0;
    for (guint i = 0; i < pairing->finished->len; i++)
        at(pairing->finished, i)->stack_id = 0;
    g_array_set_size(pairing->early_stacks, 0);
}
