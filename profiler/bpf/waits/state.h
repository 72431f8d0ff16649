// The maps of the scheduler's programs, and what they read of a task.
#pragma once

#include "profiler/bpf/output.h"
#include "profiler/bpf/waits/account.h"
#include "profiler/bpf/waits/kernel_types.h"
#include "profiler/bpf/waits/rivals.h"
#include "profiler/bpf/waits/wake_cause.h"

#define PAGE_BYTES 4096
#define QUOTA_DEPTH 8
#define ROLE_CACHE_BITS 13

// A sample's size has 16 bits.
#define DRAFT_TAIL_BYTES (63 * 1024)

// A message as it is put together. It may be read back from here with no bound known, which lets
// the verifier take all ways through a loop as one.
struct draft {
    struct wait_message message;
    __u8 tail[DRAFT_TAIL_BYTES + PAGE_BYTES];
    __u32 used_bytes;       // of the tail
    struct account account; // a sweep's copy
};

// The programs that put a struct wait_message together, each in a buffer of its own on every CPU.
enum draft_owner {
    DRAFT_SWEEP,
    DRAFT_SWITCH,
    DRAFT_EXIT,
    DRAFT_RETURN,
    DRAFT_WAKING,
    DRAFT_LOCK,
    DRAFT_COUNT
};

#define WAITS_MAP(name, map_type, value_type, count)                                               \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(max_entries, count);                                                                \
        __uint(key_size, 4);                                                                       \
        __uint(value_size, sizeof(value_type));                                                    \
    } name SEC(".maps")

WAITS_MAP(wait_tallies, BPF_MAP_TYPE_PERCPU_ARRAY, struct wait_tally, 1);
WAITS_MAP(lock_tallies, BPF_MAP_TYPE_ARRAY, struct lock_tally, 1);
WAITS_MAP(cpu_histories, BPF_MAP_TYPE_PERCPU_ARRAY, struct cpu_history, 1);
WAITS_MAP(frame_roles, BPF_MAP_TYPE_ARRAY, __u64, 1 << ROLE_CACHE_BITS);
// They are too large for a map that has a copy on each CPU.
WAITS_MAP(drafts_by_cpu, BPF_MAP_TYPE_ARRAY, struct draft, DRAFT_COUNT);

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct account);
} accounts SEC(".maps");

OUTPUT(waits);
OUTPUT(totals);

// Until the recorder listens, nothing is charged to it.
struct wait_parameters parameters PARAMETERS = {
    .settings = {.threshold_ns = WAIT_CEILING_NS, .sample_shift = 63}};
__u64 charged_rows;

WAITS_INLINE void *first_of(void *map)
{
    return bpf_map_lookup_elem(map, &(__u32){0});
}

// NULL for a task outside the target, which mostly has no storage at all.
WAITS_INLINE struct account *account_of(struct task_struct___waits *task)
{
    struct account *account =
        task->bpf_storage ? bpf_task_storage_get(&accounts, (void *)task, NULL, 0) : NULL;
    return account && account->is_open ? account : NULL;
}

WAITS_INLINE struct task_counts task_counts(struct task_struct___waits *task, __u64 now_ns)
{
    __u64 sleeps = task->nvcsw;
    return (struct task_counts){now_ns, task->se.sum_exec_runtime, task->sched_info.run_delay,
                                sleeps + task->nivcsw, sleeps};
}

