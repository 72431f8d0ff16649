// A binary's call frame information: how to unwind its functions, and where they begin and end.
#pragma once

#include "profiler/stacks/rule.h"

#include <libelf.h>

struct cfi;

// One entry of .eh_frame, which describes one function.
struct cfi_entry {
    uint64_t start;
    uint32_t size;
    uint32_t offset; // of the entry in the section
};

struct cfi_section {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

// `elf` must outlive it, and may be NULL for a file that cannot be read. `fd` is its
// descriptor, or -1 if it is in memory.
struct cfi *cfi_new(Elf *elf, int fd);
void cfi_free(struct cfi *cfi);

// The rule at `address` by .eh_frame; false if there is none. It takes microseconds, so cache it.
bool cfi_rule(struct cfi *cfi, uint64_t address, struct rule *rule);
// The same by .debug_frame, which code built with -fno-asynchronous-unwind-tables -g has instead.
// `dwarf_fd` is the file that may hold it, or -1.
bool cfi_debug_rule(struct cfi *cfi, int dwarf_fd, uint64_t address, struct rule *rule);

// The entry that covers `address`, or NULL. The first call indexes the section.
const struct cfi_entry *cfi_entry_at(struct cfi *cfi, uint64_t address);
// Narrows [`start`, `end`) to the stretch around `address` that no entry covers.
void cfi_narrow_gap(struct cfi *cfi, uint64_t address, uint64_t *start, uint64_t *end);
// The bytes of .eh_frame.
const struct cfi_section *cfi_section(const struct cfi *cfi);
