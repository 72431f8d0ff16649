// Which method an assembly's precompiled code belongs to. The format is described in
// docs/design/coreclr/botr/readytorun-format.md of the dotnet/runtime repository.
#pragma once

#include "profiler/runtimes/dotnet/metadata.h"

struct ready_to_run;

// NULL if the image has no such code, or has it in a form that is not known.
struct ready_to_run *ready_to_run_read(struct image image);
void ready_to_run_free(struct ready_to_run *code);

// The row of MethodDef whose code is at an address within the image; 0 if that is unknown. O(log
// n).
uint32_t ready_to_run_method(const struct ready_to_run *code, uint64_t address);
const struct metadata *ready_to_run_metadata(const struct ready_to_run *code);
