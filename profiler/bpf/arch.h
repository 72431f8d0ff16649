// A thread's user-mode state, as the kernel keeps it on this processor. Each header of arch/ has:
//   PLACE_*            places in `struct place.registers`
//   SYSCALL_FUTEX
//   read_registers     fills in a place's registers and its system call
//   read_futex_word    the word of the futex call that a task is in; 0 if it is in none
//   thread_pointer_of  the address of a thread's own storage
#pragma once

#if defined(__TARGET_ARCH_arm64)
#include "profiler/bpf/arch/aarch64.h"
#else
#include "profiler/bpf/arch/x86_64.h"
#endif
