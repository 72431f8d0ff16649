// Reads which goroutines are parked on Go's semaphores, as those that wait for a sync.Mutex are.
// They park without a system call, so the kernel knows nothing of them. The table changes while it
// is read, and every walk is bounded.
#pragma once

#include "profiler/stacks/stacks.h"

#define SEMAPHORE_BUCKETS 251
#define GOROUTINE_STACK_BYTES 16384

// Where a version keeps a waiter's fields, in bytes.
struct go_version {
    int first_minor, last_minor;
    uint8_t address, next_waiter;
};

// NULL if it is not known. `name` is as in "go1.22.3".
const struct go_version *go_version_find(const char *name);

struct semaphores {
    pid_t pid;
    uint64_t table; // runtime.semtable
    const struct go_version *version;
    size_t bucket_bytes; // with its padding
};

// One in the queue of a semaphore.
struct go_waiter {
    uint64_t goroutine, semaphore;
    uint64_t next;     // in the same queue, or 0
    uint64_t lower[2]; // if it is the first there: the first waiters of other semaphores, or 0
};

struct semaphore_bucket {
    uint64_t first; // a waiter, or 0
    uint32_t count; // of all the waiters that it leads to
};

// False and errno if the process has gone, or may not be read.
bool semaphores_read(const struct semaphores *semaphores,
                     struct semaphore_bucket buckets[SEMAPHORE_BUCKETS]);

// False if it has left its queue.
bool semaphores_read_waiter(const struct semaphores *semaphores, uint64_t address,
                            struct go_waiter *waiter);

// Sets the registers and the stack of `capture`, which then points into `stack`. False if the
// goroutine has run meanwhile.
bool semaphores_read_stack(const struct semaphores *semaphores, const struct go_waiter *waiter,
                           uint8_t stack[GOROUTINE_STACK_BYTES], struct capture *capture);
