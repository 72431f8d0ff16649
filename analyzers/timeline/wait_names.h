// What the names in a stack say of waiting, by the frame rules of the runtime files.
#pragma once

#include "schema/recording.h"

struct wait_names {
    // The role of the outermost frame that has one of the three, below the program's own code: a
    // condition variable takes a mutex, and a runtime's lock may sleep on a condition variable.
    enum { NAMED_NOTHING, NAMED_LOCK, NAMED_IDLE, NAMED_UNEXAMINED } role;
    bool spins;    // one of those frames does nothing but spin
    bool may_spin; // one is a lock that spins in its own frame, if it is contended
    // A lock sleeps on another library's, so the address that it waits on is not its own.
    bool is_nested;
    bool is_primitive;  // the frame that has `role` is in the same module as the leaf
    uint32_t frame_id;  // in the program's function; failing that, the leaf
    uint32_t module_id; // of the frame that has `role`
    uint32_t site; // the canonical symbol of the program's function; failing that, of that frame
};

// O(depth).
struct wait_names wait_names_of(const struct recording *recording, uint32_t stack_id);
