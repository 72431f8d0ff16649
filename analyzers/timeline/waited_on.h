// Names what a sleeping thread waited on.
#pragma once

#include "analyzers/timeline/lane.h"

struct waited_on {
    enum resource_kind kind; // RESOURCE_OTHER for a lock in user space, a poll, or the unknown
    // The JSON's `on`: "disk", "pipe", "timer", "child", "file lock", "lock", "futex", "poll", a
    // socket's address ("127.0.0.1:5432"; "socket" if unknown), a kernel lock ("mmap_lock").
    // NULL if unknown.
    const char *name;
    const char *file; // the path of the file or the named pipe; NULL if none or unknown
};

// For a segment of a lane that is ACTIVITY_ASLEEP. It goes by the wait's row, and failing that by
// the kernel's or the C library's frames. The strings last as long as the recording. O(depth).
struct waited_on waited_on(const struct recording *recording, const struct segment *segment);
