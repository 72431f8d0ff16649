// What a Go program's file says of its runtime, even if it is stripped.
#pragma once

#include "profiler/stacks/elf/binary.h"

// "go1.22.3", for the caller to free; NULL if it does not say.
char *go_program_version(struct binary *binary);

struct go_table {
    uint64_t address; // in the file
    size_t entry_bytes;
};

// runtime.semtable; all zero if it is not found.
struct go_table go_program_semaphores(struct binary *binary);

// Appends, in order, what may be tables (struct go_table) of entries a cache line long that the
// code at `address` indexes. Each architecture has an implementation.
void go_program_find_tables(const uint8_t *code, size_t size, uint64_t address, GArray *tables);
