// Whether what a symbol or a note points at may be probed, and where. The kernel writes a
// breakpoint wherever it is told to, into data and into the middle of an instruction too.
#pragma once

#include "profiler/runtimes/probes/instructions.h"

// Removes from `functions` (struct binary_symbol) those that are not known to be functions:
// assembly keeps tables among its code, under symbols of their own.
void entries_keep_functions(struct binary *binary, GArray *functions);

// The instruction to probe for the function's entry: its first, or a later one that runs once for
// each entry with the stack untouched, if that is cheaper or the first cannot be probed. With
// `reads_arguments` those are untouched too. False if there is none.
bool entries_place(struct binary *binary, const struct binary_symbol *function,
                   bool reads_arguments, uint64_t *address);

// Whether `address` has the no-op that a USDT note promises.
bool entries_is_usdt_site(struct binary *binary, uint64_t address);
