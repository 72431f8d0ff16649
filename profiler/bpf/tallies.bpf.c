// Reads the counters as a CPU passes to the target and from it. It is loaded only if some are open.
#include "profiler/bpf/tallies.h"

#include "profiler/bpf/output.h"

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(max_entries, (TALLY_CPU_LIMIT * TALLY_LIMIT));
    __uint(key_size, sizeof(int));
    __uint(value_size, sizeof(int));
} tally_events SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct tallies);
} tallies SEC(".maps");

uint32_t tally_count PARAMETERS = 0;

// `task` has the CPU from now on.
static __always_inline int hand_over(const struct task_struct *task, bool always_reads)
{
    uint32_t only = 0;
    struct tallies *cpu = bpf_map_lookup_elem(&tallies, &only);
    bool is_on = is_target(task);
    if (!cpu || (is_on == cpu->is_on && !always_reads))
        return 0;
    uint32_t first = bpf_get_smp_processor_id() * TALLY_LIMIT;
    for (uint32_t i = 0; i < TALLY_LIMIT && i < tally_count; i++) {
        struct tally now;
        long failure =
            bpf_perf_event_read_value(&tally_events, first + i, (void *)&now, sizeof now);
        tallies_read(cpu, i, failure ? NULL : &now);
    }
    cpu->is_on = is_on;
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(tally_switch, bool preempts, struct task_struct *previous, struct task_struct *next)
{
    return hand_over(next, false);
}

// Some switches to a task do not reach the hook above. This one runs as that task.
SEC("?tp_btf/sched_exit_tp")
int BPF_PROG(tally_return, bool has_switched)
{
    return has_switched ? hand_over(current_task(), false) : 0;
}

// A launched command joins the target here, while it has a CPU.
SEC("tp_btf/sched_process_exec")
int BPF_PROG(tally_exec, struct task_struct *task)
{
    return hand_over(task, false);
}

// The recorder has a CPU run this, for a thread that may keep it for ever.
SEC("raw_tp")
int tally_settle(void)
{
    return hand_over(current_task(), true);
}
