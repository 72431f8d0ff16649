// A pass over the machine's tasks, for what no switch will tell of soon: the threads that are there
// at first, waits that go on, and long runs. Its messages are read from the iterator, not a ring,
// so that none is lost however many there are.
#pragma once

#include "profiler/bpf/waits/place.h"

#define LONG_RUN_PIECE_NS (5 * WAIT_CEILING_NS)
#define MUTEX_CONTENDED 2

WAITS_INLINE bool is_on_cpu(struct task_struct___waits *task)
{
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) != 0;
}

WAITS_INLINE bool write_totals(void *output, struct task_struct___waits *task,
                               const struct account *account, const struct task_counts *counts)
{
    struct totals_message message;
    account_report(account, counts, &message);
    message_address(&message.head, MESSAGE_TOTALS, task, counts->now_ns, sizeof message);
    return bpf_seq_write(output, &message, sizeof message) == 0;
}

// A wait that goes on has no waker, but glibc's mutex names its owner. Another kind of word may
// look like one, so the recorder keeps the number only if it is that of a thread of the target.
WAITS_INLINE void find_owner(struct task_struct___waits *task, struct wait_message *message)
{
    struct {
        __u32 word, count, owner;
    } mutex;
    const struct place *place = &message->place;
    if (!place->is_known || place->syscall != SYSCALL_FUTEX ||
        !read_memory(READER_SWEEP, task, &mutex, sizeof mutex,
                     place->registers[PLACE_FIRST_ARGUMENT]) ||
        mutex.word != MUTEX_CONTENDED)
        return;
    message->absence.woken_by = WOKEN_BY_TASK;
    message->absence.waker.tid = mutex.owner;
}

// Works on a copy of the account, which the thread's own hooks may change meanwhile.
WAITS_INLINE void report(void *output, struct task_struct___waits *task, struct account *account,
                         const struct wait_settings *settings, __u32 mark)
{
    struct draft *draft = draft_of(DRAFT_SWEEP);
    if (!draft)
        return;
    struct account *copy = &draft->account;
    *copy = *account;
    bool runs = is_on_cpu(task);
    const struct task_counts counts = task_counts(task, bpf_ktime_get_ns());
    if (!runs && copy->phase == PHASE_RUNNING && account_is_whole(copy, &counts, 1))
        account_date_departure(copy, &counts);
    if (runs ? account_catch_up(copy, &counts, false, &draft->message.absence) == NEWS_GAP
             : !account_is_whole(copy, &counts, 0))
        return;

    __u64 age_ns = excess(counts.now_ns, copy->since.now_ns);
    if (copy->phase == PHASE_RUNNING) {
        if (age_ns >= lesser(settings->overdue_ns, LONG_RUN_PIECE_NS))
            write_totals(output, task, copy, &counts);
        return;
    }
    if (copy->reported == mark ||
        (age_ns < settings->overdue_ns && !copy->is_found && !copy->hold && !copy->reported))
        return;
    // A read of its memory would queue for mmap_lock, perhaps for ever.
    bool is_locked = task->mm->mmap_lock.count.counter & RWSEM_WRITER_OR_WAITERS;
    if (is_locked && copy->lock_kind != LOCK_KIND_MMAP && settings->overdue_ns > 0)
        return;

    struct wait_message *message = draft_begin(draft, MESSAGE_WAIT, task, counts.now_ns);
    account_absence(copy, counts.now_ns, mark & 1, &message->absence);
    if (counts.switches > 0)
        take_place(NULL, draft, READER_SWEEP, task, copy, !is_locked);
    if (!is_locked && !(mark & 1))
        find_owner(task, message);
    // A task is shown again if its messages did not all fit.
    if (!is_on_cpu(task) && task_counts(task, 0).switches == counts.switches &&
        write_totals(output, task, copy, &counts) &&
        bpf_seq_write(output, draft, draft_close(draft)) == 0)
        account->reported = mark;
}

SEC("iter.s/task")
int sweep(struct bpf_iter__task___waits *context)
{
    struct task_struct___waits *task = context->task;
    if (!task)
        return 0;
    const struct wait_settings *settings = &parameters.settings;
    struct account *account = account_of(task);
    __u32 state = task->__state;
    if (!is_target((void *)task)) {
        if (account) // its process has left the target
            bpf_task_storage_delete(&accounts, (void *)task);
        return 0;
    }
    if (!account && !(task->flags & PF_EXITING))
        account = account_make(task, is_on_cpu(task) ? PHASE_RUNNING : phase_of(state),
                               hold_of(task, state), true);
    if (!account || account->has_exited || !settings->epoch)
        return 0;
    // A thread that has been woken and gets no CPU is news again.
    __u32 mark = settings->epoch << 1 | (state == 0);
    if (account->reported != mark || state == 0)
        report(context->meta->seq, task, account, settings, mark);
    return 0;
}
