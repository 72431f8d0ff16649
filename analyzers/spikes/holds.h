// Sorts the steps of a path by what held the thread up.
#pragma once

#include "analyzers/spikes/path.h"

enum hold_kind {
    HOLD_UNKNOWN,
    HOLD_CODE,
    HOLD_DISK,
    HOLD_PIPE,
    HOLD_PEER,
    HOLD_CLIENT, // the service's own client, which is slow to send or to receive
    HOLD_CHILD,
    HOLD_TIMER,
    HOLD_LOCK, // or anything else in user space by which one thread waits for another
    HOLD_KERNEL_LOCK,
    HOLD_IDLE,     // only of a holder: it was waiting for work, with the lock still held
    HOLD_DEADLOCK, // likewise: it was itself waiting for one of those that waited for it
    HOLD_TASK, // likewise: it is a task with no thread, and `on` is its activity's name, if known
    // These hold up a thread from outside, whatever it was doing.
    HOLD_CPU,
    HOLD_QUOTA,
    HOLD_PAUSE,
    HOLD_FREEZE,
    HOLD_KIND_COUNT,
};

// What one thread was doing for most of some time. Any part but `kind` may be unknown.
struct hold {
    enum hold_kind kind;
    int64_t ns;
    uint32_t thread_id, stack_id;
    uint16_t kinds;        // as in struct segment
    const char *on, *file; // as in struct waited_on
    const char *other;     // the name of the task outside, or the child, that it waited for
    const char *syscall;
    const struct stop *stop;
    uint32_t paused_id; // the process that `stop` is of, since a log names no thread
    bool is_of_task;    // and its thread means nothing
};

// Whether it is work or what keeps a thread from it, and so no wait for news or for a time to come.
bool hold_is_work(const struct hold *hold);

// `own` is what the path's first thread was doing in a step of the delay `span`. If it waited for
// another thread, `holder` is what the last of that chain was doing; else it is all zero.
void holds_of_step(struct analysis *analysis, const struct path_step *step, struct span span,
                   struct hold *own, struct hold *holder);
