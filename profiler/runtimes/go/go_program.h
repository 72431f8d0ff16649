// What a Go program's file says of its runtime, even if it is stripped.
#pragma once

#include "profiler/stacks/elf/binary.h"

// "go1.22.3", for the caller to free; NULL if it does not say.
char *go_program_version(struct binary *binary);

// The address of runtime.semtable in the file; 0 if it is not found.
uint64_t go_program_semaphores(struct binary *binary);
