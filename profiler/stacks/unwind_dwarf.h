// Unwinds with libunwind, which evaluates any call frame information but is far slower than a
// cached rule.
#pragma once

#include "profiler/stacks/stacks.h"

struct unwind_dwarf;

// With `caches`, libunwind remembers rules by absolute address: use it on one unchanging space.
struct unwind_dwarf *unwind_dwarf_new(bool caches);
void unwind_dwarf_free(struct unwind_dwarf *unwinder);

// Replaces `registers` with the caller's. Their pc must lie inside the instruction at which the
// frame stands. Unless it is 0, `below_sp` is taken for any word just below the copy of the stack.
// False if the caller cannot be found.
bool unwind_dwarf_step(struct unwind_dwarf *unwinder, const struct space *space,
                       const struct capture *capture, uint64_t below_sp,
                       struct registers *registers);

// Unwinds a whole stack, as the reference for the cached rules. Writes up to `limit` pcs, leaf
// first, and returns how many. It stops at code that has no .eh_frame.
size_t unwind_dwarf_stack(struct unwind_dwarf *unwinder, const struct space *space,
                          const struct capture *capture, uint64_t *pcs, size_t limit);
