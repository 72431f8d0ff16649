// The test with which every program begins, and a task's ids as the recorder sees them.
#pragma once

#include "profiler/bpf/ids.h"
#include "profiler/bpf/kernel.h"
#include "profiler/bpf/members.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct members));
} target SEC(".maps");

// Never NULL, though the verifier has to be shown.
static __always_inline struct members *target_members(void)
{
    uint32_t only = 0;
    return bpf_map_lookup_elem(&target, &only);
}

static __always_inline const struct upid *upid_at(const struct pid *pid, uint32_t level)
{
    return (const void *)((const char *)pid + bpf_core_field_offset(pid->numbers) +
                          (uint64_t)level * bpf_core_type_size(struct upid));
}

// As the kernel's pid_nr_ns. A task that has been reaped has no `pid`.
static __always_inline uint32_t number_in(const struct members *members,
                                          const struct task_struct *task)
{
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (!pid || BPF_CORE_READ(pid, level) < members->level)
        return 0;
    const struct upid *upid = upid_at(pid, members->level);
    return (uint64_t)BPF_CORE_READ(upid, ns) == members->pid_namespace ? BPF_CORE_READ(upid, nr)
                                                                       : 0;
}

// `task` is one whose fields may be read directly: a tracepoint's argument, or current_task().
static __always_inline uint32_t pid_in(const struct members *members,
                                       const struct task_struct *task)
{
    return members->level == 0 ? (uint32_t)task->tgid : number_in(members, task->group_leader);
}

static __always_inline bool is_target(const struct task_struct *task)
{
    struct members *members = target_members();
    return members && members_have(members, pid_in(members, task));
}

static __always_inline struct ids ids_of(const struct task_struct *task)
{
    const struct members *members = target_members();
    if (!members)
        return (struct ids){0};
    return (struct ids){pid_in(members, task),
                        members->level == 0 ? (uint32_t)task->pid : number_in(members, task)};
}

// Whether a sample may be taken of the task that is running. One that is exiting runs on after the
// record of its exit, and would be taken for a new thread.
static __always_inline bool may_sample(void)
{
    const struct task_struct *task = current_task();
    return is_target(task) && !(task->flags & PF_EXITING);
}
