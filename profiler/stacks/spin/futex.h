// Threads in system calls, and in futex waits above all.
#pragma once

#include "profiler/stacks/spin/listing.h"

#define SYSCALL_OTHER INT_MAX

// SYS_futex, SYS_sched_yield, SYS_nanosleep or SYSCALL_OTHER for a thread that is in such a call or
// just back from it, and -1 for one that is not. The kernel has overwritten the number, so it is
// sought in the code.
int syscall_number(struct listing *listing, const struct capture *capture,
                   const struct trace *trace);

// For a thread in a futex call: the word that it waits on, or 0 if the call is not a wait.
uint64_t futex_waited_on(const struct capture *capture);
bool futex_has_timeout(const struct capture *capture);

// A read-write lock of glibc's has its waiters sleep on other words than the one that it is taken
// by, in a loop that is too long to follow, so it alone is known by name.
enum rwlock_call { RWLOCK_NONE, RWLOCK_LOCK, RWLOCK_UNLOCK };
enum rwlock_call rwlock_call_of(const struct trace *trace);
// The lock, which begins with the word that it is taken by, for a word that its waiters sleep on.
uint64_t rwlock_of_futex(uint64_t word);

// Whether such a thread, once woken, will try to take that word and otherwise wait again.
bool futex_is_lock(struct listing *listing, const struct capture *capture,
                   const struct trace *trace);
