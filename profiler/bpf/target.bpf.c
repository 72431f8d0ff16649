// Keeps the set of the target's processes, and the rest of the machine out of per-CPU events.
#include "profiler/bpf/output.h"
#include "profiler/bpf/python.h"

OUTPUT(clock_outputs);

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct python_stack));
} clock_stacks SEC(".maps");

// The recorder runs this once, as itself.
SEC("raw_tp")
int find_namespace(void)
{
    struct members *members = target_members();
    if (!members)
        return 1;
    const struct task_struct *recorder = current_task();
    const struct pid *pid = BPF_CORE_READ(recorder, thread_pid);
    members->level = BPF_CORE_READ(pid, level);
    const struct upid *upid = upid_at(pid, members->level);
    members->pid_namespace = (uint64_t)BPF_CORE_READ(upid, ns);
    return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(target_fork, struct task_struct *child)
{
    struct members *members = target_members();
    if (!members || child->pid != child->tgid)
        return 0;
    uint32_t parent = pid_in(members, current_task()), pid = pid_in(members, child);
    members_fork(members, parent, pid);
    const struct python_layout *layout =
        members_have(members, pid) ? bpf_map_lookup_elem(&python_layouts, &parent) : NULL;
    if (layout)
        bpf_map_update_elem(&python_layouts, &pid, layout, BPF_ANY);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(target_exec, struct task_struct *task)
{
    struct members *members = target_members();
    if (members && members->awaited)
        members_exec(members, pid_in(members, task));
    if (members && is_target(task))
        bpf_map_delete_elem(&python_layouts, &(uint32_t){pid_in(members, task)});
    return 0;
}

// The kernel drops the sample if this is 0.
SEC("perf_event")
int target_filter(void)
{
    return may_sample();
}

SEC("perf_event")
int target_clock(void *context)
{
    if (!may_sample())
        return 0;
    const struct python_layout *layout = python_layout_of(current_task());
    struct python_stack *stack = layout ? bpf_map_lookup_elem(&clock_stacks, &(uint32_t){0}) : NULL;
    uint64_t bytes = stack ? python_take(layout, current_task(), true, stack) : 0;
    if (bytes == 0)
        return 1;
    emit(context, &clock_outputs, stack, bytes);
    return 0;
}
