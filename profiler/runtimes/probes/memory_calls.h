// The calls with which a binary maps and protects memory, and the constants that it passes them.
#pragma once

#include "profiler/stacks/elf/binary.h"

#include <sys/syscall.h>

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

// The rest is between the search and the part of it that reads machine code.

#define LOOK_BACK_BYTES 128 // from a system call, for the instruction that loads its number
#define CALL_BYTES 6        // the longest that is searched for
#define ANY_CALL (-1)       // the function `syscall`, whose first argument is the number

struct memory_search;

static inline bool memory_search_wants(uint64_t number)
{
    return number == SYS_mmap || number == SYS_mprotect || number == SYS_mremap;
}

// The system call that the function, stub or slot at `address` makes, or ANY_CALL; else 0.
int memory_search_number(const struct memory_search *search, uint64_t address);
// Keeps a call, if its number is wanted.
void memory_search_add(struct memory_search *search, uint64_t function, uint64_t number,
                       const uint64_t *arguments);

// Each architecture implements the rest.

// The first offset in [`from`, `end`) at which such a call may begin, or else one that is not below
// `end`. `code` is at `address`, and has CALL_BYTES at each of them.
size_t memory_search_next(const struct memory_search *search, const uint8_t *code, size_t from,
                          size_t end, uint64_t address);
// Adds the calls of the function with that address and code.
void memory_search_function(struct memory_search *search, uint64_t function, const uint8_t *code,
                            size_t size);
