#include "analyzers/spikes/holds.h"

#include "analyzers/spikes/engagement.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/owners.h"
#include "analyzers/timeline/waited_on.h"

static const enum hold_kind kinds_of_resources[] = {
    [RESOURCE_DISK] = HOLD_DISK,      [RESOURCE_PIPE] = HOLD_PIPE,
    [RESOURCE_PEER] = HOLD_PEER,      [RESOURCE_CLIENT] = HOLD_CLIENT,
    [RESOURCE_TIMER] = HOLD_TIMER,    [RESOURCE_CHILD] = HOLD_CHILD,
    [RESOURCE_FILE_LOCK] = HOLD_LOCK, [RESOURCE_KERNEL_LOCK] = HOLD_KERNEL_LOCK,
};

static struct analysis *process_of(struct analysis *analysis, uint32_t thread_id)
{
    return analysis_find(analysis->all, analysis->recording->threads[thread_id].process_id);
}

// The thread has one there, since its path has a step.
static const struct segment *segment_at(struct analysis *analysis, uint32_t thread_id,
                                        int64_t time_ns)
{
    const struct lane *lane =
        timeline_lane(timeline_of(process_of(analysis, thread_id)), thread_id);
    return lane_segment(lane, lane_seek(lane, time_ns), INT64_MAX);
}

// Whether a thread is of a process that the waiter's own started, about when the delay began.
static bool is_new_child(const struct recording *recording, uint32_t waiter_id, uint32_t thread_id,
                         struct span span)
{
    const struct process *all = recording->processes;
    uint32_t id = recording->threads[thread_id].process_id;
    for (; id && all[id].start_ns >= span.start_ns - span_length(span); id = all[id].parent_id) {
        if (all[id].parent_id >= id)
            return false;
        if (all[id].parent_id == recording->threads[waiter_id].process_id)
            return all[id].pid != all[all[id].parent_id].pid;
    }
    return false;
}

// A futex or a poll may wait for anything, so what ended it has to tell.
static enum hold_kind kind_by_end(const struct path_step *step, const struct hold *hold)
{
    bool polls = g_strcmp0(hold->on, "poll") == 0;
    if (hold->kinds & KIND_BIT(KIND_LOCK))
        return HOLD_LOCK;
    switch (step->end) {
    case PATH_END_TIMER: // short ones are the retries of a wait for something else
        return step->wait && step->wait->end_ns - step->wait->start_ns >= SPIKE_LEAST_NS
                   ? HOLD_TIMER
                   : HOLD_UNKNOWN;
    case PATH_END_DEVICE:
        return polls ? HOLD_PEER : HOLD_UNKNOWN;
    case PATH_END_OUTSIDER:
        return polls ? HOLD_PEER : HOLD_LOCK;
    default:
        return step->waker_id ? HOLD_LOCK : HOLD_UNKNOWN;
    }
}

static void describe_sleep(struct analysis *analysis, const struct path_step *step,
                           struct hold *hold)
{
    const struct recording *recording = analysis->recording;
    const struct segment *segment = segment_at(analysis, step->thread_id, step->start_ns);
    struct waited_on on = waited_on(recording, segment);
    if (on.kind == RESOURCE_TIMER && (step->waker_id || g_strcmp0(step->on, on.name) != 0))
        on = (struct waited_on){.way = on.way}; // the wait survived that timeout
    hold->kinds = segment->kinds;
    hold->on = owners_of(analysis, segment->lock)
                   ? lock_name_of(analysis, step->process_id, segment->lock)
                   : on.name;
    hold->file = on.file;
    if (step->end == PATH_END_OUTSIDER)
        hold->other = recording->outsiders[step->wait->by_outsider_id].name;
    hold->kind = on.kind == RESOURCE_OTHER ? kind_by_end(step, hold) : kinds_of_resources[on.kind];
    // A thread that is free for new work holds nothing up.
    if (process_moves_tasks(analysis, step->process_id)
            ? segment->kind == KIND_IDLE && on.kind == RESOURCE_OTHER
            : thread_awaits_work(analysis, step->thread_id, segment))
        *hold = (struct hold){HOLD_IDLE, hold->ns, hold->thread_id};
}

// A virtual CPU that its host takes away seems to run on, but takes no samples.
static bool was_seen_to_run(struct analysis *analysis, const struct path_step *step)
{
    struct analysis *process = process_of(analysis, step->thread_id);
    struct span span = {step->start_ns, step->end_ns};
    int64_t period_ns = timeline_of(process)->period_ns;
    if (step->estimated || !period_ns || span_length(span) < SAMPLED_STRETCH_PERIODS * period_ns ||
        !analysis_has(process, SOURCE_KERNEL_SAMPLES))
        return true;
    struct rows samples = row_index_within(
        analysis->recording, analysis->index->threads[step->thread_id].clock_samples, span);
    return 2 * (int64_t)samples.count * period_ns >= span_length(span);
}

