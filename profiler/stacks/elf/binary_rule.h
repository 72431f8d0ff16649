// Chooses how a frame in a binary's code is left.
#pragma once

#include "profiler/stacks/elf/binary.h"
#include "profiler/stacks/rule.h"

// The rule at `address` by the first of these that knows it: Go's table, .eh_frame, .debug_frame.
// Failing those, it assumes a frame pointer. Never RULE_UNSET. It takes microseconds, so cache it.
struct rule binary_rule(struct binary *binary, uint64_t address);
