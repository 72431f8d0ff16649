// What the names in a stack say of waiting, by the frame rules of the runtime files.
#pragma once

#include "schema/recording.h"

struct wait_names {
    // The role of the outermost frame that has one of the three, below the program's own code: a
    // condition variable takes a mutex, and a runtime's lock may sleep on a condition variable.
    enum { NAMED_NOTHING, NAMED_LOCK, NAMED_IDLE, NAMED_UNEXAMINED } role;
    bool spins;    // one of those frames does nothing but spin
    bool may_spin; // one is a lock that spins in its own frame, if it is contended
    uint32_t site; // for a lock, the canonical symbol of the function that asks for it
};

// O(depth).
struct wait_names wait_names_of(const struct recording *recording, uint32_t stack_id);
