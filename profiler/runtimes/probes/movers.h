// Tells from a binary whether it may copy code. A uprobe is a breakpoint instruction that the
// kernel knows by its file. In a copy it is just a breakpoint, and kills the process that meets it.
#pragma once

#include "profiler/stacks/elf/binary.h"

enum mover {
    MOVER_NONE,
    MOVER_OF_OWN,   // it makes memory executable, and so might run a copy of its code
    MOVER_AT_START, // it may move its own code, but only before it starts its threads
    MOVER_OF_ANY,   // it puts other memory in place of code, as is done to get huge pages
};

// Judges by its symbols and, with `reads_code`, by the calls that it makes, which takes a
// millisecond or two for each megabyte.
enum mover movers_judge(struct binary *binary, bool reads_code);

// Whether it asks where its code lies, as it would to copy it or to take a checksum.
bool movers_may_read_own(struct binary *binary);

// Whether `command`, in our environment, runs that MOVER_AT_START itself and is sure not to have it
// move its code.
bool movers_will_stay(struct binary *binary, char *const *command);
