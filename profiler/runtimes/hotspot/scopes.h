// The methods that a compiled method has inlined at an address, from its debug information.
#pragma once

#include "profiler/runtimes/hotspot/methods.h"

#define SCOPE_LIMIT 64

// Where one compiled method has those tables.
struct scopes {
    const struct vm_layout *layout;
    uint64_t code, method;
    uint64_t pcs, pcs_end, data, metadata;
};

// `header` is that of the method at `start`, whose instructions begin at `code`.
struct scopes scopes_locate(const struct vm_layout *layout, const uint8_t *header, uint64_t start,
                            uint64_t code);

// Writes the frames at `pc`, innermost first, and returns how many: 0 if even the compiled method
// itself cannot be read. Only calls and safepoints are described. So between two of those, it gives
// the methods that both lie in. In a loop those are two of the loop's own.
size_t scopes_read(const struct scopes *scopes, struct methods *methods, uint64_t pc,
                   bool is_return, int64_t time_ns, struct source_frame frames[SCOPE_LIMIT]);
