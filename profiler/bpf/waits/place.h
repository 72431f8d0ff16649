// Takes a thread's place: its registers, chains and stack, and what it waits on. A thread is read
// either by itself, or by a sweep while it is off its CPU.
#pragma once

#include "profiler/bpf/arch.h"
#include "profiler/bpf/python.h"
#include "profiler/bpf/waits/descriptor.h"
#include "profiler/bpf/waits/state.h"

#define TRACING_FRAMES 8
#define STACK_PAGES (DRAFT_TAIL_BYTES / PAGE_BYTES + 2)
#define GO_STACK_UNIT_BYTES 2048
#define OUTERMOST_FRAME_BYTES 64
// An iterator's buffer has eight pages.
#define SWEEP_TAIL_BYTES (31 * 1024)

enum reader { READER_SELF, READER_SWEEP };

WAITS_INLINE bool read_memory(enum reader reader, struct task_struct___waits *task, void *to,
                              __u64 bytes, __u64 address)
{
    if (reader == READER_SELF)
        return bpf_probe_read_user(to, bytes, (void *)address) == 0;
    return bpf_copy_from_user_task(to, bytes, (void *)address, (void *)task, 0) == 0;
}

// The chain is the first thing in the tail.
WAITS_INLINE void read_kernel_chain(void *context, struct draft *draft, enum reader reader,
                                    struct task_struct___waits *task)
{
    const __u32 room = PLACE_KERNEL_FRAMES * sizeof(__u64);
    long bytes = reader == READER_SELF ? bpf_get_stack(context, draft->tail, room, 0)
                                       : bpf_get_task_stack((void *)task, draft->tail, room, 0);
    draft->used_bytes = bytes > 0 ? bytes : 0;
    draft->message.place.kernel_frames = draft->used_bytes / sizeof(__u64);
}

WAITS_INLINE void count_own_frames(struct draft *draft)
{
    const __u64 *chain = (const __u64 *)draft->tail;
    for (__u32 i = 0; i < TRACING_FRAMES && frame_role_at(chain[i]) == FRAME_TRACING; i++)
        draft->message.place.own_frames = i + 1;
}

// A register may hold a small number instead, and a read of that is a fault, which takes long.
WAITS_INLINE bool may_be_pointer(__u64 value)
{
    return value >> 20 != 0 && value >> 63 == 0 && value % sizeof value == 0;
}

WAITS_INLINE void read_user_chain(void *context, struct draft *draft)
{
    if (!may_be_pointer(draft->message.place.registers[PLACE_FP]))
        return;
    long bytes = bpf_get_stack(context, draft_end(draft), PLACE_USER_FRAMES * sizeof(__u64),
                               BPF_F_USER_STACK);
    if (bytes <= 0)
        return;
    draft->used_bytes += bytes;
    draft->message.place.user_frames = bytes / sizeof(__u64);
}

// No frame lies above the first thread's arguments, nor above another thread's own storage, which
// the C library puts at the top of its stack. Neither can be in the middle of any other stack. Go's
// stacks are in its heap, and one register points to their bounds.
WAITS_INLINE __u64 stack_bytes_in_use(const struct place *place, enum reader reader,
                                      struct task_struct___waits *task, __u64 limit)
{
    __u64 sp = place->registers[PLACE_SP], goroutine = place->registers[PLACE_GOROUTINE];
    __u64 arguments = task->mm->start_stack + OUTERMOST_FRAME_BYTES;
    __u64 bytes = lesser(arguments - sp, thread_pointer_of(task) - sp - 1) + 1;
    struct {
        __u64 low, high;
    } bounds;
    if (bytes > limit && may_be_pointer(goroutine) &&
        read_memory(reader, task, &bounds, sizeof bounds, goroutine) && bounds.low < sp &&
        sp < bounds.high && (bounds.high - bounds.low) % GO_STACK_UNIT_BYTES == 0)
        bytes = bounds.high - sp;
    return lesser(bytes, limit);
}

