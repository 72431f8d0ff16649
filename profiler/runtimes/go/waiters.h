// One look at the goroutines that wait for a sync.Mutex or a sync.RWMutex. Other waits use the same
// semaphores, so a waiter's stack has to tell.
#pragma once

#include "profiler/runtimes/go/mutex_waits.h"
#include "profiler/runtimes/go/semaphores.h"

// What a waiter's stack says.
struct go_stack {
    enum { GO_TORN, GO_OTHER, GO_MUTEX, GO_WRITER, GO_READER } waits_as;
    uint32_t id;
};

typedef struct go_stack waiters_unwinder(void *data, const struct capture *capture);

struct waiters;

struct waiters *waiters_new(struct semaphores semaphores, waiters_unwinder *unwind, void *data);
void waiters_free(struct waiters *waiters);

// Who waits now (struct sighting), until the next call; NULL and errno if the process cannot be
// read. A waiter that `waits` recalls is not unwound again. Those that are too many, or too quick,
// to be read are only counted, with the stack of another.
const GArray *waiters_take(struct waiters *waiters, const struct mutex_waits *waits,
                           int64_t time_ns);

// The lock that a semaphore is part of; 0 if none has been seen to be waited for.
uint64_t waiters_lock_of(const struct waiters *waiters, uint64_t semaphore);
// How many waiters it has had to count in that way for being too quick.
uint64_t waiters_torn(const struct waiters *waiters);

void waiters_forget_stacks(struct waiters *waiters);
