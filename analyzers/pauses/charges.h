// A tally of charges has the time of pauses by stack id, and by the ids below.
#pragma once

#include "analyzers/tally.h"

// Time that goes to no stack.
#define CHARGE_UNATTRIBUTED UINT32_MAX
#define CHARGE_STARVED (UINT32_MAX - 1) // a sync phase waited for a thread that had no CPU
#define CHARGE_FROZEN (UINT32_MAX - 2)  // a thread that the pause needed was frozen from outside
const char *charge_name(uint32_t id);   // "[unattributed]"; NULL for a stack id

// A new tally of the charges that are to stacks.
struct tally *charges_stacks(const struct tally *charges);

// Like tally_symbols, for a tally of charges. A symbol_id may be one of the CHARGE_ ids.
GArray *charges_symbols(const struct tally *charges, const struct recording *recording);
const char *charge_symbol_name(const struct recording *recording, uint32_t symbol_id);