// Each read is all or nothing, so each page is one.
WAITS_INLINE void read_stack(struct draft *draft, enum reader reader,
                             struct task_struct___waits *task, __u64 limit)
{
    volatile struct place *place = &draft->message.place;
    __u64 room = (reader == READER_SELF ? DRAFT_TAIL_BYTES : SWEEP_TAIL_BYTES) - draft->used_bytes;
    __u64 sp = place->registers[PLACE_SP];
    __u64 wanted =
        stack_bytes_in_use(&draft->message.place, reader, task, lesser(limit, room)) / 8 * 8;
    for (int page = 0; page < STACK_PAGES; page++) {
        __u64 done = place->stack_bytes;
        __u64 bytes = lesser(wanted - done, PAGE_BYTES - (sp + done) % PAGE_BYTES);
        barrier_var(bytes);
        if (bytes == 0 || bytes > PAGE_BYTES ||
            !read_memory(reader, task, draft_end(draft), bytes, sp + done))
            return;
        place->stack_bytes = done + bytes;
        draft->used_bytes += bytes;
    }
}

// What comes before them in the tail is under a page.
WAITS_INLINE void read_python_frames(struct draft *draft, enum reader reader,
                                     struct task_struct___waits *task)
{
    const struct python_layout *layout = python_layout_of((void *)task);
    __u64 used_bytes = draft_used_bytes(draft);
    if (!layout || used_bytes > PAGE_BYTES)
        return;
    __u32 bytes = python_take(layout, (void *)task, reader == READER_SELF,
                              (void *)(draft->tail + (used_bytes & ~7)));
    draft->message.place.python_bytes = bytes;
    draft->used_bytes += bytes;
}

WAITS_INLINE int find_descriptor(enum reader reader, struct task_struct___waits *task,
                                 const struct place *place, const struct wait_options *options)
{
    __u64 number = (__u32)place->syscall, first = place->registers[PLACE_FIRST_ARGUMENT];
    barrier_var(number);
    enum descriptor_rule rule = number < SYSCALL_LIMIT ? options->descriptor_rules[number] : 0;
    int descriptor = rule == DESCRIPTOR_FIRST ? (int)first : -1;
    if (rule == DESCRIPTOR_POLLED && (__u32)place->registers[PLACE_SECOND_ARGUMENT] == 1 &&
        !read_memory(reader, task, &descriptor, sizeof descriptor, first))
        return -1;
    return descriptor;
}

// The draft's tail is empty, or has the kernel's chain. `account` is NULL for a thread that is not
// waiting. Without `reads_memory`, the process's memory is left alone.
WAITS_INLINE void take_place(void *context, struct draft *draft, enum reader reader,
                             struct task_struct___waits *task, const struct account *account,
                             bool reads_memory)
{
    struct place *place = &draft->message.place;
    const struct wait_options *options = &parameters.options;
    // An account outlives its process's part in the target.
    if (!task->mm || !is_target((void *)task)) {
        draft->used_bytes = 0;
        return;
    }
    place->is_known = true;
    read_registers(task, place);
    if (!options->kernel_chain)
        draft->used_bytes = place->kernel_frames = 0;
    else if (account)
        read_kernel_chain(context, draft, reader, task);
    if (reader == READER_SELF && options->kernel_chain)
        count_own_frames(draft);
    if (reader == READER_SELF && options->user_chain)
        read_user_chain(context, draft);

    place->descriptor = -1;
    if (account) {
        draft->message.lock_kind = account->lock_kind;
        place->waits_for_io = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
        if (reads_memory)
            place->descriptor = find_descriptor(reader, task, place, options);
        if (place->descriptor >= 0 && read_descriptor(draft, task) == account->lock_address &&
            account->lock_kind)
            draft->message.lock_kind = LOCK_KIND_INODE;
    }
    if (reads_memory)
        read_python_frames(draft, reader, task);
    // A sweep has no chain of frame pointers, and follows them through the copy.
    if (reads_memory)
        read_stack(draft, reader, task,
                   reader == READER_SELF ? options->stack_bytes : options->sweep_stack_bytes);
}
