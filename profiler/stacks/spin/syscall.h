// Which system call a thread is in. Its number is sought in the code, since a sample may lack that
// register, or have the result there.
#pragma once

#include "profiler/stacks/spin/disassembly.h"

#include <sys/syscall.h>

#define SYSCALL_NONE (-1)
#define SYSCALL_OTHER INT_MAX

// SYS_futex, SYS_sched_yield, SYS_nanosleep or SYSCALL_OTHER for a thread that is in such a call or
// just back from it; else SYSCALL_NONE.
int syscall_number(struct disassembly *disassembly, const struct capture *capture,
                   const struct trace *trace);
