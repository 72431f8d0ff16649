// How to get from a frame to its caller, at one address of code. The CFA (canonical frame address)
// is the caller's stack pointer.
#pragma once

#include "profiler/arch/arch.h"

enum rule_kind {
    RULE_UNSET,
    RULE_SP,        // the CFA is the stack pointer plus `cfa_offset`
    RULE_FP,        // the CFA is the frame pointer plus `cfa_offset`
    RULE_GO,        // as RULE_SP, and the frame pointer is saved if it points into this frame
    RULE_SIGNAL,    // the interrupted registers are `cfa_offset` above the stack pointer
    RULE_COMPLEX,   // the call frame information needs libunwind
    RULE_OUTERMOST, // there is no caller
    RULE_OPAQUE,    // the caller cannot be found
};

enum rule_flag {
    RULE_INTERRUPTS = 1,     // the caller made no call, but was interrupted at its pc
    RULE_CLOBBERS = 2,       // nothing is known of the registers that `saved` does not list
    RULE_ASSUMED = 4,        // nothing says that this is right
    RULE_JIT = 8,            // it is the convention of JIT compilers
    RULE_STARTS_THREAD = 16, // the C library calls main, or a thread's function, from here
    // RULE_SP, with the return address in the frame and none of the first four flags.
    RULE_PLAIN = 32,
    RULE_SAVES = 64, // with RULE_PLAIN: some of `saved` is not SAVED_SAME
};

// In `saved`: the caller's value is still in the register. In `return_offset`: it is in the link
// register.
#define SAVED_SAME 0

struct rule {
    int32_t cfa_offset;
    int16_t return_offset;             // of the return address, from the CFA
    int16_t saved[CALLEE_SAVED_COUNT]; // likewise for each of arch.callee_saved
    uint8_t kind, flags;
};

// Whether the caller's frame pointer is saved just below the return address.
static inline bool rule_has_record(const struct rule *rule)
{
    return rule->return_offset < 0 && rule->saved[0] == rule->return_offset - 8;
}

// A frame that begins with the caller's frame pointer, to which its own points.
#define RULE_FRAME_POINTER(extra_flags)                                                            \
    ((struct rule){16, -8, {-16}, RULE_FP, RULE_CLOBBERS | (extra_flags)})
// A function's first instruction.
#define PUSHED_BYTES (LINK_REGISTER < 0 ? 8 : 0) // by a call
#define RULE_AT_ENTRY(extra_flags)                                                                 \
    ((struct rule){PUSHED_BYTES, -PUSHED_BYTES, {SAVED_SAME}, RULE_SP, (extra_flags)})
