// Where a function ends, found by decoding it. A return probe would be simpler, but it replaces the
// return address, which kills Go programs and C++ programs that throw. And a breakpoint anywhere
// but on an instruction's first byte corrupts the code, so no probe goes where we cannot decode.
#pragma once

#include "profiler/runtimes/probes/instructions.h"

enum exit_kind {
    EXIT_OWN,     // the function's own return, or its jump to another
    EXIT_SHARED,  // a return of a function that it jumps to, which may have other callers
    EXIT_LANDING, // in a caller, just after the call
    EXIT_AGAIN,   // a jump back to the entry: the next entry is no new call
};

struct exit {
    uint64_t address;
    enum exit_kind kind;
    unsigned condition; // for instructions_condition_holds; 0 for always
    unsigned skipped;   // for a landing, the bytes between the return address and `address`
};

// Appends to `exits` (struct exit) where calls of `functions` (struct binary_symbol) end, following
// cold parts and tail calls. If some code cannot be decoded or probed, or a tail call leads through
// a pointer or into another file, it sets `escapes` and adds exits_of_callers.
bool exits_of_calls(struct binary *binary, const GArray *functions, GArray *exits, bool *escapes,
                    GError **error);

// Appends the landings of the direct calls of `functions` in this binary, and of the functions that
// jump to them. Returns whether there were any.
bool exits_of_callers(struct binary *binary, const GArray *functions, GArray *exits);

// Appends where control leaves the functions' own code, a tail call counting as a return. False
// if there is no such place, or if some cannot be found or probed.
bool exits_of_code(struct binary *binary, const GArray *functions, GArray *exits);

// Appends the direct calls of `callees` in `functions`.
void exits_at_calls(struct binary *binary, const GArray *functions, const GArray *callees,
                    GArray *exits);

// The landing for a return address. False unless decoding shows that it follows a call.
bool exits_landing(struct binary *binary, uint64_t return_address, struct exit *landing);
