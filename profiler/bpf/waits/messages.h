// What the scheduler's programs and the recorder say to each other. Times are on CLOCK_MONOTONIC,
// and ids are those of the recorder's pid namespace. It compiles for the kernel and as plain C.
#pragma once

#include "profiler/bpf/ids.h"

#include <linux/types.h>
#include <stdbool.h>

#ifdef __bpf__
// The verifier checks such a function once, and not again for each call. It takes any pointer to be
// NULL until it is tested.
#define WAITS_FUNCTION __attribute__((noinline))
#else
#define WAITS_FUNCTION static inline
#endif
#define WAITS_INLINE static inline __attribute__((always_inline))

#define WAIT_CEILING_NS 10000000ULL // what lasts this long is always reported
#define LOCK_FLOOR_NS 100000ULL     // a shorter wait for a kernel lock is only counted
#define WAIT_STEPS 8
#define LOCK_BUCKETS 40 // the nth is of lengths from 2^n nanoseconds
#define SYSCALL_LIMIT 512
#define TASK_NAME_BYTES 16
#define PLACE_REGISTERS 34
#define PLACE_KERNEL_FRAMES 64
#define PLACE_USER_FRAMES 127
#define PLACE_NAME_BYTES 256

// The thresholds that may be set, rising.
WAITS_INLINE __u64 wait_step_ns(__u32 step)
{
    const __u64 us = 1000;
    return step == 0   ? 0
           : step == 1 ? 100 * us
           : step == 2 ? 200 * us
           : step == 3 ? 500 * us
           : step == 4 ? 1000 * us
           : step == 5 ? 2000 * us
           : step == 6 ? 5000 * us
                       : WAIT_CEILING_NS;
}

// What the recorder changes as it goes.
struct wait_settings {
    __u64 threshold_ns;
    __u64 granted_rows;    // since the start, for waits under the ceiling; then the brake comes on
    __u64 bucket_ns;       // how long a thread's totals gather
    __u64 waker_period_ns; // the mean time between two wakers' stacks, for sleeps of like length
    __u64 overdue_ns;      // a sweep reports what has gone on for this long
    __u32 sample_shift;    // shorter sleeps are sampled every 2^this nanoseconds
    __u32 epoch;           // a sweep reports a wait once in each; in epoch 0, none
};

// What a system call's first argument says of the descriptor that it waits on.
enum descriptor_rule { DESCRIPTOR_NONE, DESCRIPTOR_FIRST, DESCRIPTOR_POLLED };

// What it says once.
struct wait_options {
    __u32 stack_bytes, sweep_stack_bytes; // the most to copy
    bool kernel_chain, user_chain;
    __u8 descriptor_rules[SYSCALL_LIMIT];
};

struct wait_parameters {
    struct wait_settings settings;
    struct wait_options options;
};

enum lock_kind {
    LOCK_KIND_NONE,
    LOCK_KIND_MMAP,
    LOCK_KIND_INODE,
    LOCK_KIND_MUTEX,
    LOCK_KIND_RWSEM,
    LOCK_KIND_RT_MUTEX,
    LOCK_KIND_PERCPU,
    LOCK_KIND_SEMAPHORE,
    LOCK_KIND_COUNT,
};

// Running totals of every wait, reported or not, by the highest step that it reached.
struct wait_tally {
    __u64 waits[WAIT_STEPS];
    __u64 asleep_ns[WAIT_STEPS];
    __u64 charged_rows; // against `granted_rows`
};

// Likewise of every wait for a kernel lock.
struct lock_tally {
    struct lock_bucket {
        __u64 count, total_ns;
    } buckets[LOCK_KIND_COUNT][LOCK_BUCKETS];
};

enum phase { PHASE_RUNNING, PHASE_PREEMPTED, PHASE_ASLEEP, PHASE_UNINTERRUPTIBLE };
enum hold { HOLD_NONE, HOLD_SIGNAL, HOLD_TRACER, HOLD_FREEZER };
enum woken_by { WOKEN_BY_UNKNOWN, WOKEN_BY_TASK, WOKEN_BY_INTERRUPT, WOKEN_BY_TIMER };

// A waker or a rival: a thread of the target, a process outside it, or with neither tid nor name,
// nobody.
struct other_task {
    __u32 tid;
    __u32 pid; // an outsider's; 0 if the recorder's namespace has none for it
    char name[TASK_NAME_BYTES];
};

// A thread's running totals at an instant.
struct totals {
    __u64 time_ns, cpu_ns, runqueue_ns, switches;
    __u64 preempted_ns; // the part of `runqueue_ns` that is known to have followed no sleep
};

// A time off the CPU: asleep from `start_ns` to `ready_ns`, and then runnable.
struct absence {
    __u64 start_ns, ready_ns, end_ns;
    __u64 woken_ns;  // when its waker called for it; 0 if that is unknown
    __u64 sample_ns; // if not 0, its sleep was picked as a sample at this instant
    __u64 sample_weight_ns;
    struct other_task waker;
    __u8 phase, hold, woken_by;
    bool is_found;    // it had begun when the thread was first seen
    bool is_reported; // a sweep told of it as it went on
    bool goes_on;     // and this is that report
    bool resumes;     // see account_resumes_wait
};

enum message_type {
    MESSAGE_TOTALS, // a struct totals_message
    MESSAGE_GAP,    // likewise: the thread's switches were missed from `run.time_ns` to `to`
    MESSAGE_WAIT,   // the rest are a struct wait_message
    MESSAGE_LOCK,   // its absence is the wait for the lock, asleep or not
    MESSAGE_WAKER,  // the thread's place as it woke another, at `time_ns`
};

struct message {
    struct ids ids;
    __u64 time_ns;
    __u32 bytes; // with all that follows
    __u32 type;
};

struct totals_message {
    struct message head;
    struct totals from, run, to; // `run` is where a long run began; if none did, its time is 0
    __u64 awake_ns;              // as in struct account, at `to`; 0 if unknown
    __u32 ends_turn;             // that was long ago, and it now goes to sleep
    __u32 is_routine;            // it is sent only because its bucket was full
};

// What a descriptor refers to.
struct file_facts {
    __u32 magic; // of its file system
    __u16 mode;
    __u16 family, port; // a socket's: the other end if it connected, else its own
    bool listens, is_accepted;
    bool name_is_cut;
    __u8 address[16];
};

// Where a thread stands. These follow it, each padded to 8 bytes: the kernel's chain, the chain of
// frame pointers, the file's name, a struct python_stack, and the stack. A path is its parts from
// the last, each with a NUL.
struct place {
    __u64 registers[PLACE_REGISTERS]; // in the order of arch.perf_order
    __s32 syscall, descriptor;        // or -1
    __u32 kernel_frames, user_frames, name_bytes, python_bytes, stack_bytes;
    __u32 own_frames; // the first of the kernel's, which are the program's that took them
    bool is_known;    // else none of this is
    bool waits_for_io;
    struct file_facts file; // `magic` is 0 for none
};

struct wait_message {
    struct message head;
    __u64 judged_ns;    // the threshold that it was judged by
    __u64 threshold_ns; // and the one that holds from now on, if the brake has raised that; else 0
    __u64 throttled_ns; // a running total, of the thread's cgroup and those above it
    struct absence absence;
    struct other_task rival;
    __u32 lock_kind; // of the kernel lock that it waited for
    __u32 woken_tid; // of MESSAGE_WAKER
    struct place place;
};
