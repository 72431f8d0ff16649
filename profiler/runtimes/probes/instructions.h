// Machine code, as far as probing needs it.
#pragma once

#include "profiler/stacks/elf/binary.h"

enum flow {
    FLOW_ON,
    FLOW_NOP,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_JUMP,
    FLOW_INDIRECT, // a jump through a pointer
    FLOW_SWITCH,   // and one that is known to use a jump table
};

// One instruction.
struct step {
    uint64_t address, target; // the target of a direct jump or call
    enum flow flow;
    unsigned condition; // of a jump; 0 for always
    bool unprobeable;   // the kernel refuses a probe on it, or may carry it out wrongly
    bool is_cheap;    // the kernel emulates it at a probe, which costs far less than a single step
    bool keeps_stack; // it goes on to the next, with the stack pointer as it was
    bool is_inert;    // and, at a function's entry, with the arguments as they were
};

struct trap {
    uint8_t bytes[4];
    size_t size;
};

// What the kernel puts in place of an instruction's first bytes.
extern const struct trap instructions_breakpoint;

// Whether the binary's code is of this architecture. Nothing of any other can be decoded.
bool instructions_are_native(struct binary *binary);

// The instruction at `address`, on trust that one begins there. False outside the file's code.
bool instructions_decode_one(struct binary *binary, uint64_t address, struct step *step);
// Every instruction of the function (struct step), or NULL if some cannot be decoded for sure.
GArray *instructions_decode(struct binary *binary, const struct binary_symbol *function);
// The instruction that begins at `address`, or NULL.
const struct step *instructions_at(const GArray *steps, uint64_t address);
// Whether one of the instructions may jump to `address`.
bool instructions_may_jump_to(const GArray *steps, uint64_t address);

bool function_contains(const struct binary_symbol *function, uint64_t address);
// Whether one of `functions` (struct binary_symbol) begins at `address`.
bool functions_have_entry(const GArray *functions, uint64_t address);

// The addresses (uint64_t) just after all that looks like a direct FLOW_CALL or FLOW_JUMP to one of
// `functions`. Some may lie inside other instructions.
GArray *instructions_find_branches(struct binary *binary, const GArray *functions, enum flow flow);

// The register that decides a jump, as an operand's fetch. NULL if a probe cannot read it.
const char *instructions_condition_fetch(unsigned condition);
// Whether the jump is taken, given that register just before it.
bool instructions_condition_holds(unsigned condition, uint64_t flags);

// Each architecture implements the rest, which works on bytes, and the breakpoint and conditions
// above.

#define BRANCH_OVERLAP_BYTES 4 // pieces of code that overlap by this much hide no direct branch

// Fills the empty `steps` until an instruction cannot be decoded. Returns whether that took all
// bytes.
bool decoder_decode(const uint8_t *bytes, size_t size, uint64_t address, GArray *steps);

// False if there are signs that some of a whole function's `steps` were made of data.
bool decoder_is_sound(const GArray *steps, const struct binary_symbol *function,
                      const uint8_t *bytes);

// As instructions_find_branches, for one piece of code.
void decoder_find_branches(const uint8_t *bytes, size_t size, uint64_t address, enum flow flow,
                           const GArray *functions, GArray *ends);
