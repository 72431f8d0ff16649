// Where each thread's frames end. The kernel's copy of a stack goes on into the thread's local
// storage or the environment, which is often most of it, and that part need not be queued.
// One thread may learn while another trims.
#pragma once

#include "profiler/events/record.h"

struct stack_ends;

// Free it with g_free.
struct stack_ends *stack_ends_new(void);

// `entry_sp` is the stack pointer of a sample's outermost frame, or 0 if that was not reached. It
// is believed once several samples in a row agree, and no longer as soon as one does not, as when a
// thread moves between coroutines. A wrong belief may cut the stacks already queued, so after each
// it takes many more samples.
void stack_ends_learn(struct stack_ends *ends, pid_t tid, uint64_t entry_sp);

// Lowers `stack_bytes` if the thread's frames are known to end inside the copy.
void stack_ends_trim(const struct stack_ends *ends, struct capture *capture);
