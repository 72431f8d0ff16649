// The Python frames of a thread of the target, for any program that takes a stack.
#pragma once

#include "profiler/bpf/arch.h"
#include "profiler/bpf/python_walk.h"
#include "profiler/bpf/target.h"

#define PYTHON_PROCESS_LIMIT 4096
#define PYTHON_THREAD_SLOTS 4096

// By pid. The recorder adds a process, and a fork hands its entry on.
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PYTHON_PROCESS_LIMIT);
    __type(key, __u32);
    __type(value, struct python_layout);
} python_layouts SEC(".maps");

// Where a thread was last found. It is only a first guess, so threads may share a slot.
struct python_hint {
    __u64 interpreter, thread;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PYTHON_THREAD_SLOTS);
    __type(key, __u32);
    __type(value, struct python_hint);
} python_hints SEC(".maps");

// NULL if the task's process runs no Python that we know.
PYTHON_INLINE const struct python_layout *python_layout_of(const struct task_struct *task)
{
    const struct members *members = target_members();
    __u32 pid = members ? pid_in(members, task) : 0;
    return bpf_map_lookup_elem(&python_layouts, &pid);
}

PYTHON_INLINE bool python_read_own(void *source, void *to, __u32 bytes, __u64 address)
{
    return bpf_probe_read_user(to, bytes, (void *)address) == 0;
}

// Only for a program that may sleep.
PYTHON_INLINE bool python_read_other(void *task, void *to, __u32 bytes, __u64 address)
{
    return bpf_copy_from_user_task(to, bytes, (void *)address, task, 0) == 0;
}

PYTHON_INLINE __u64 python_own_word(__u64 address)
{
    __u64 word = 0;
    python_read_own(NULL, &word, sizeof word, address);
    return word;
}

// Whether a futex word of the running thread is part of its GIL, and if so whether that is taken.
PYTHON_INLINE bool python_is_gil(const struct task_struct *task, __u64 address, bool *is_taken)
{
    const struct python_layout *layout = python_layout_of(task);
    if (!layout)
        return false;
    __u64 gil =
        layout->interpreter_gil
            ? python_own_word(python_own_word(layout->interpreters) + layout->interpreter_gil)
            : layout->gil;
    if (!gil || address - gil >= PYTHON_GIL_BYTES)
        return false;
    *is_taken = (__u32)python_own_word(gil + layout->gil_locked) == 1;
    return true;
}

#define PYTHON_LOOPS(whose)                                                                        \
    static __attribute__((unused)) long python_search_##whose(__u32 index, void *walk)             \
    {                                                                                              \
        return python_search(walk, python_read_##whose);                                           \
    }                                                                                              \
    static __attribute__((unused)) long python_step_##whose(__u32 index, void *walk)               \
    {                                                                                              \
        return python_step(walk, python_read_##whose);                                             \
    }

PYTHON_LOOPS(own)
PYTHON_LOOPS(other)

// Fills in `stack`, and returns how much of it is to be sent: 0 if Python does not know the thread.
// Unless `is_running`, the task is off its CPU.
PYTHON_INLINE __u32 python_take(const struct python_layout *layout, struct task_struct *task,
                                bool is_running, struct python_stack *stack)
{
    __u32 slot = (__u32)task->pid % PYTHON_THREAD_SLOTS;
    struct python_hint *hint = bpf_map_lookup_elem(&python_hints, &slot);
    if (!hint)
        return 0;
    struct python_walk walk = {layout, stack, task};
    python_read *read = is_running ? python_read_own : python_read_other;
    python_begin(&walk, thread_pointer_of(task));
    if (!python_try_thread(&walk, read, hint->interpreter, hint->thread)) {
        stack->found_thread = 0; // it may have been freed
        bpf_loop(PYTHON_SEARCH_LIMIT, is_running ? python_search_own : python_search_other, &walk,
                 0);
        if (!stack->found_thread)
            return 0;
        *hint = (struct python_hint){stack->found_interpreter, stack->found_thread};
    }
    python_read_gil(&walk, read);
    bpf_loop(PYTHON_FRAME_LIMIT + 1, is_running ? python_step_own : python_step_other, &walk, 0);
    return python_stack_bytes(stack);
}
