// One process's code as instructions, each decoded once. Addresses are absolute. Code comes from
// its file where there is one, and otherwise from the living process. All of it is untrusted.
#pragma once

#include "profiler/stacks/spin/instruction.h"
#include "profiler/stacks/stacks.h"

struct disassembly;

// Borrows both.
struct disassembly *disassembly_new(struct decoder *decoder, const struct space *space);
void disassembly_free(struct disassembly *disassembly);

// Names a living thread, through which memory is read from now on. If the cache has grown large, or
// holds old JIT code, it is emptied: instructions are valid until this is next called.
void disassembly_follow(struct disassembly *disassembly, pid_t tid, int64_t time_ns);
// Empties the cache, as when code is replaced.
void disassembly_forget(struct disassembly *disassembly);

// Never NULL: it is OP_STOP, of no bytes, where there is no code.
const struct instruction *disassembly_at(struct disassembly *disassembly, uint64_t address);

// Reads a pointer as it is now, which may be some time after the sample that led to it.
bool disassembly_peek(struct disassembly *disassembly, uint64_t address, uint64_t *pointer);

// Reads from the part that is never written of the file whose code is at `pc`.
bool disassembly_constant(const struct disassembly *disassembly, uint64_t pc, uint64_t address,
                          void *buffer, size_t size);

// Where a jump or call leads, if that takes no register to tell; else 0.
uint64_t disassembly_target(struct disassembly *disassembly, const struct instruction *instruction);

// The raw name of the function that holds `address`; NULL if unknown.
const char *disassembly_name(const struct disassembly *disassembly, uint64_t address);
// Likewise of the one that a call leads to, through a PLT entry too.
const char *disassembly_callee(struct disassembly *disassembly, const struct instruction *call);

bool disassembly_is_vdso(const struct disassembly *disassembly, uint64_t address);

// The instructions (const struct instruction *) of the function that holds `address`, in order.
// Empty if its bounds are unknown, or it is very long.
GPtrArray *disassembly_function(struct disassembly *disassembly, uint64_t address);
