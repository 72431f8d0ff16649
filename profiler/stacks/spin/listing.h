// One process's code as instructions, each decoded once. Addresses are absolute. Code comes from
// its file where there is one, and otherwise from the living process. All of it is untrusted.
#pragma once

#include "profiler/stacks/spin/instruction.h"
#include "profiler/stacks/stacks.h"

struct listing;

// Borrows both.
struct listing *listing_new(struct decoder *decoder, const struct space *space);
void listing_free(struct listing *listing);

// Names a living thread, through which memory is read from now on. If the cache has grown large, or
// holds old JIT code, it is emptied: instructions are valid until this is next called.
void listing_follow(struct listing *listing, pid_t tid, int64_t time_ns);
// Empties the cache, as when code is replaced.
void listing_forget(struct listing *listing);

// Never NULL: it is OP_STOP, of no bytes, where there is no code.
const struct instruction *listing_at(struct listing *listing, uint64_t address);

// Reads a pointer as it is now, which may be some time after the sample that led to it.
bool listing_peek(struct listing *listing, uint64_t address, uint64_t *pointer);

// Reads from the part that is never written of the file whose code is at `pc`.
bool listing_constant(const struct listing *listing, uint64_t pc, uint64_t address, void *buffer,
                      size_t size);

// Where a jump or call leads, if that takes no register to tell; else 0.
uint64_t listing_target(struct listing *listing, const struct instruction *instruction);

// The raw name of the function that a call leads to, through a PLT entry too; NULL if unknown.
const char *listing_callee(struct listing *listing, const struct instruction *call);

bool listing_is_vdso(const struct listing *listing, uint64_t address);

// The instructions (const struct instruction *) of the function that holds `address`, in order.
// Empty if its bounds are unknown, or it is very long.
GPtrArray *listing_function(struct listing *listing, uint64_t address);
