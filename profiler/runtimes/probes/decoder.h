// The part of instructions.h that works on bytes. Each architecture has an implementation, which
// also has that header's breakpoint and conditions.
#pragma once

#include "profiler/runtimes/probes/instructions.h"

#define BRANCH_OVERLAP_BYTES 4 // pieces of code that overlap by this much hide no direct branch

// Fills the empty `steps` until an instruction cannot be decoded. Returns whether that took all
// bytes.
bool decoder_decode(const uint8_t *bytes, size_t size, uint64_t address, GArray *steps);

// False if there are signs that some of a whole function's `steps` were made of data.
bool decoder_is_sound(const GArray *steps, const struct binary_symbol *function,
                      const uint8_t *bytes);

// As instructions_find_branches, for one piece of code.
void decoder_find_branches(const uint8_t *bytes, size_t size, uint64_t address, enum flow flow,
                           const GArray *functions, GArray *ends);
