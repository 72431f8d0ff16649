// Keeps the set of the target's processes, and the rest of the machine out of per-CPU events.
#include "profiler/bpf/target.h"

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
    if (members && child->pid == child->tgid)
        members_fork(members, pid_in(members, current_task()), pid_in(members, child));
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(target_exec, struct task_struct *task)
{
    struct members *members = target_members();
    if (members && members->awaited)
        members_exec(members, pid_in(members, task));
    return 0;
}

// The kernel drops the sample if this is 0.
SEC("perf_event")
int target_filter(void)
{
    return may_sample();
}
