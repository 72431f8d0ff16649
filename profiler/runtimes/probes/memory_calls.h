// The calls with which a binary maps and protects memory, and the constants that it passes them.
#pragma once

#include "profiler/stacks/elf/binary.h"

#define MEMORY_CALL_ARGUMENTS 4

struct memory_call {
    uint64_t function; // the address of the one that makes it
    int number;        // SYS_mmap, SYS_mprotect or SYS_mremap
    // 0 where one is not a constant. Jumps are ignored, so a constant may be one of several.
    uint64_t arguments[MEMORY_CALL_ARGUMENTS];
};

// Those (struct memory_call) that it makes through the C library's functions, through `syscall` or
// with the instruction itself. Each function's are together. It reads all the binary's code.
GArray *memory_calls_find(struct binary *binary);
