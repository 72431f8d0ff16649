// The code that runs under one lock: whatever lies on a path from a place where threads were seen
// to ask for it to a place where they were seen to give it up. Once that is known, any sample can
// be told to hold the lock or not, at no cost to the target.
#pragma once

#include "profiler/stacks/spin/spin.h"

struct critical;

// Borrows the disassembly.
struct critical *critical_new(struct disassembly *disassembly);
void critical_free(struct critical *critical);

// A thread was waiting for the lock here. O(1) for a place that is known.
void critical_add_wait(struct critical *critical, const struct trace *trace);

// A watchpoint saw a thread write to the lock's word, for which others wait as `spin` says. Returns
// whether that gave the lock up.
bool critical_add_write(struct critical *critical, const struct spin *spin,
                        const struct capture *capture, const struct trace *trace);

// How many frames from the leaf the stack is inside the critical section; SIZE_MAX if it is not.
// One function may take whichever lock it is given, so its caller must be one that was seen too.
size_t critical_depth(const struct critical *critical, const struct trace *trace);

// Works the section out from what has been added. Returns whether it has changed.
bool critical_update(struct critical *critical);