static struct hold hold_of(struct analysis *analysis, const struct path_step *step)
{
    struct hold hold = {.ns = step->end_ns - step->start_ns,
                        .thread_id = step->thread_id,
                        .stack_id = step->stack_id,
                        .kinds = step->kinds,
                        .syscall = step->syscall,
                        .stop = step->stop,
                        .paused_id = step->stop ? step->process_id : 0};
    if (step->end == PATH_END_PAUSE) {
        hold.kind = HOLD_PAUSE;
    } else if (step->state == PATH_FROZEN) {
        hold.kind = HOLD_FREEZE;
    } else if (step->state == PATH_RUNNABLE) {
        hold.kind = step->end == PATH_END_QUOTA ? HOLD_QUOTA : HOLD_CPU;
        hold.other = step->end == PATH_END_RIVAL ? step->on : NULL;
    } else if (step->state == PATH_RUNNING) {
        hold.kind = was_seen_to_run(analysis, step) ? HOLD_CODE : HOLD_UNKNOWN;
        hold.stack_id = 0;
    } else if (step->state == PATH_ASLEEP) {
        describe_sleep(analysis, step, &hold);
    }
    return hold;
}

bool hold_is_work(const struct hold *hold)
{
    if (hold->kind == HOLD_LOCK)
        return hold->kinds & KIND_BIT(KIND_LOCK) || g_strcmp0(hold->on, "file lock") == 0;
    return hold->kind == HOLD_CODE || hold->kind == HOLD_DISK || hold->kind == HOLD_KERNEL_LOCK ||
           hold->kind >= HOLD_CPU;
}

static void holds_of_task(const struct path_step *step, struct hold *own, struct hold *holder)
{
    const struct task_wait *wait = step->task;
    *own = (struct hold){HOLD_LOCK,         step->end_ns - step->start_ns, step->thread_id,
                         wait->stack_id,    KIND_BIT(KIND_LOCK),           "lock",
                         .is_of_task = true};
    *holder = (struct hold){0};
    if (wait->holder_stack_id)
        *holder = (struct hold){HOLD_TASK,
                                own->ns,
                                wait->holder_thread_id,
                                wait->holder_stack_id,
                                .on = activity_names[wait->holder_activity],
                                .is_of_task = true};
}

void holds_of_step(struct analysis *analysis, const struct path_step *step, struct span span,
                   struct hold *own, struct hold *holder)
{
    const struct recording *recording = analysis->recording;
    const struct path_link *first = path_first_link(step);
    if (step->task) {
        holds_of_task(step, own, holder);
        return;
    }
    *own = hold_of(analysis, step);
    *holder = (struct hold){0};
    if (step->waker_id)
        *holder = (struct hold){step->end == PATH_END_IDLE_WAKER ? HOLD_IDLE
                                : step->end == PATH_END_CYCLE    ? HOLD_DEADLOCK
                                                                 : HOLD_UNKNOWN,
                                own->ns, step->waker_id};
    else if (first)
        *holder = *own;
    if (first)
        *own = hold_of(analysis,
                       &(struct path_step){step->start_ns, step->end_ns,
                                           recording->threads[first->thread_id].process_id,
                                           first->thread_id, .state = PATH_ASLEEP,
                                           .stack_id = first->stack_id, .wait = first->wait,
                                           .syscall = first->wait ? first->wait->syscall : NULL,
                                           .waker_id = first->waker_id});
    // Work that a free thread has not been handed yet waits for the one that hands it out.
    if (own->kind == HOLD_IDLE) {
        bool is_passed_on = first && holder->kind != HOLD_IDLE && holder->kind != HOLD_DEADLOCK &&
                            !process_moves_tasks(analysis, step->process_id);
        *own = is_passed_on ? *holder : (struct hold){HOLD_UNKNOWN, own->ns};
        *holder = (struct hold){0};
    } else if (holder->thread_id && own->kind != HOLD_KERNEL_LOCK &&
               is_new_child(recording, own->thread_id, holder->thread_id, span)) {
        own->kind = HOLD_CHILD;
    }
    if (own->kind == HOLD_CHILD && holder->thread_id)
        own->other = recording->processes[recording->threads[holder->thread_id].process_id].name;
}