// For a task off its CPU, whose `__state` is `state`.
WAITS_INLINE enum phase phase_of(__u32 state)
{
    bool is_uninterruptible =
        (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
    return !state ? PHASE_PREEMPTED : is_uninterruptible ? PHASE_UNINTERRUPTIBLE : PHASE_ASLEEP;
}

// The freezer of cgroup v2 wakes each task, to go to sleep in the kernel as for a signal.
WAITS_INLINE enum hold hold_of(struct task_struct___waits *task, __u32 state)
{
    if (state & (TASK_STOPPED | TASK_TRACED))
        return state & TASK_TRACED ? HOLD_TRACER : HOLD_SIGNAL;
    return state & TASK_INTERRUPTIBLE && task->jobctl & JOBCTL_TRAP_FREEZE ? HOLD_FREEZER
                                                                           : HOLD_NONE;
}

// For a task of the target that has no account. Not under a run queue's lock: an allocation may
// wake a task. Its own hooks pass the account by until it is whole.
WAITS_INLINE struct account *account_make(struct task_struct___waits *task, enum phase phase,
                                          enum hold hold, bool is_found)
{
    struct account *account =
        bpf_task_storage_get(&accounts, (void *)task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!account || account->is_open)
        return account;
    const struct task_counts counts = task_counts(task, bpf_ktime_get_ns());
    account_open(account, &counts, phase, hold);
    account->is_found = is_found;
    barrier();
    account->is_open = true;
    return account;
}

// This is all that is ever read of a task outside the target.
WAITS_INLINE void describe_task(struct task_struct___waits *task, bool is_ours,
                                struct other_task *other)
{
    *other = (struct other_task){0};
    if (is_ours) {
        other->tid = ids_of((void *)task).tid;
    } else if (task->pid) {
        other->pid = ids_of((void *)task).pid;
        BPF_CORE_READ_STR_INTO(&other->name, task, group_leader, comm);
    }
}

WAITS_INLINE __u64 throttled_ns(struct task_struct___waits *task)
{
    if (!bpf_core_field_exists(task->sched_task_group->cfs_bandwidth.throttled_time))
        return 0;
    __u64 total_ns = 0;
    struct task_group___waits *group = task->sched_task_group;
    for (int depth = 0; group && depth < QUOTA_DEPTH; depth++, group = group->parent)
        total_ns += group->cfs_bandwidth.throttled_time;
    return total_ns;
}

// A function's name costs microseconds, so each address is asked about once.
WAITS_FUNCTION int frame_role_at(__u64 pc)
{
    static const char format[] = "%ps";
    __u32 slot = pc * 0x9e3779b97f4a7c15ULL >> (64 - ROLE_CACHE_BITS);
    __u64 *entry = bpf_map_lookup_elem(&frame_roles, &slot);
    if (!entry)
        return FRAME_PLAIN;
    __u64 known = *entry;
    if (known >> 8 == (pc << 8) >> 8)
        return known & 0xff;
    struct function_name name = {0};
    __u64 call = pc - 1;
    bpf_snprintf(name.text, sizeof name.text, format, &call, sizeof call);
    int role = frame_role_of(&name) & 0xff;
    *entry = pc << 8 | role;
    return role;
}

WAITS_INLINE void message_address(struct message *head, enum message_type type,
                                  struct task_struct___waits *task, __u64 time_ns, __u32 bytes)
{
    *head = (struct message){ids_of((void *)task), time_ns, bytes, type};
}

// A program may interrupt another on its CPU, but never itself. So each has a draft of its own.
WAITS_INLINE struct draft *draft_of(enum draft_owner owner)
{
    __u32 index = owner == DRAFT_SWEEP ? owner : bpf_get_smp_processor_id() * DRAFT_COUNT + owner;
    return bpf_map_lookup_elem(&drafts_by_cpu, &index);
}

WAITS_INLINE struct wait_message *draft_begin(struct draft *draft, enum message_type type,
                                              struct task_struct___waits *task, __u64 time_ns)
{
    __builtin_memset(&draft->message, 0, sizeof draft->message);
    message_address(&draft->message.head, type, task, time_ns, 0);
    draft->used_bytes = 0;
    return &draft->message;
}

WAITS_INLINE __u64 draft_used_bytes(const struct draft *draft)
{
    __u64 bytes = *(const volatile __u32 *)&draft->used_bytes;
    barrier_var(bytes);
    return bytes < DRAFT_TAIL_BYTES ? bytes : DRAFT_TAIL_BYTES;
}

// There is room for a page there.
WAITS_INLINE void *draft_end(struct draft *draft)
{
    return draft->tail + draft_used_bytes(draft);
}

// Returns the message's size.
WAITS_INLINE __u64 draft_close(struct draft *draft)
{
    __u64 bytes = sizeof draft->message + draft_used_bytes(draft);
    draft->message.head.bytes = bytes;
    return bytes;
}

WAITS_INLINE void draft_send(void *context, struct draft *draft)
{
    emit(context, &waits, draft, draft_close(draft));
}

WAITS_INLINE void totals_send(void *context, enum message_type type,
                              struct task_struct___waits *task, struct totals_message *message)
{
    message_address(&message->head, type, task, message->to.time_ns, sizeof *message);
    emit(context, &totals, message, sizeof *message);
}
