// How the assembler and the kernel spell registers and memory. Each architecture has an
// implementation, which also has operand.h's constants.
#pragma once

#include "profiler/runtimes/probes/operand.h"

// Reads a register, memory or a constant, with no size before it. A register may begin with "%".
bool operand_parse_place(const char *text, struct operand *operand);

// The DWARF number of a fetch's register. `name` ends at a bracket if there is one.
int operand_register_number(const char *name);
