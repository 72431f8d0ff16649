// Names what a sleeping thread waited on.
#pragma once

#include "analyzers/timeline/lane.h"

// How a thread sleeps, as far as that bears on whether it may be waiting for new work.
enum way {
    WAY_UNKNOWN,
    WAY_ERRAND, // it cannot be: on a disk, a lock, a write, or a socket that it connected
    WAY_CLIENT, // reading an accepted socket
    WAY_ACCEPT, // on a listening socket
    WAY_EPOLL,  // on a standing set of descriptors, or an io_uring
    WAY_POLL,
    WAY_INPUT, // reading a pipe, a message queue, a terminal, or it is not known what
    WAY_FUTEX, // or a semaphore
    WAY_TIMER,
    WAY_EVENT, // for a child or a signal
};

struct waited_on {
    enum resource_kind kind; // RESOURCE_OTHER for a lock in user space, a poll, or the unknown
    // The JSON's `on`: "disk", "pipe", "timer", "child", "signal", "file lock", "lock", "futex",
    // "poll", "client", a peer's or a listener's address ("127.0.0.1:5432"; "socket" if unknown), a
    // kernel lock ("mmap_lock"), the name of the thread that ended a poll. NULL if unknown.
    const char *name;
    const char *file; // the path of the file or the named pipe; NULL if none or unknown
    enum way way;
};

// For a segment of a lane that is ACTIVITY_ASLEEP. It goes by the wait's row, and failing that by
// the kernel's or the C library's frames. The strings last as long as the recording. O(depth).
struct waited_on waited_on(const struct recording *recording, const struct segment *segment);

// By a row alone. O(1).
struct waited_on waited_on_by_row(const struct recording *recording, const struct long_wait *wait);
// By a stack alone. O(depth).
struct waited_on waited_on_by_stack(const struct recording *recording, uint32_t stack_id);

// Whether a process that the waiter's own had started woke it.
bool wait_ended_by_child(const struct recording *recording, const struct long_wait *wait);
