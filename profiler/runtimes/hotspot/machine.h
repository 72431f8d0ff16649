// How HotSpot lays out frames on x86-64, the only processor on which they are read.
#pragma once

#include "profiler/runtimes/hotspot/blob.h"

// An interpreted frame has these, in bytes from its frame pointer.
struct interpreter_frame {
    int callers_sp;
    int last_sp; // 0 unless it is calling another method
    int method, bytecode;
    int lowest; // of those that every frame has
    // The registers, by DWARF number, that the innermost frame has its bytecode in, and that a new
    // one has its caller's stack pointer and its return address in until they are pushed.
    int bytecode_register, callers_sp_register, return_register;
};

extern const struct interpreter_frame interpreter_frame;

// Whether the instruction before `pc` may be a call.
bool machine_follows_call(pid_t pid, uint64_t pc);

// Sets `used_bytes` and `has_callers_fp` for a compiled method that was interrupted at `pc`.
void machine_measure_frame(pid_t pid, uint64_t pc, struct place *place);

struct loop {
    uint64_t start, end;
};

// The code from the target of the first jump back to `pc` or before it, up to that jump. False if
// the instructions from `pc` on do not soon lead to one.
bool machine_find_loop(pid_t pid, uint64_t pc, struct loop *loop);
