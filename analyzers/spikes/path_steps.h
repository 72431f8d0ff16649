// What a single thread's state says as a step of a path.
#pragma once

#include "analyzers/tally.h"
#include "analyzers/timeline/task_waits.h"
#include "analyzers/timeline/timeline.h"

enum path_state { PATH_UNATTRIBUTED, PATH_RUNNING, PATH_RUNNABLE, PATH_ASLEEP, PATH_FROZEN };
extern const char *const path_state_names[];

// Why the path goes no further than a step's thread.
enum path_end {
    PATH_END_UNKNOWN,    // no evidence, or a sleep or a wait for a CPU whose end nothing explains
    PATH_END_CODE,       // it ran
    PATH_END_PAUSE,      // its process stood still for `stop`
    PATH_END_FREEZE,     // it was stopped from outside
    PATH_END_RIVAL,      // `wait` names the thread or the outsider that had its CPU
    PATH_END_QUOTA,      // a CPU quota held it back
    PATH_END_TIMER,      // it slept until a timer or a timeout
    PATH_END_DEVICE,     // until an interrupt, or a kernel worker that stands for a device
    PATH_END_OUTSIDER,   // until a process outside the target, which `wait` names, woke it
    PATH_END_IDLE_WAKER, // the thread that woke it in the end was then waiting for new work
    PATH_END_NOT_YET,    // it was still asleep when last seen
    PATH_END_CYCLE,      // it waited for a thread that waited for it
    PATH_END_TASK, // it is a task's wait for a runtime's lock, and the step is its holder's if that
                   // is known
};

// One thread's wait for another. Links form a tree, whose roots are waits of the first thread.
struct path_link {
    int64_t start_ns, end_ns; // the part of the wait that it explains
    uint32_t thread_id, stack_id;
    const char *on;               // as in a step
    const struct long_wait *wait; // NULL if it was too short for a row
    uint32_t waker_id;            // the thread that it waited for
    uint32_t waker_stack_id;      // where that one ended the wait; 0 if unknown
    const struct path_link *from; // the wait of the thread that waited for this one; may be NULL
    int64_t unbroken_ns;          // how long the waker is known to have kept it at a stretch; or 0
};

struct path_step {
    int64_t start_ns, end_ns;
    uint32_t process_id, thread_id;
    const char *name; // the thread's; may be NULL
    enum path_state state;
    enum path_end end;
    // What it waited for: "disk", "pipe", "127.0.0.1:5432", "mmap_lock", a task's name. May be
    // NULL.
    const char *on;
    const char *syscall; // that it was in; NULL if none or unknown
    uint32_t stack_id;   // where it waited, or mostly ran; 0 if unknown
    uint16_t kinds;      // as in struct segment
    bool estimated;      // likewise: the time is from totals, and its place is made up
    // The row of its wait, whole, which has the resource, the system call and who ended it. NULL if
    // it ran, or the wait has no row, as under the perf engine. For PATH_END_OUTSIDER it may be
    // that of a thread ahead in the same queue.
    const struct long_wait *wait;
    uint32_t waker_id;            // the thread that it slept for, where that explains nothing; or 0
    const struct stop *stop;      // for PATH_END_PAUSE; else NULL
    const struct task_wait *task; // for PATH_END_TASK; else NULL
    const struct path_link *link; // the wait for this thread; NULL if it is the first thread
};

// All but its times and its link. `segment` is one of the thread's, or NULL for no evidence.
struct path_step path_step_of(const struct recording *recording, uint32_t thread_id,
                              const struct segment *segment);

// The step of a sleep that has a row, for a time in which it waited for `release` to end: see
// releases_next. It has a `waker_id` if the path may go on.
struct path_step path_step_until(const struct recording *recording, struct path_step step,
                                 const struct segment *segment, const struct long_wait *release);

// For a thread whose process stood still throughout `span`: the step with which the span begins, up
// to the end of that phase of the pause. O(log n).
struct path_step path_step_in_pause(struct analysis *process, uint32_t thread_id, struct span span);

// Adds exactly a step's time to a tally of charges (see pauses/attribution.h): a run by its clock
// samples, a wait to its stack, a pause as its attribution divides it.
void path_step_charge(struct analysis *analysis, const struct path_step *step,
                      struct tally *charges);

// Gives a run or a pause, once its length is settled, the stack that has most of its time.
void path_step_find_stack(struct analysis *analysis, struct path_step *step);
