#include "analyzers/spikes/phrases.h"

#include "analyzers/timeline/wait_frames.h"

static const char *const codes[HOLD_KIND_COUNT] = {
    [HOLD_UNKNOWN] = "cause.unknown", [HOLD_CODE] = "cause.code",
    [HOLD_DISK] = "cause.disk",       [HOLD_PIPE] = "cause.pipe",
    [HOLD_PEER] = "cause.peer",       [HOLD_CLIENT] = "cause.client",
    [HOLD_CHILD] = "cause.child",     [HOLD_TIMER] = "cause.timer",
    [HOLD_LOCK] = "cause.lock",       [HOLD_KERNEL_LOCK] = "cause.kernel-lock",
    [HOLD_IDLE] = "cause.idle",       [HOLD_CPU] = "cause.runqueue",
    [HOLD_QUOTA] = "cause.throttle",  [HOLD_PAUSE] = "cause.pause",
    [HOLD_TASK] = "cause.task",       [HOLD_DEADLOCK] = "cause.deadlock",
    [HOLD_FREEZE] = "cause.frozen",
};

uint32_t phrase_stack(struct analysis *analysis, const struct hold *hold)
{
    if (hold->kind == HOLD_CODE || hold->kind == HOLD_PAUSE || hold->kind == HOLD_TASK)
        return hold->stack_id;
    // Where a thread happened to be says nothing of why it was kept from running.
    return hold->kind >= HOLD_CPU || hold->kind == HOLD_IDLE
               ? 0
               : frames_past_waiting(analysis, hold->stack_id);
}

// Takes over `holder`, which may be NULL.
static struct fact *phrase(struct analysis *analysis, const struct hold *hold, struct fact *holder)
{
    uint32_t stack_id = phrase_stack(analysis, hold);
    return FACT(codes[hold->kind], figure_stack("stack", stack_id),
                figure_text("syscall", hold->syscall), figure_text("on", hold->on),
                figure_text("file", hold->file), figure_text("other", hold->other),
                figure_text("why", hold->stop && !stack_id ? hold->stop->cause : NULL),
                figure_facts("holder", facts_of_one(holder)));
}

struct fact *phrase_of_hold(struct analysis *analysis, const struct hold *hold)
{
    return phrase(analysis, hold, NULL);
}

struct fact *phrase_of_holder(struct analysis *analysis, const struct blame *blame)
{
    const struct hold *hold = &blame->holder;
    if (!hold->thread_id || blame->own.kind == HOLD_CHILD)
        return NULL;
    const struct recording *recording = analysis->recording;
    const struct thread *thread = &recording->threads[hold->thread_id];
    const struct process *process = &recording->processes[thread->process_id];
    bool is_apart = !hold->is_of_task &&
                    thread->process_id != recording->threads[blame->own.thread_id].process_id;
    return FACT("holder", figure_integer("pid", is_apart ? process->pid : NONE),
                figure_integer("tid", hold->is_of_task ? NONE : thread->tid),
                figure_text("name", hold->is_of_task ? NULL
                                    : is_apart       ? process->name
                                                     : thread->name),
                figure_facts("doing", facts_of_one(hold->kind == HOLD_UNKNOWN
                                                       ? NULL
                                                       : phrase_of_hold(analysis, hold))));
}

struct fact *phrase_of_blame(struct analysis *analysis, const struct blame *blame)
{
    return phrase(analysis, &blame->own, phrase_of_holder(analysis, blame));
}
