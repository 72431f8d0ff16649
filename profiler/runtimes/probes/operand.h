// A value that a probe reads when it fires: a register, a word of memory or a constant. Runtime
// files spell one as USDT notes do, and the kernel wants it spelt in its own way.
#pragma once

#include "profiler/stacks/stacks.h"

struct operand {
    char fetch[40]; // as uprobe_events spells it, with no type: "+112(%sp)"
    int bytes;      // how many of the 8 that are fetched belong to it
    bool is_signed;
};

// What pairing needs of the processor, in the kernel's spelling.
struct call_fetches {
    const char *pc, *sp;
    const char *return_address; // at a function's first instruction, and as it leaves
    int return_pops;            // how far a return raises the stack pointer
};

extern const struct call_fetches call_fetches;
extern const char operand_examples[]; // a register and memory, for a message

// Reads "[SIZE@]WHAT". SIZE is 1, 2, 4 or 8, negative if signed. WHAT is "%eax", "8(%rdi)" or "$5"
// on x86-64, and "w0", "[x0, 8]" or "5" on arm64. Or it is "argN", which counts from 0 in
// `usdt_arguments` (a note's list), or if that is NULL among the arguments of a C call. False for
// anything else.
bool operand_parse(const char *text, const char *usdt_arguments, struct operand *operand);

// Fetches 8 bytes as the kernel would, from a thread's registers and the copy of its stack. False
// for other memory.
bool operand_fetch(const char *fetch, const struct capture *capture, uint64_t *fetched);

// Whether `fetch` is of memory, and if so at what distance from which register, by DWARF number.
bool operand_in_memory(const char *fetch, int *base, int64_t *displacement);

// The operand's value, given the 8 bytes that were fetched.
int64_t operand_value(const struct operand *operand, uint64_t fetched);

// Each architecture implements the rest, and the constants above: how the assembler and the kernel
// spell registers and memory.

// Reads a register, memory or a constant, with no size before it. A register may begin with "%".
bool operand_parse_place(const char *text, struct operand *operand);

// The DWARF number of a fetch's register. `name` ends at a bracket if there is one.
int operand_register_number(const char *name);
