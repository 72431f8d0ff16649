// The few locks of the C library that are known by name, since their code cannot be followed.
#pragma once

#include "profiler/stacks/spin/disassembly.h"

// A read-write lock of glibc's has its waiters sleep on other words than the one that it is taken
// by, in a loop that is too long to follow.
enum rwlock_call { RWLOCK_NONE, RWLOCK_LOCK, RWLOCK_UNLOCK };
enum rwlock_call libc_rwlock_call(const struct trace *trace);
// The lock, which begins with the word that it is taken by, of a waiter that sleeps for as long as
// `word` holds `value`.
uint64_t libc_rwlock_of_futex(uint64_t word, uint32_t value);

// Whether `instruction` checks the bounds of the switch on a mutex's kind in pthread_mutex_trylock,
// where that has no table. The plain kind is 0, and others fail without a look at the lock.
bool libc_checks_kind(struct disassembly *disassembly, const struct instruction *instruction);

// Whether a call is to pthread_mutex_trylock or its like. The code of a sleeper's callers is read
// without following their calls.
bool libc_tries_a_lock(struct disassembly *disassembly, const struct instruction *call);
